#pragma once

#include <fmt/format.h>

#include <queue>
#include <random>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/tasks/scheduler.h"
#include "tests/sim/scenario.h"

/// A whole cluster in one thread: the production logic, on simulated time, disks and networks. A seed fixes all of it.
namespace sim {

using Task = base::Scheduler::Task;

class Processor;

/// Time, chance, and the queue of what happens next.
class World {
 public:
  explicit World(uint64_t seed, bool traces = false) : random(seed), traces_(traces) {}

  [[nodiscard]] Micros now() const { return now_; }
  void after(Micros delay, Task task) { schedule(delay, std::move(task), nullptr); }
  void run_for(Micros time);
  /// Looks every 100 ms. False if `condition` still does not hold after `timeout`.
  bool run_until(const std::function<bool()>& condition, Micros timeout);
  /// Forgets all that was to happen.
  void clear();

  bool chance(double probability) { return static_cast<double>(random() >> 11) < probability * 0x1p53; }
  /// From `low` to `high`, both included. The standard's distributions differ between libraries.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random() % (high - low + 1)); }
  Micros between(Micros low, Micros high) { return Micros(between(low.count(), high.count())); }
  auto& pick(auto& items) { return items[random() % std::size(items)]; }

  template <typename... Args>
  void trace(fmt::format_string<Args...> format, Args&&... args) {
    if (traces_) print(fmt::format(format, std::forward<Args>(args)...));
  }
  [[nodiscard]] bool traces() const { return traces_; }

  std::mt19937_64 random;
  uint64_t events = 0;
  bool times_tasks = false;  ///< Whether processors add up the CPU time of their long tasks.

 private:
  friend class Processor;

  struct Event {
    Task task;
    Processor* processor = nullptr;
    uint64_t serial = 0;  ///< Zero once it is cancelled or has run.
    uint64_t life = 0;
  };
  struct Due {
    Micros at;
    uint64_t serial;
    size_t slot;
    bool operator<(const Due& other) const { return std::tie(at, serial) > std::tie(other.at, other.serial); }
  };

  Due schedule(Micros delay, Task task, Processor* processor);
  void print(const std::string& line) const;

  Micros now_{};
  std::vector<Event> slots_;
  std::vector<size_t> free_slots_;
  std::priority_queue<Due> queue_;
  uint64_t serials_ = 0;
  bool traces_;
};

/// One thread of one machine, with a clock of its own.
class Processor final : public base::Scheduler {
 public:
  Processor(World& world, Task after_each_task) : world_(world), after_each_task_(std::move(after_each_task)) {}

  [[nodiscard]] base::Instant now() const override;
  [[nodiscard]] int64_t unix_ms() const override;
  void post(Task task) override { world_.schedule({}, std::move(task), this); }
  std::unique_ptr<Timer> at(base::Instant when, Task task) override;
  void offload(WorkQueue queue, Task work, Task done) override;

  /// Like post(), but later, and for whichever process runs here by then.
  void deliver(Micros delay, Task task);
  /// Drops the tasks of the process that has died.
  void reset();
  /// From now on its clock runs this much faster than the world's.
  void drift(double rate);

  Micros paused_until{};
  Micros slowest_job{3000};
  int64_t wall_clock_error_ms = 0;
  std::chrono::nanoseconds busy{};

 private:
  friend class World;
  class Alarm;

  World& world_;
  Task after_each_task_;
  uint64_t life_ = 1;
  Micros chores_end_at_{};
  Micros drifting_since_{};
  Micros shown_then_ = std::chrono::hours(1);
  double rate_ = 1;
};

}  // namespace sim
