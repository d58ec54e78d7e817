#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "broker/transactions/host.h"

namespace broker {

class GroupCoordinator;
class Partition;

/// A producer that writes as part of a transaction.
struct TransactionalWriter {
  std::string transactional_id;
  ProducerEpoch producer;
  bool adds_partitions = false;  ///< AdmissionRequest::adds.

  auto operator<=>(const TransactionalWriter&) const = default;
};

/// The side of transactions that runs at the leaders of partitions. It writes markers, and asks the coordinator before
/// a transaction's first write to a partition (KIP-890). Otherwise a write that arrived after its marker would open a
/// transaction that nobody ends.
class TransactionParticipant {
 public:
  using Done = std::function<void(const Answer<>&)>;

  /// Bounds the memory of the writes that wait for their coordinators.
  static constexpr size_t kMaxHeldBytes = 256 << 20;

  /// Request ids begin at `first_request_id`, which is random, so that a reply to an earlier process matches none.
  TransactionParticipant(const TransactionHost& host, GroupCoordinator& groups, uint64_t first_request_id)
      : host_(host), groups_(groups), next_request_id_(first_request_id) {}

  /// Whether the producer's next write may go straight to the log.
  [[nodiscard]] bool is_admitted(Partition& partition, ProducerEpoch producer) const;
  /// Calls `write`, perhaps at once, with whether it may append to the partition in that very call. A producer's writes
  /// to a partition keep their order. kCoordinatorNotAvailable stands for all that is worth a retry.
  void admit(Partition& partition, const TransactionalWriter& writer, size_t held_bytes, Done write);
  /// For an operator: aborts the transaction that the producer has open in the partition. A coordinator that knows it
  /// aborts it in all its partitions. Only if none does is the marker written here alone.
  void abort(Partition& partition, ProducerEpoch producer, const Done& done);

  void receive(NodeId sender, const MarkerRequest& request);
  void receive(NodeId sender, const CoordinatorReply& reply);

 private:
  using OnReply = std::function<void(const CoordinatorReply&)>;

  struct HeldWrite {
    size_t bytes = 0;
    Done write;
  };

  struct Question {
    OnReply on_reply;
    std::unique_ptr<base::Scheduler::Timer> timeout;
  };

  void ask_for_admissions();
  void release(ProducerEpoch producer, PartitionKey key, const CoordinatorReply& reply);
  /// Calls `on_reply` exactly once, in a later task.
  void ask(int32_t state_partition, auto request, OnReply on_reply);
  void write_marker(Partition& partition, const Marker& marker, const Done& done);

  const TransactionHost& host_;
  GroupCoordinator& groups_;
  uint64_t next_request_id_;
  std::map<std::pair<ProducerEpoch, PartitionKey>, std::vector<HeldWrite>> held_;
  size_t held_bytes_ = 0;
  /// Gathered during a task, so that one request covers all the partitions of a client's.
  std::map<TransactionalWriter, std::vector<PartitionKey>> unasked_;
  std::map<uint64_t, Question> questions_;
};

}  // namespace broker
