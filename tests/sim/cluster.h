#pragma once

#include <deque>
#include <map>
#include <set>

#include "tests/sim/machine.h"

namespace sim {

/// Machines, numbered from 1, and the network between them.
class Cluster {
 public:
  /// The probability of each fault, for one message.
  struct NetworkFaults {
    double loss = 0;
    double repeat = 0;
    double delay = 0;  ///< A delay of up to three seconds, during which other messages overtake it.
  };

  explicit Cluster(World& shared) : world(shared) {}
  ~Cluster();

  static std::string address_of(int id) { return fmt::format("node{}", id); }
  /// `options` need no name. A machine with no `founders` joins through the `seeds`.
  Machine& add(broker::MemberOptions options, bool is_controller, int founders, const std::vector<int>& seeds);
  Machine& at(broker::NodeId id) { return machines.at(id.value - 1); }
  /// The machine with the active controller of the latest term, or null.
  Machine* leader();

  void carry(const Machine& from, const std::string& address, std::string bytes);
  /// Lets the others see that a process has closed its connections.
  void hang_up(const Machine& gone);
  /// The time that the next message on a connection takes, which keeps it behind the last.
  Micros transit(Micros& last_arrival);

  World& world;
  std::deque<Machine> machines;
  NetworkFaults network_faults;
  std::set<std::pair<broker::NodeId, broker::NodeId>> cut;  ///< From, and to.
  std::function<void(Machine&)> after_control_task;

 private:
  std::vector<Micros> last_arrivals_;
};

}  // namespace sim
