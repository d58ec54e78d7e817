#pragma once

#include <map>

#include "tests/sim/client.h"
#include "tests/sim/scenario.h"

namespace sim {

/// Breaks things, and does what operators do, at random. A run has only some kinds of fault, so that each gets to be
/// the frequent one in some.
class Nemesis : Client {
 public:
  /// Only the `victim`'s disk, if there is one, loses synced data: no cluster outlasts that happening everywhere.
  Nemesis(Cluster& cluster, Machine* victim, Tally& tally);

  /// Call after every controller task, to inject faults at the moments when elections and commits are most fragile.
  void ambush(Machine& machine);
  /// Ends every fault, and causes no more.
  void stop_faults();
  /// Starts the machines that are down, or whose disks have failed them.
  void revive();

 private:
  struct Fault {
    const char* name;
    void (Nemesis::*strike)();
    enum class Needs { kNothing, kVictim, kNoVictim } needs = Needs::kNothing;
  };

  void strike();
  /// Picks a machine. Half of the time it is one that leads something.
  Machine& target();
  Micros a_while() { return world_.between(base::Millis(50), base::Seconds(7)) / world_.between(1, 3); }
  void take_down(Machine& machine, Machine::Crash how);
  void cut_for_a_while(const std::vector<std::pair<broker::NodeId, broker::NodeId>>& links);
  void cut_off(const Machine& machine, bool outward, bool inward);
  bool can_spare_victim();
  void command(controller::Request::Body body);

  void kill();
  void cut_power();
  void cut_all_power();
  void die_mid_write();
  void terminate();
  void pause();
  void isolate();
  void split();
  void storm();
  void drift_clock();
  void slow_disk();
  void fill_disk();
  void fail_syncs();
  void flip_bit();
  void wipe();
  void change_voters();
  void rebalance();
  void change_factor();
  void decommission();
  void change_minimum();
  void churn_topics();

  Machine* victim_;
  Tally& tally_;
  std::vector<Fault> faults_;
  Micros pace_;
  double ambush_chance_;
  std::map<broker::NodeId, std::pair<controller::raft::Term, controller::raft::Index>> watched_;
  bool faults_stopped_ = false;
};

}  // namespace sim
