#pragma once

#include "broker/protocol/group_messages.h"
#include "broker/protocol/record_messages.h"
#include "tests/sim/client.h"
#include "tests/sim/history.h"

/// The simulated applications. Each goes on until `stopped`, and tells a history all that it learns.
namespace sim {

/// The records of whole batches from `from` on. Gives where the batches end.
int64_t unpack(std::string_view batches, int64_t from, History::Records& records);

/// An idempotent producer with acks=all and up to five batches in flight, which retries for ever.
class Producer : Client {
 public:
  Producer(Cluster& cluster, broker::TopicPartition partition, History& history, int64_t writer, Micros pace);

  /// Whether all that it has written has been acknowledged.
  [[nodiscard]] bool is_idle() const { return batches_.empty(); }
  [[nodiscard]] int64_t acknowledged() const { return acknowledged_; }

  bool stopped = false;

 private:
  struct Batch {
    std::vector<std::string> values;
    std::string bytes;
  };

  void get_id();
  void write();
  void reconnect();
  void send();
  void answered(const broker::ProduceResponse* response);

  broker::TopicPartition partition_;
  History& history_;
  int64_t writer_;
  Micros pace_;
  int64_t producer_id_ = -1;
  int32_t written_ = 0;
  int64_t acknowledged_ = 0;
  std::deque<Batch> batches_;
  size_t sent_ = 0;       ///< How many of those have gone to `leader_`.
  size_t in_flight_ = 0;  ///< How many of the sent batches, counted from the last, are unanswered.
  std::optional<broker::NodeId> leader_;
};

/// Writes with acks=1 and never retries, which leaves uncommitted tails.
class CarelessProducer : Client {
 public:
  CarelessProducer(Cluster& cluster, broker::TopicPartition partition)
      : Client(cluster), partition_(std::move(partition)) {
    write();
  }

  bool stopped = false;

 private:
  void write();

  broker::TopicPartition partition_;
  int64_t written_ = 0;
};

/// Reads a partition, asks where it ends, and if `trims`, deletes its older records.
class Consumer : Client {
 public:
  Consumer(Cluster& cluster, broker::TopicPartition partition, History& history, bool trims);

  [[nodiscard]] int64_t position() const { return position_; }

  bool stopped = false;

 private:
  void reconnect();
  void go_on(broker::NodeId leader);
  void fetch(broker::NodeId leader);
  void ask_for_end(broker::NodeId leader);
  void trim(broker::NodeId leader);

  broker::TopicPartition partition_;
  History& history_;
  bool trims_;
  int64_t position_ = 0;
};

/// The one member of a group. It commits ever higher offsets, and reads them back.
class Committer : Client {
 public:
  Committer(Cluster& cluster, std::string group, broker::TopicPartition partition);

  [[nodiscard]] int64_t checks() const { return checks_; }

  bool stopped = false;

 private:
  void find_coordinator();
  void join();
  void sync();
  void fetch();
  void commit();
  /// True for no error. Otherwise it starts over, as a new member unless it is sure that nothing was done.
  bool succeeded(std::optional<broker::ErrorCode> error);

  std::string group_;
  broker::TopicPartition partition_;
  OffsetHistory history_;
  broker::NodeId coordinator_;
  broker::MemberClaim claim_;
  int64_t checks_ = 0;
};

}  // namespace sim
