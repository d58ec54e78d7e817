#include "tests/sim/cluster.h"

#include "base/text/text.h"
#include "tests/sim/history.h"

namespace sim {
namespace {

constexpr Micros kQuickest{80};
constexpr Micros kSlowest{700};
constexpr base::Seconds kLongestDelay{3};

}  // namespace

Cluster::~Cluster() {
  for (Machine& machine : machines) machine.member.reset();
  world.clear();
}

Machine& Cluster::add(broker::MemberOptions options, bool is_controller, int founders, const std::vector<int>& seeds) {
  const int id = static_cast<int>(machines.size()) + 1;
  options.self = {broker::NodeId(id), address_of(id)};
  options.advertised = {options.self.address, 9092};
  for (int founder = 1; founder <= founders; ++founder)
    options.founders.push_back({broker::NodeId(founder), address_of(founder)});
  for (const int seed : seeds) {
    if (seed != id) options.seeds.push_back(address_of(seed));
  }
  last_arrivals_.resize(id * id);
  return machines.emplace_back(*this, std::move(options), is_controller);
}

Machine* Cluster::leader() {
  Machine* found = nullptr;
  for (Machine& machine : machines) {
    const controller::Controller* controller = machine.controller();
    if (controller == nullptr || !controller->active()) continue;
    if (found == nullptr || controller->raft().term() > found->controller()->raft().term()) found = &machine;
  }
  return found;
}

Micros Cluster::transit(Micros& last_arrival) {
  last_arrival = std::max(last_arrival, world.now() + world.between(kQuickest, kSlowest));
  return last_arrival - world.now();
}

void Cluster::carry(const Machine& from, const std::string& address, std::string bytes) {
  Machine& to = at(broker::NodeId(base::parse_number<int32_t>(std::string_view(address).substr(4)).value()));
  if (cut.contains({from.id(), to.id()}) || (network_faults.loss > 0 && world.chance(network_faults.loss))) return;
  Task arrive = [&to, bytes = std::move(bytes)] {
    if (!to.is_up() || to.options.self.address.empty()) return;
    if (const auto taken = to.member->receive(bytes); !taken) throw Violation(taken.error().message);
  };
  if (network_faults.repeat > 0 && world.chance(network_faults.repeat))
    to.control.deliver(world.between(kQuickest, kLongestDelay), arrive);
  const bool is_late = network_faults.delay > 0 && world.chance(network_faults.delay);
  Micros& last_arrival = last_arrivals_[(from.id().value - 1) * machines.size() + to.id().value - 1];
  to.control.deliver(is_late ? world.between(kQuickest, kLongestDelay) / world.between(1, 30) : transit(last_arrival),
                     std::move(arrive));
}

void Cluster::hang_up(const Machine& gone) {
  for (Machine& other : machines) {
    if (cut.contains({gone.id(), other.id()})) continue;
    other.control.deliver(kSlowest, [&other, id = gone.id()] {
      if (other.is_up() && other.id() != id && !other.options.self.address.empty()) other.member->suspect(id);
    });
  }
}

}  // namespace sim
