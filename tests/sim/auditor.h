#pragma once

#include <map>

#include "tests/sim/cluster.h"
#include "tests/sim/transaction_history.h"

namespace sim {

/// Looks inside the machines for what no client can see. Each check throws a Violation.
class Auditor {
 public:
  explicit Auditor(Cluster& cluster) : cluster_(cluster) {}

  History& history_of(const broker::TopicPartition& partition);

  /// One leader in each term, and one entry at each committed index. Call after every controller task.
  void check_quorum(Machine& machine);
  /// One leader in each epoch, the same records below every replica's high watermark, and all of those on the disk of
  /// every replica that may be elected.
  void check_replicas();

  /// Why the cluster is not yet healthy and stable. Empty if it is.
  std::string why_not_converged();
  /// Checks all that every replica holds. Gives the reason if that cannot be done yet.
  std::string check_whole_logs();

  /// Checks what each replica would give a `read_committed` reader, by its own index of transactions. Call once the
  /// logs are whole. Gives the reason if a transaction is still open.
  std::string check_transactions(TransactionHistory& history);

  [[nodiscard]] size_t terms() const { return leaders_.size(); }
  [[nodiscard]] size_t epochs() const { return partition_leaders_.size(); }

 private:
  using Life = std::pair<broker::NodeId, uint64_t>;

  void check_replica(Machine& machine, broker::Partition& partition);
  void check_electable(const controller::Metadata& metadata);
  void check_unbeatable(const Machine& leader, controller::raft::EntryId committed);
  /// Nothing if the log is damaged.
  static std::optional<History::Records> read(broker::Partition& partition, broker::Offset from);
  History* history_of(const Machine& machine, broker::PartitionKey key);

  Cluster& cluster_;
  std::map<controller::raft::Term, broker::NodeId> leaders_;
  std::map<controller::raft::Index, controller::raft::Entry> committed_;
  controller::raft::Index last_committed_;
  std::map<Life, controller::raft::Index> commits_checked_;
  std::map<std::pair<broker::PartitionKey, broker::LeaderEpoch>, broker::NodeId> partition_leaders_;
  std::map<std::pair<Life, broker::PartitionKey>, std::pair<broker::Offset, broker::LeaderEpoch>> replicas_checked_;
  std::map<broker::TopicPartition, History> histories_;
};

}  // namespace sim
