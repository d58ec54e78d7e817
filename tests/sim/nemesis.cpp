#include "tests/sim/nemesis.h"

#include "broker/protocol/admin_messages.h"

namespace sim {

using broker::NodeId;
using Crash = Machine::Crash;
namespace raft = controller::raft;

Nemesis::Nemesis(Cluster& cluster, Machine* victim, Tally& tally)
    : Client(cluster),
      victim_(victim),
      tally_(tally),
      pace_(world_.between(base::Millis(300), base::Millis(2000))),
      ambush_chance_(world_.chance(0.3) ? 0.5 : 0) {
  using enum Fault::Needs;
  static constexpr Fault kFaults[] = {
      {"kill", &Nemesis::kill},
      {"power cut", &Nemesis::cut_power},
      {"power cut everywhere", &Nemesis::cut_all_power},
      {"crash amid a write", &Nemesis::die_mid_write},
      {"SIGTERM", &Nemesis::terminate},
      {"pause", &Nemesis::pause},
      {"isolation", &Nemesis::isolate},
      {"split network", &Nemesis::split},
      {"lossy network", &Nemesis::storm},
      {"clock drift", &Nemesis::drift_clock},
      {"slow disk", &Nemesis::slow_disk},
      {"full disk", &Nemesis::fill_disk},
      {"failing syncs", &Nemesis::fail_syncs, kVictim},
      {"flipped bit", &Nemesis::flip_bit, kVictim},
      {"wiped disk", &Nemesis::wipe, kVictim},
      {"change of voters", &Nemesis::change_voters},
      {"rebalance", &Nemesis::rebalance},
      {"change of replication factor", &Nemesis::change_factor, kNoVictim},
      {"decommission", &Nemesis::decommission},
      {"change of minimum", &Nemesis::change_minimum, kNoVictim},
      {"topics come and go", &Nemesis::churn_topics},
  };
  while (faults_.size() < 3) {
    for (const Fault& fault : kFaults) {
      if (fault.needs != (victim_ == nullptr ? kVictim : kNoVictim) && world_.chance(0.4)) faults_.push_back(fault);
    }
  }
  world_.after(world_.between(Micros(0), 2 * pace_), [this] { strike(); });
}

void Nemesis::strike() {
  if (faults_stopped_) return;
  const Fault& fault = world_.pick(faults_);
  world_.trace("fault: {}", fault.name);
  ++tally_[fault.name];
  (this->*fault.strike)();
  if (world_.chance(0.2)) revive();
  world_.after(world_.between(Micros(0), world_.chance(0.25) ? pace_ / 20 : 2 * pace_), [this] { strike(); });
}

void Nemesis::ambush(Machine& machine) {
  const raft::Raft& raft = machine.controller()->raft();
  if (faults_stopped_ || ambush_chance_ == 0 || raft.role() != raft::Role::kLeader) return;
  const std::pair progress(raft.term(), raft.log().last().index);
  const auto before = std::exchange(watched_[machine.id()], progress);
  if (before == progress || !world_.chance(before.first == progress.first ? ambush_chance_ / 8 : ambush_chance_))
    return;
  world_.trace("ambush of node {}", machine.id());
  ++tally_["ambush of a leader"];
  cut_off(machine, true, true);
}

void Nemesis::stop_faults() {
  faults_stopped_ = true;
  cluster_.cut.clear();
  cluster_.network_faults = {};
  for (Machine& machine : cluster_.machines) {
    machine.disk->full = machine.disk->sync_fails = machine.store.full = false;
    machine.disk->changes_left = SIZE_MAX;
    machine.control.slowest_job = machine.broker.slowest_job = base::Millis(3);
  }
}

void Nemesis::revive() {
  for (Machine& machine : cluster_.machines) {
    const bool has_failed = machine.is_up() && machine.member->why_not_ready().value_or("").contains("disk");
    if (has_failed && !machine.store.full) machine.crash(Crash::kProcess);
    machine.start();
  }
}

Machine& Nemesis::target() {
  Machine* leader = cluster_.leader();
  if (leader == nullptr || world_.chance(0.5)) return world_.pick(cluster_.machines);
  const controller::TopicInfo* topic = leader->controller()->metadata().find_topic("plain");
  if (topic == nullptr || topic->partitions[0].leader == broker::kNoNode || world_.chance(0.4)) return *leader;
  return cluster_.at(topic->partitions[0].leader);
}

void Nemesis::take_down(Machine& machine, Crash how) {
  machine.crash(how);
  world_.after(a_while(), [&machine] { machine.start(); });
}

void Nemesis::kill() { take_down(target(), Crash::kProcess); }

void Nemesis::cut_power() { take_down(target(), Crash::kPower); }

void Nemesis::cut_all_power() {
  for (Machine& machine : cluster_.machines) take_down(machine, Crash::kPower);
}

void Nemesis::die_mid_write() {
  Machine& machine = target();
  machine.disk->changes_left = world_.between(1, 40);
  world_.after(a_while(), [&machine] { machine.start(); });
}

void Nemesis::terminate() {
  Machine& machine = target();
  machine.stop();
  world_.after(base::Seconds(1) + a_while(), [&machine] { machine.start(); });
}

void Nemesis::pause() {
  Machine& machine = target();
  const Micros until = world_.now() + a_while();
  world_.trace("node {} pauses until {}", machine.id(), until.count());
  // A disk that hangs stops only the thread that writes to it.
  if (world_.chance(0.7)) machine.control.paused_until = std::max(machine.control.paused_until, until);
  machine.broker.paused_until = std::max(machine.broker.paused_until, until);
}

void Nemesis::cut_for_a_while(const std::vector<std::pair<NodeId, NodeId>>& links) {
  for (const auto& link : links) world_.trace("link {} to {} is cut", link.first, link.second);
  cluster_.cut.insert(links.begin(), links.end());
  world_.after(a_while(), [this, links] {
    world_.trace("{} links are restored", links.size());
    for (const auto& link : links) cluster_.cut.erase(link);
  });
}

void Nemesis::cut_off(const Machine& machine, bool outward, bool inward) {
  std::vector<std::pair<NodeId, NodeId>> links;
  for (const Machine& other : cluster_.machines) {
    if (outward && &other != &machine) links.emplace_back(machine.id(), other.id());
    if (inward && &other != &machine) links.emplace_back(other.id(), machine.id());
  }
  cut_for_a_while(links);
}

void Nemesis::isolate() {
  const int64_t ways = world_.between(0, 3);
  cut_off(target(), ways != 0, ways != 1);
}

void Nemesis::split() {
  const uint64_t sides = world_.random();
  const bool at_random = world_.chance(0.5);
  std::vector<std::pair<NodeId, NodeId>> links;
  for (const Machine& from : cluster_.machines) {
    for (const Machine& to : cluster_.machines) {
      const bool apart =
          at_random ? world_.chance(0.3) : ((sides >> from.id().value ^ sides >> to.id().value) & 1) != 0;
      if (apart && &from != &to) links.emplace_back(from.id(), to.id());
    }
  }
  cut_for_a_while(links);
}

void Nemesis::storm() {
  const auto some = [this] { return static_cast<double>(world_.between(0, 15)) / 100; };
  cluster_.network_faults = {some(), some(), some()};
  world_.after(2 * a_while(), [this] { cluster_.network_faults = {}; });
}

void Nemesis::drift_clock() {
  Machine& machine = target();
  const double rate = static_cast<double>(world_.between(70, 140)) / 100;
  machine.control.drift(rate);
  machine.broker.drift(rate);
  machine.broker.wall_clock_error_ms = world_.between(-600'000, 600'000);
}

void Nemesis::slow_disk() {
  Machine& machine = target();
  machine.control.slowest_job = machine.broker.slowest_job = world_.between(base::Millis(20), base::Millis(1500));
  world_.after(2 * a_while(),
               [&machine] { machine.control.slowest_job = machine.broker.slowest_job = base::Millis(3); });
}

void Nemesis::fill_disk() {
  Machine& machine = target();
  machine.disk->full = true;
  machine.store.full = world_.chance(0.3);
  world_.after(a_while(), [&machine] { machine.disk->full = machine.store.full = false; });
}

void Nemesis::fail_syncs() {
  victim_->disk->sync_fails = true;
  world_.after(a_while() / 4, [this] { victim_->disk->sync_fails = false; });
}

void Nemesis::flip_bit() {
  std::vector<std::string> paths = victim_->disk->files(world_.chance(0.8) ? ".log" : "checkpoint");
  if (paths.empty()) return;
  // The newest records are those that a torn write could be mistaken for.
  const bool at_the_end = world_.chance(0.4);
  const std::string path = at_the_end ? paths.back() : world_.pick(paths);
  const auto size = static_cast<int64_t>(victim_->disk->open(path).value()->size().value());
  if (size < 2) return;
  // A changed first byte reads as a newer format, which a node rightly refuses to touch.
  const int64_t position = world_.between(at_the_end ? std::max<int64_t>(1, size - 100) : 1, size - 1);
  world_.trace("byte {} of {} is flipped", position, path);
  if (at_the_end) world_.chance(0.5) ? cut_all_power() : take_down(*victim_, Crash::kPower);
  if (const auto file = victim_->disk->open(path); file && std::cmp_less(position, (*file)->size().value())) {
    victim_->disk->flip_byte(path, position, static_cast<uint8_t>(1 << world_.between(0, 7)));
  }
}

/// Whether the other voters would be a majority, by every log that there is.
bool Nemesis::can_spare_victim() {
  if (!victim_->is_controller) return true;
  return std::ranges::all_of(cluster_.machines, [this](const Machine& machine) {
    if (!machine.is_controller || &machine == victim_) return true;
    if (!machine.is_up() || !machine.controller()->metadata().cluster_id()) return false;
    return std::ranges::none_of(machine.controller()->raft().members(),
                                [](const raft::Member& member) { return member.disk == broker::Uuid(); });
  });
}

void Nemesis::wipe() {
  if (!can_spare_victim() || victim_->decommissioned) return;
  // With the others down too, it may well be the first one back.
  if (world_.chance(0.3)) cut_all_power();
  take_down(*victim_, world_.chance(0.5) ? Crash::kPower : Crash::kProcess);
  if (world_.chance(0.8)) return victim_->wipe();
  victim_->store = {};
}

void Nemesis::command(controller::Request::Body body) {
  Machine& machine = world_.pick(cluster_.machines);
  if (!machine.is_up()) return;
  machine.broker.post([this, &machine, body = std::move(body)] {
    machine.member->broker().link().ask(body, [this](const controller::Decided<std::string>& outcome) {
      world_.trace("the command {}", outcome ? "succeeded" : "failed: " + outcome.error().message);
      tally_["commands that took effect"] += outcome ? 1 : 0;
    });
  });
}

void Nemesis::change_voters() {
  // A quorum of two that includes the victim would not outlast it.
  command(controller::SetVoter{victim_ != nullptr ? victim_->id() : target().id(), world_.chance(0.5)});
}

void Nemesis::rebalance() { command(controller::Rebalance{std::nullopt, world_.between(5'000, 100'000)}); }

void Nemesis::change_factor() { command(controller::Rebalance{world_.between(1, 4), world_.between(5'000, 100'000)}); }

void Nemesis::decommission() {
  // The last machine is no founder, and the others are enough for three replicas.
  const size_t brokers =
      std::ranges::count_if(cluster_.machines, [](const Machine& machine) { return machine.options.is_broker; });
  if (brokers < 4 || victim_ == &cluster_.machines.back()) return;
  command(controller::Decommission{cluster_.machines.back().id(), world_.between(5'000, 100'000)});
}

void Nemesis::change_minimum() {
  using Request = broker::IncrementalAlterConfigsRequest;
  const Request::Change change{"min.insync.replicas",
                               world_.chance(0.5) ? Request::Operation::kSet : Request::Operation::kDelete, "1"};
  call(any_broker(), Request{{{broker::ResourceType::kTopic, "plain", {change}}}}, [](const auto*) {});
}

void Nemesis::churn_topics() {
  if (world_.chance(0.6))
    return call(any_broker(),
                broker::CreateTopicsRequest{{{.name = "passing", .partitions = 2, .replication_factor = 3}}},
                [](const auto*) {});
  call(any_broker(), broker::DeleteTopicsRequest{{{"passing"}}}, [](const auto*) {});
}

}  // namespace sim
