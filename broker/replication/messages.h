#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker/ids.h"
#include "broker/log/epoch_history.h"

/// How a follower pulls from a leader. The two keep a session in which only changes are told, so a partition that is
/// idle costs nothing. Messages are numbered, and on any gap the follower begins a new session.
namespace broker {

/// Where a follower's log ends.
struct FetchPosition {
  LeaderEpoch leader_epoch;  ///< The one in which it follows.
  Offset end;
  LeaderEpoch last_epoch;  ///< Of its last record.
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

/// Tells the leader what has changed, and allows it one more ReplicaFetchResponse than the follower has seen.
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

/// What one partition's follower is to do, if it still stands at `asked`.
struct FetchedPartition {
  PartitionKey key;
  FetchPosition asked;
  std::optional<Offset> restart_at;                ///< It must drop its whole log.
  std::optional<EpochHistory::Boundary> diverged;  ///< It must drop what it has beyond the end of this epoch.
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
