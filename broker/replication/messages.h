#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker/ids.h"
#include "broker/log/epoch_history.h"

/// The messages by which a follower fetches from a leader. As in Kafka's incremental fetch sessions, they carry only
/// what has changed, so an idle partition costs nothing. Messages are numbered, and on any gap the follower begins a
/// new session.
namespace broker {

/// Where a follower's log ends.
struct FetchPosition {
  LeaderEpoch leader_epoch;  ///< The epoch of the leader that it follows.
  Offset end;
  LeaderEpoch last_epoch;  ///< The leader epoch of its last record.
  Offset durable;

  bool operator==(const FetchPosition&) const = default;
  void fields(auto& io) { io(leader_epoch, end, last_epoch, durable); }
};

/// Of two sessions between the same brokers, the later compares higher.
struct SessionId {
  int64_t leader_broker_epoch = 0;
  int64_t follower_broker_epoch = 0;
  uint64_t number = 0;

  auto operator<=>(const SessionId&) const = default;
  void fields(auto& io) { io(leader_broker_epoch, follower_broker_epoch, number); }
};

/// Tells the leader which positions have changed, and allows it to send one response beyond `responses_seen`.
struct ReplicaFetchRequest {
  struct Change {
    PartitionKey key;
    std::optional<FetchPosition> position;  ///< Nothing if the follower does not follow it for now.
    void fields(auto& io) { io(key, position); }
  };

  SessionId session;
  uint64_t sequence = 0;
  uint64_t responses_seen = 0;
  std::vector<Change> changes;

  void fields(auto& io) { io(session, sequence, responses_seen, changes); }
};

/// One partition's part of a response. The follower applies it only if its log still ends at `asked`.
struct FetchedPartition {
  PartitionKey key;
  FetchPosition asked;
  std::optional<Offset> restart_at;                ///< Drop the whole log, and restart at this offset.
  std::optional<EpochHistory::Boundary> diverged;  ///< Truncate the log to the end of this epoch.
  Offset start;
  Offset high_watermark;
  std::string batches;

  void fields(auto& io) { io(key, asked, restart_at, diverged, start, high_watermark, batches); }
};

struct ReplicaFetchResponse {
  SessionId session;
  uint64_t sequence = 0;  ///< From 1. Zero says that the leader has no such session.
  std::vector<FetchedPartition> partitions;

  void fields(auto& io) { io(session, sequence, partitions); }
};

}  // namespace broker
