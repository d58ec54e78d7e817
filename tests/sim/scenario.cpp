#include "tests/sim/scenario.h"

#include "broker/protocol/admin_messages.h"
#include "tests/sim/auditor.h"
#include "tests/sim/nemesis.h"
#include "tests/sim/transactor.h"
#include "tests/sim/workload.h"

namespace sim {
namespace {

using base::Millis;
using base::Seconds;
using broker::ErrorCode;

constexpr Millis kAuditInterval{150};
constexpr Seconds kTimeToRecover{60};

enum class Layout { kThree, kThreeAndABroker, kFiveInRacks, kDedicated, kGrowing };
constexpr const char* kLayoutNames[] = {"three nodes", "three nodes and a broker", "five nodes in racks",
                                        "three controllers and four brokers", "one node that grows into three"};

class Scenario {
 public:
  Scenario(uint64_t seed, bool traces, Tally& tally) : world_(seed, traces), tally_(tally) {}

  void run() {
    constexpr Layout kLayouts[] = {Layout::kThree,       Layout::kThree,     Layout::kThree,  Layout::kThreeAndABroker,
                                   Layout::kFiveInRacks, Layout::kDedicated, Layout::kGrowing};
    layout_ = world_.pick(kLayouts);
    world_.trace("layout: {}", kLayoutNames[std::to_underlying(layout_)]);
    ++tally_[std::string("layout: ") + kLayoutNames[std::to_underlying(layout_)]];
    build();
    cluster_.after_control_task = [this](Machine& machine) {
      auditor_.check_quorum(machine);
      if (world_.traces()) trace_metadata(machine);
      if (nemesis_) nemesis_->ambush(machine);
    };
    audit();
    create_topics();
    start_clients();
    if (layout_ == Layout::kGrowing) grow();
    // Some clusters are founded while faults are injected.
    if (world_.chance(0.85)) world_.run_for(Millis(1500));
    nemesis_.emplace(cluster_, choose_victim(), tally_);
    world_.run_for(world_.between(Seconds(6), Seconds(18)));
    recover();
  }

  World& world() { return world_; }

 private:
  void build() {
    broker::MemberOptions options{.maintenance_interval = Millis(world_.between(300, 2000)),
                                  .scrub_interval = Seconds(5),
                                  .entries_per_snapshot = world_.chance(0.5) ? world_.between(2, 12) : 256,
                                  .max_append_bytes = world_.chance(0.5) ? size_t{0} : size_t{1} << 20};
    options.transactions.load_step_bytes = world_.chance(0.5) ? 1 : 1 << 16;
    const int founders = layout_ == Layout::kFiveInRacks ? 5 : layout_ == Layout::kGrowing ? 1 : 3;
    const int brokers = layout_ == Layout::kDedicated ? 4 : layout_ == Layout::kThreeAndABroker ? 1 : 0;
    const std::vector<int> seeds = {1, 2, 3};
    for (int id = 1; id <= founders; ++id) {
      options.is_broker = layout_ != Layout::kDedicated;
      if (layout_ == Layout::kFiveInRacks) options.rack = std::to_string(id % 3);
      cluster_.add(options, true, founders, founders > 1 ? seeds : std::vector<int>());
    }
    options.is_broker = true;
    for (int added = 0; added < brokers; ++added) cluster_.add(options, false, 0, seeds);
    if (layout_ == Layout::kGrowing) {
      cluster_.machines.front().options.self.address.clear();
      cluster_.machines.front().start();
      for (int added = 0; added < 2; ++added) cluster_.add(options, true, 0, {1});
      return;
    }
    for (Machine& machine : cluster_.machines)
      world_.after(world_.between(Micros(0), Millis(900)) / world_.between(1, 9), [&machine] { machine.start(); });
  }

  /// The first node has been on its own. Now it is started with a cluster address, and the others join it.
  void grow() {
    world_.run_for(Seconds(3));
    Machine& first = cluster_.machines.front();
    first.crash(Machine::Crash::kProcess);
    first.options.self.address = Cluster::address_of(1);
    for (Machine& machine : cluster_.machines) machine.start();
    raise_factor();
  }

  void raise_factor() {
    world_.after(Seconds(1), [this] {
      Machine& machine = world_.pick(cluster_.machines);
      if (!raised_) raise_factor();
      if (raised_ || !machine.is_up()) return;
      machine.broker.post([this, &machine] {
        machine.member->broker().link().ask(controller::Rebalance{3, 20'000},
                                            [this](const auto& outcome) { raised_ |= outcome.has_value(); });
      });
    });
  }

  Machine* choose_victim() {
    // The internal topics must not be created with too few replicas to survive the loss of the victim's disk.
    const Machine* leader = cluster_.leader();
    for (const std::string_view name : {broker::kOffsetsTopic, broker::kTransactionsTopic}) {
      const controller::TopicInfo* topic =
          leader == nullptr ? nullptr : leader->controller()->metadata().find_topic(name);
      if (topic == nullptr || topic->partitions[0].factor() < 3) return nullptr;
    }
    if (layout_ == Layout::kGrowing || world_.chance(0.4)) return nullptr;
    Machine& victim = world_.pick(cluster_.machines);
    world_.trace("node {} is the victim", victim.id());
    return &victim;
  }

  void create_topics() {
    const auto factor = static_cast<int16_t>(layout_ == Layout::kGrowing ? 1 : 3);
    const broker::ConfigValue small{"segment.bytes", std::to_string(world_.between(1024, 6000))};
    const broker::CreateTopicsRequest request{
        {{.name = "plain", .partitions = 1, .replication_factor = factor, .configs = {small}},
         {.name = "ledger", .partitions = 2, .replication_factor = factor, .configs = {small}},
         {.name = "compacted",
          .partitions = 1,
          .replication_factor = factor,
          .configs = {{"segment.bytes", "1024"},
                      {"cleanup.policy", "compact"},
                      {"min.cleanable.dirty.ratio", "0.1"},
                      {"delete.retention.ms", "500"}}}}};
    admin_.call(admin_.any_broker(), request, [this](const broker::CreateTopicsResponse* response) {
      const auto exists = [](const auto& topic) {
        return topic.error == ErrorCode::kNone || topic.error == ErrorCode::kTopicAlreadyExists;
      };
      if (response == nullptr || !std::ranges::all_of(response->topics, exists))
        admin_.back_off([this] { create_topics(); });
    });
  }

  void start_clients() {
    const broker::TopicPartition plain{"plain", 0};
    const broker::TopicPartition compacted{"compacted", 0};
    int64_t writer = 0;
    for (const broker::TopicPartition& partition : {plain, plain, compacted, compacted}) {
      producers_.emplace_back(cluster_, partition, auditor_.history_of(partition), ++writer,
                              world_.between(Millis(60), Millis(400)));
    }
    consumers_.emplace_back(cluster_, plain, auditor_.history_of(plain), world_.chance(0.5));
    consumers_.emplace_back(cluster_, compacted, auditor_.history_of(compacted), false);
    committer_.emplace(cluster_, fmt::format("group{}", world_.between(0, 99)), plain);
    if (world_.chance(0.5)) careless_.emplace(cluster_, plain);
    for (const bool raises_epoch : {false, true})
      transactors_.emplace_back(cluster_, transactions_, ++writer, raises_epoch);
    committed_reader_.emplace(cluster_, world_.pick(kTransactionPartitions), transactions_);
  }

  void audit() {
    auditor_.check_replicas();
    world_.after(kAuditInterval, [this] { audit(); });
  }

  void recover() {
    world_.trace("the faults end");
    nemesis_->stop_faults();
    std::vector<int64_t> before;
    before.reserve(producers_.size());
    for (const Producer& producer : producers_) before.push_back(producer.acknowledged());
    const std::array commits = {transactors_[0].commits(), transactors_[1].commits()};
    await([&, checks = committer_->checks()]() -> std::string {
      if (std::string why = auditor_.why_not_converged(); !why.empty()) return why;
      for (size_t i = 0; i < before.size(); ++i) {
        if (producers_[i].acknowledged() == before[i]) return fmt::format("producer {} gets no acknowledgement", i + 1);
      }
      for (size_t i = 0; i < commits.size(); ++i) {
        if (transactors_[i].commits() == commits[i]) return transactors_[i].name() + " commits no transaction";
      }
      if (layout_ == Layout::kGrowing && !raised_) return "the replication factor has not been raised";
      return committer_->checks() == checks ? "the group cannot read its offset" : "";
    });
    for (Producer& producer : producers_) producer.stopped = true;
    committer_->stopped = true;
    for (Transactor& transactor : transactors_) transactor.stopped = true;
    if (careless_) careless_->stopped = true;
    await([&]() -> std::string {
      if (!std::ranges::all_of(producers_, &Producer::is_idle)) return "a producer has records left";
      if (consumers_[0].position() < auditor_.history_of({"plain", 0}).end()) return "a consumer is behind";
      if (!std::ranges::all_of(transactors_, &Transactor::is_idle))
        return "a transaction hangs in its group or coordinator";
      if (std::string why = auditor_.check_whole_logs(); !why.empty()) return why;
      return check_transactions();
    });
    tally_["transactions"] += transactions_.count();
    tally_["transactions committed"] += transactions_.commits();
    tally_["acknowledged records"] +=
        auditor_.history_of({"plain", 0}).acknowledgements() + auditor_.history_of({"compacted", 0}).acknowledgements();
    tally_["terms with a leader"] += auditor_.terms();
    tally_["leader epochs"] += auditor_.epochs();
  }

  std::string check_transactions() {
    if (std::string why = auditor_.check_transactions(transactions_); !why.empty()) return why;
    const broker::TopicPartition& read = committed_reader_->partition();
    if (committed_reader_->position() < auditor_.history_of(read).end()) return "a read_committed reader is behind";
    transactions_.check_place("a reader", place_of(read), committed_reader_->serials(), read.topic == "compacted");
    for (const Transactor& transactor : transactors_)
      transactions_.check_place("the group", transactor.name(), transactor.last_offset(), true);
    return "";
  }

  void await(const std::function<std::string()>& obstacle) {
    std::string why;
    const auto is_clear = [&] {
      nemesis_->revive();
      return (why = obstacle()).empty();
    };
    if (!world_.run_until(is_clear, kTimeToRecover)) throw Violation("no progress once the faults have ended: " + why);
  }

  void trace_metadata(const Machine& machine) {
    const controller::Controller& controller = *machine.controller();
    if (controller.applied() <= traced_) return;
    traced_ = controller.applied();
    for (const auto& [name, topic] : controller.metadata().topics()) {
      for (int32_t index = 0; index < std::ssize(topic.partitions); ++index) {
        const controller::PartitionInfo& now = topic.partitions[index];
        if (std::exchange(partitions_traced_[{topic.id, index}], now) == now) continue;
        world_.trace("{}/{}: leader {} in epoch {}, replicas {}, in sync {}, eligible {}, {} truncated, target {}",
                     name, index, now.leader, now.leader_epoch, fmt::join(now.replicas, ","),
                     fmt::join(now.in_sync, ","), fmt::join(now.eligible, ","), now.truncated.size(),
                     fmt::join(now.target, ","));
      }
    }
  }

  World world_;
  Tally& tally_;
  Cluster cluster_{world_};
  Auditor auditor_{cluster_};
  Layout layout_{};
  Client admin_{cluster_};
  std::deque<Producer> producers_;
  std::deque<Consumer> consumers_;
  std::optional<Committer> committer_;
  std::optional<CarelessProducer> careless_;
  TransactionHistory transactions_;
  std::deque<Transactor> transactors_;
  std::optional<CommittedReader> committed_reader_;
  std::optional<Nemesis> nemesis_;
  bool raised_ = false;
  controller::raft::Index traced_;
  std::map<broker::PartitionKey, controller::PartitionInfo> partitions_traced_;
};

}  // namespace

Outcome run_scenario(uint64_t seed, bool traces, Tally& tally) {
  Scenario scenario(seed, traces, tally);
  Outcome outcome;
  try {
    scenario.run();
  } catch (const Violation& violation) {
    outcome.violation = violation.what();
  }
  outcome.events = scenario.world().events;
  outcome.simulated = scenario.world().now();
  return outcome;
}

}  // namespace sim
