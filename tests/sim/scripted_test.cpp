// Faults that the random runs once found or seldom meet, each as a script that does not depend on a seed.

#include <gmock/gmock.h>

#include "broker/log/batch.h"
#include "broker/log/discard.h"
#include "broker/protocol/admin_messages.h"
#include "broker/protocol/transaction_messages.h"
#include "broker/replication/found_logs.h"
#include "broker/transactions/participant.h"
#include "tests/broker/batches.h"
#include "tests/sim/auditor.h"
#include "tests/sim/workload.h"

namespace sim {
namespace {

using base::Millis;
using base::Seconds;
using broker::ErrorCode;
using broker::NodeId;

/// Three founders, which a test starts.
class Scripted : public testing::Test {
 protected:
  void add_founders(bool are_brokers) {
    for (int id = 1; id <= 3; ++id) cluster.add({.is_broker = are_brokers}, true, 3, {1, 2, 3});
    cluster.after_control_task = [this](Machine& machine) { auditor.check_quorum(machine); };
  }

  /// Starts three brokers with the topic "plain", whose one partition is on all of them, and gets a producer's id.
  void start_with_topic() {
    add_founders(true);
    for (Machine& machine : cluster.machines) machine.start();
    await_convergence();
    const broker::CreateTopicsRequest request{
        {{.name = "plain", .partitions = 1, .replication_factor = 3, .configs = {{"segment.bytes", "1024"}}}}};
    ASSERT_EQ(call(NodeId(1), request).topics.at(0).error, ErrorCode::kNone);
    await_convergence();
    producer_id_ = call(NodeId(1), broker::InitProducerIdRequest{}).producer_id;
  }

  /// Looks every millisecond, so that the script goes on at the moment that the condition first holds.
  void await(const std::string& what, const std::function<bool()>& condition) {
    for (const Micros deadline = world.now() + Seconds(60); !condition(); world.run_for(Millis(1))) {
      if (world.now() > deadline) throw Violation("this did not happen: " + what);
    }
  }

  /// Waits until all replicas are in sync, and checks that each has every acknowledged record.
  void await_convergence() {
    std::string obstacle;
    if (!world.run_until([&] { return (obstacle = auditor.check_whole_logs()).empty(); }, Seconds(60)))
      throw Violation("the cluster does not come to rest: " + obstacle);
  }

  template <typename Request>
  typename Request::Response call(NodeId node, const Request& request, int16_t version = Request::kApi.max_version) {
    std::optional<typename Request::Response> answer;
    const auto keep = [&](const typename Request::Response* response) {
      if (response == nullptr) throw Violation(fmt::format("node {} gave no answer", node));
      answer = *response;
    };
    client_.call(node, request, keep, version);
    await("an answer", [&] { return answer.has_value(); });
    return *answer;
  }

  /// Gives an operator's command to a node. The result is "done", or why it was refused.
  std::string command(Machine& machine, const controller::Request::Body& body) {
    std::optional<std::string> outcome;
    machine.broker.post([&] {
      machine.member->broker().link().ask(body, [&](const controller::Decided<std::string>& decided) {
        outcome = decided ? "done" : decided.error().message;
      });
    });
    await("the command's outcome", [&] { return outcome.has_value(); });
    return *outcome;
  }

  /// Writes one record with acks=all.
  ErrorCode produce(NodeId node, int32_t sequence) {
    const std::string value = History::value_of(1, sequence, 200);
    broker::BatchBuilder builder;
    builder.add(History::key_of(value), value, cluster.at(node).broker.unix_ms());
    const std::string batch =
        builder.build({.producer_id = producer_id_, .producer_epoch = 0, .base_sequence = sequence});
    const auto answer =
        call(node, broker::ProduceRequest{.topics = {{"plain", {{0, {batch}}}}}}).topics.at(0).partitions.at(0);
    if (answer.error == ErrorCode::kNone)
      auditor.history_of({"plain", 0}).acknowledged(answer.base_offset.value, value);
    return answer.error;
  }

  ErrorCode fetch(NodeId node, int64_t offset) {
    const broker::FetchRequest::Partition asked{.fetch_offset = broker::Offset(offset), .max_bytes = 1 << 14};
    return call(node, broker::FetchRequest{.topics = {{"plain", {asked}}}}).topics.at(0).partitions.at(0).error;
  }

  static broker::Partition& replica_on(Machine& machine) { return *machine.services()->replicas.find("plain", 0); }

  static bool holds_replica(Machine& machine) {
    return machine.services() != nullptr && machine.services()->replicas.find("plain", 0) != nullptr;
  }

  void set_replication_factor(int32_t factor) {
    ASSERT_EQ(command(cluster.at(NodeId(1)), controller::Rebalance{factor, 100'000}), "done");
    await("the new replicas", [&] { return std::ranges::count_if(cluster.machines, holds_replica) == factor; });
  }

  /// The machine other than `except` that takes itself to lead the partition, or null.
  Machine* partition_leader(const Machine* except = nullptr) {
    const auto leads = [&](Machine& machine) { return &machine != except && replica_on(machine).leads(); };
    const auto found = std::ranges::find_if(cluster.machines, leads);
    return found == cluster.machines.end() ? nullptr : &*found;
  }

  /// Record 0 goes to a leader, which is then cut off, and record 1 to its successor. The old leader's clock is slow,
  /// so it still takes itself to lead.
  std::pair<NodeId, NodeId> depose_leader() {
    Machine& deposed = *partition_leader();
    EXPECT_EQ(produce(deposed.id(), 0), ErrorCode::kNone);
    for (const Machine& other : cluster.machines) {
      cluster.cut.insert({{deposed.id(), other.id()}, {other.id(), deposed.id()}});
    }
    for (Processor* thread : {&deposed.control, &deposed.broker}) thread->drift(0.2);
    await("a new leader", [&] { return partition_leader(&deposed) != nullptr; });
    const NodeId successor = partition_leader(&deposed)->id();
    EXPECT_EQ(produce(successor, 1), ErrorCode::kNone);
    for (Processor* thread : {&deposed.control, &deposed.broker}) thread->drift(1);
    EXPECT_TRUE(replica_on(deposed).leads());
    return {deposed.id(), successor};
  }

  World world{1};
  Cluster cluster{world};
  Auditor auditor{cluster};

 private:
  Client client_{cluster};
  int64_t producer_id_ = -1;
};

TEST_F(Scripted, AFounderThatWasNeverHeardIsNoPartOfAMajority) {
  add_founders(true);
  cluster.at(NodeId(1)).start();
  cluster.at(NodeId(2)).start();
  await("an election", [&] { return cluster.leader() != nullptr; });
  // Node 3 has been silent for less than an election timeout of this leader's.
  Machine& leader = *cluster.leader();
  const NodeId follower(leader.id() == NodeId(1) ? 2 : 1);
  EXPECT_THAT(command(leader, controller::SetVoter{follower, false}), testing::HasSubstr("too few voters answer"));
  ASSERT_NE(cluster.leader(), nullptr);
  EXPECT_EQ(controller::raft::count_voters(cluster.leader()->controller()->raft().members()), 3);
}

TEST_F(Scripted, ADeposedLeaderDoesNotCallASequenceNumberWrong) {
  start_with_topic();
  const auto [deposed, successor] = depose_leader();
  EXPECT_EQ(produce(deposed, 2), ErrorCode::kNotLeaderOrFollower);
  EXPECT_EQ(produce(successor, 3), ErrorCode::kOutOfOrderSequenceNumber);
  EXPECT_EQ(produce(successor, 2), ErrorCode::kNone);
  cluster.cut.clear();
  await_convergence();
}

TEST_F(Scripted, ADeposedLeaderDoesNotCallAnOffsetOutOfRange) {
  start_with_topic();
  const auto [deposed, successor] = depose_leader();
  EXPECT_EQ(fetch(deposed, 2), ErrorCode::kNotLeaderOrFollower);
  EXPECT_EQ(fetch(successor, 2), ErrorCode::kNone);
  EXPECT_EQ(fetch(successor, 3), ErrorCode::kOffsetOutOfRange);
}

TEST_F(Scripted, AReplicaThatLostItsFirstSegmentIsRefilled) {
  start_with_topic();
  for (int32_t sequence = 0; sequence < 20; ++sequence)
    ASSERT_EQ(produce(partition_leader()->id(), sequence), ErrorCode::kNone);
  for (Machine& machine : cluster.machines) {
    for (const bool loses_checkpoint : {false, true}) {
      SCOPED_TRACE(fmt::format("node {}, checkpoint lost: {}", machine.id(), loses_checkpoint));
      await_convergence();
      const std::string folder = replica_on(machine).log().folder();
      machine.crash(Machine::Crash::kProcess);
      const std::vector<std::string> segments = machine.disk->files(".log");
      ASSERT_GT(segments.size(), 2);
      ASSERT_TRUE(machine.disk->remove(segments.front()));
      ASSERT_TRUE(!loses_checkpoint || machine.disk->remove(folder + "/checkpoint"));
      machine.start();
      await_convergence();
      for (Machine& each : cluster.machines) EXPECT_EQ(replica_on(each).log().start_offset(), broker::Offset(0));
    }
  }
}

TEST_F(Scripted, ARepeatedMarkerLeavesTheNextTransactionAlone) {
  using namespace broker;
  // The last versions in which a producer keeps its epoch, so that only the marker's number tells transactions apart.
  constexpr int16_t kOldProduce = 11;
  constexpr int16_t kOldEndTxn = 4;
  start_with_topic();
  const FindCoordinatorRequest finding{"x", FindCoordinatorRequest::KeyType::kTransaction};
  call(NodeId(1), finding);
  await_convergence();
  const NodeId coordinator = call(NodeId(1), finding).node_id;
  const InitProducerIdResponse started = call(coordinator, InitProducerIdRequest{"x", 60'000});
  const ProducerEpoch producer{started.producer_id, started.producer_epoch};
  Machine& leader = *partition_leader();
  Partition& replica = replica_on(leader);
  const auto begin = [&](int32_t sequence) {
    call(coordinator, AddPartitionsToTxnRequest{"x", producer, {{"plain", {0}}}});
    const std::string batch = transactional_batch({"a"}, producer, sequence);
    const ProduceRequest request{.transactional_id = "x", .topics = {{"plain", {{0, {batch}}}}}};
    EXPECT_EQ(call(leader.id(), request, kOldProduce).topics.at(0).partitions.at(0).error, ErrorCode::kNone);
  };
  const auto end = [&](bool commits) {
    EXPECT_EQ(call(coordinator, EndTxnRequest{"x", producer, commits}, kOldEndTxn).error, ErrorCode::kNone);
    await("the marker", [&] { return replica.last_stable_offset() == replica.log().end_offset(); });
  };

  begin(0);
  end(false);
  const TransactionIndex::Producer known = replica.log().transactions().producer(producer.id);
  const Marker first{producer.id, producer.epoch, false, known.coordinator_epoch, known.last_ended};
  begin(1);
  leader.broker.post(
      [&] { leader.services()->participant.receive(coordinator, MarkerRequest{"x", first, {replica.key()}}); });
  world.run_for(Millis(100));
  EXPECT_EQ(replica.last_stable_offset(), Offset(2));
  end(true);
  EXPECT_EQ(replica.log().transactions().aborted().size(), 1);
}

TEST_F(Scripted, ANodeThatLosesItsLastReplicaOnAFullDiskDoesNotMissItLater) {
  start_with_topic();
  ASSERT_EQ(produce(partition_leader()->id(), 0), ErrorCode::kNone);
  Machine& machine = cluster.machines.front();
  const Micros two_rounds = 2 * machine.options.maintenance_interval;
  world.run_for(two_rounds);
  machine.disk->full = true;
  call(NodeId(2), broker::DeleteTopicsRequest{.topics = {{"plain"}}});
  world.run_for(two_rounds);
  const auto missed = [&] { return broker::find_logs(*machine.disk, "data", true, 0).value().size(); };
  ASSERT_EQ(missed(), 1);
  machine.disk->full = false;
  world.run_for(two_rounds);
  EXPECT_EQ(missed(), 0);
}

TEST_F(Scripted, AReplicaThatIsRemovedAndAddedAgainIsNotMissed) {
  start_with_topic();
  ASSERT_EQ(produce(partition_leader()->id(), 0), ErrorCode::kNone);
  world.run_for(2 * cluster.machines.front().options.maintenance_interval);
  set_replication_factor(1);
  Machine& machine = *std::ranges::find_if_not(cluster.machines, holds_replica);
  set_replication_factor(3);
  // It dies before the new replica has a file.
  const std::string folder = replica_on(machine).log().folder();
  machine.crash(Machine::Crash::kProcess);
  ASSERT_TRUE(broker::discard_log(*machine.disk, folder));
  EXPECT_THAT(broker::defects_of(broker::find_logs(*machine.disk, "data", true, 0).value()), testing::IsEmpty());
}

TEST_F(Scripted, ARestartedSoleReplicaWaitsForAProducersFirstBatch) {
  start_with_topic();
  set_replication_factor(1);
  Machine& machine = *std::ranges::find_if(cluster.machines, holds_replica);
  machine.crash(Machine::Crash::kProcess);
  machine.start();
  await("its return", [&] { return holds_replica(machine) && replica_on(machine).leads(); });
  // The first batch came a moment too early, and was refused.
  EXPECT_EQ(produce(machine.id(), 1), ErrorCode::kNotLeaderOrFollower);
  EXPECT_EQ(produce(machine.id(), 0), ErrorCode::kNone);
  EXPECT_EQ(produce(machine.id(), 1), ErrorCode::kNone);
}

TEST_F(Scripted, RebalancingWithoutBrokersDoesNothing) {
  add_founders(false);
  for (Machine& machine : cluster.machines) machine.start();
  await_convergence();
  EXPECT_EQ(command(cluster.at(NodeId(1)), controller::Rebalance{}), "done");
  await_convergence();
}

}  // namespace
}  // namespace sim
