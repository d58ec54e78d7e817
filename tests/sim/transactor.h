#pragma once

#include "broker/protocol/record_messages.h"
#include "broker/protocol/transaction_messages.h"
#include "tests/sim/client.h"
#include "tests/sim/transaction_history.h"

namespace sim {

/// Where transactions write, besides the offsets of their groups.
inline const std::vector<broker::TopicPartition> kTransactionPartitions = {
    {"ledger", 0}, {"ledger", 1}, {"compacted", 0}};

std::string place_of(const broker::TopicPartition& partition);

/// The serial numbers in the committed transactional records of a fetch's answer, from `position` on, which it moves.
std::vector<int64_t> committed_serials(const broker::FetchResponse::Partition& answer, int64_t& position);

/// A transactional producer. It writes to some partitions and commits an offset, and then commits or aborts. It may
/// give up on a write that is still on its way, stall past its timeout, or be replaced while it goes on as a zombie.
class Transactor : Client {
 public:
  /// With `raises_epoch` it speaks the protocol of KIP-890. Otherwise it asks for a new epoch whenever a request of its
  /// own may still arrive, since in the old protocol that could pass for one of its next transaction.
  Transactor(Cluster& cluster, TransactionHistory& history, int64_t writer, bool raises_epoch);

  [[nodiscard]] int64_t commits() const { return commits_; }
  /// Whether it has stopped, with its last transaction ended and its group's offset read back.
  [[nodiscard]] bool is_idle() const { return running_ == 0; }
  /// The offset that its group had then, if any.
  [[nodiscard]] std::vector<int64_t> last_offset() const;
  /// Its transactional id, its group, and the name of the place that is the group's offset.
  [[nodiscard]] const std::string& name() const { return name_; }

  bool stopped = false;

 private:
  /// One process under the transactional id.
  struct Instance {
    broker::ProducerEpoch producer;
    std::map<std::string, int32_t> sequences;
    bool in_doubt = false;  ///< A request got no answer.
    int64_t serial = -1;
    size_t unfinished = 0;
    bool failed = false;
  };
  using Process = std::shared_ptr<Instance>;
  using KeyType = broker::FindCoordinatorRequest::KeyType;

  void start();
  /// The process ends, and another starts unless one is running.
  void exit();
  void find_coordinator(KeyType type, const std::function<void(broker::NodeId)>& found);
  void init(const Process& process);
  void read_offset(const Process& process);
  void begin(const Process& process);
  void add(const Process& process, const std::optional<broker::TopicPartition>& partition);
  void write(const Process& process, const broker::TopicPartition& partition, int32_t sequence);
  void commit_offset(const Process& process);
  /// Retries a part of the transaction or gives up on it, unless it has succeeded.
  void finish_part(const Process& process, std::optional<broker::ErrorCode> error, Task retry, const Task& next = {});
  void end(const Process& process, bool commits, bool is_first_try);

  TransactionHistory& history_;
  int64_t writer_;
  bool raises_epoch_;
  std::string name_;
  int32_t timeout_ms_;
  std::map<KeyType, broker::NodeId> coordinators_;
  std::map<broker::TopicPartition, broker::NodeId> leaders_;
  int running_ = 0;
  int64_t commits_ = 0;
  int64_t last_offset_ = -1;
};

/// Reads a partition with `read_committed`.
class CommittedReader : Client {
 public:
  CommittedReader(Cluster& cluster, broker::TopicPartition partition, TransactionHistory& history);

  [[nodiscard]] int64_t position() const { return position_; }
  [[nodiscard]] const std::vector<int64_t>& serials() const { return serials_; }
  [[nodiscard]] const broker::TopicPartition& partition() const { return partition_; }

 private:
  void reconnect();
  void fetch(broker::NodeId leader);

  broker::TopicPartition partition_;
  TransactionHistory& history_;
  int64_t position_ = 0;
  std::vector<int64_t> serials_;
};

}  // namespace sim
