#pragma once

#include <ucontext.h>

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <stop_token>

#include "base/clock.h"
#include "base/result.h"
#include "tests/sim/scenario.h"

/// A simulation of a pipeline: the production source, database sink and hook, against a model of PostgreSQL, a log in
/// memory and a model endpoint. docs/internals/testing.md describes it.
namespace sim::pipeline {

/// One run of a program, from its start until it has crashed or stopped.
struct Process {
  std::string name;
  /// Nothing that it does has any effect from then on. Its threads run on only to free their memory.
  bool has_crashed = false;
  std::stop_source stop;
  base::Instant frozen_until;
  std::optional<base::Instant> away_since;  ///< Since when it has been frozen or dead, if it is.
};

/// Time, chance, and threads that take turns on one real thread. It is the base::Simulation for as long as it lives.
class World final : public base::Simulation {
 public:
  World(uint64_t seed, bool traces, Tally& tally);
  ~World() override;

  [[nodiscard]] Instant now() const override { return now_; }
  [[nodiscard]] int64_t unix_ms() const override;
  void spawn(std::function<void()> work) override { spawn(running_->process, std::move(work)); }
  void block(Instant deadline, const std::function<bool()>& is_ready) override;

  /// `process` is null for a thread of the simulator's own, which no fault reaches.
  void spawn(std::shared_ptr<Process> process, std::function<void()> work);
  /// Runs `event` between threads. It must not block.
  void after(Micros delay, std::function<void()> event);
  /// Runs until every thread has ended.
  void run();

  /// Of the thread that is running.
  [[nodiscard]] const std::shared_ptr<Process>& process() const { return running_->process; }
  void sleep(Micros time) { block(now_ + time, {}); }
  /// A message's way between the running process and a server. It takes time, and the process may crash or freeze
  /// here. It fails if the process has crashed.
  base::Result<> travel();
  /// A call to a server, in which `effect` happens between the two ways.
  template <typename Effect>
  auto call(const Effect& effect) -> decltype(effect()) {
    WT_TRY(travel());
    auto result = effect();
    WT_TRY(travel());
    return result;
  }

  /// Has each travel() of a process crash or freeze it with this chance.
  void set_fault_chance(double chance) { fault_chance_ = chance; }
  [[nodiscard]] bool has_faults() const { return fault_chance_ > 0; }
  void crash(Process& process);
  void freeze(const std::shared_ptr<Process>& process, Micros time);

  bool chance(double probability) { return std::uniform_real_distribution()(random_) < probability; }
  int64_t between(int64_t low, int64_t high) { return std::uniform_int_distribution(low, high)(random_); }
  Micros between(Micros low, Micros high) { return Micros(between(low.count(), high.count())); }

  /// Only the first counts.
  void violate(std::string what);
  [[nodiscard]] const Outcome& outcome() const { return outcome_; }
  void count(const std::string& what, uint64_t times = 1) { tally_[what] += times; }
  void trace(std::string_view what) const;

 private:
  struct Thread {
    std::shared_ptr<Process> process;
    std::function<void()> work;
    std::unique_ptr<char[]> stack;
    ucontext_t context{};
    Instant deadline;
    const std::function<bool()>* is_ready = nullptr;
    bool has_ended = false;
  };

  static void enter_thread();
  /// Null if none can run now.
  Thread* pick_thread();
  void advance_time();

  const bool traces_;
  Tally& tally_;
  std::mt19937_64 random_;
  const Instant start_;
  Instant now_;
  double fault_chance_ = 0;
  Outcome outcome_;

  std::multimap<Instant, std::function<void()>> events_;
  std::list<Thread> threads_;
  std::vector<std::unique_ptr<char[]>> spare_stacks_;
  std::vector<Thread*> runnable_;
  Thread* running_ = nullptr;
  ucontext_t scheduler_{};
};

}  // namespace sim::pipeline
