#pragma once

#include <deque>
#include <map>
#include <utility>

#include "base/tasks/scheduler.h"

namespace support {

/// A Scheduler on the test's own thread, whose clock and offloaded work move only when told to.
class ManualScheduler final : public base::Scheduler {
 public:
  [[nodiscard]] base::Instant now() const override { return now_; }
  [[nodiscard]] int64_t unix_ms() const override {
    return kStartMs + std::chrono::duration_cast<base::Millis>(now_.time_since_epoch()).count();
  }

  void post(Task task) override { tasks_.push_back(std::move(task)); }

  std::unique_ptr<Timer> at(base::Instant when, Task task) override {
    auto timer = std::make_unique<ManualTimer>();
    timer->task = std::make_shared<Task>(std::move(task));
    timers_.emplace(when, timer->task);
    return timer;
  }

  void offload(WorkQueue /*queue*/, Task work, Task done) override {
    jobs_.emplace_back(std::move(work), std::move(done));
  }

  /// Runs posted tasks, and leaves offloaded work waiting.
  void run_tasks() {
    while (!tasks_.empty()) take_first(tasks_)();
  }

  /// Runs the oldest piece of offloaded work, and the tasks before and after it. False if there is none.
  bool run_job() {
    run_tasks();
    if (jobs_.empty()) return false;
    const auto [work, done] = take_first(jobs_);
    work();
    done();
    run_tasks();
    return true;
  }

  void run_all() {
    while (run_job()) {
    }
  }

  void advance(base::Millis time) {
    const base::Instant until = now_ + time;
    for (run_all(); !timers_.empty() && timers_.begin()->first <= until; run_all()) {
      const auto due = timers_.extract(timers_.begin());
      now_ = std::max(now_, due.key());
      if (const auto task = due.mapped().lock()) (*task)();
    }
    now_ = until;
  }

 private:
  static constexpr int64_t kStartMs = 1'700'000'000'000;

  struct ManualTimer final : Timer {
    std::shared_ptr<Task> task;
  };

  template <typename T>
  static T take_first(std::deque<T>& queue) {
    T first = std::move(queue.front());
    queue.pop_front();
    return first;
  }

  base::Instant now_;
  std::deque<Task> tasks_;
  std::deque<std::pair<Task, Task>> jobs_;
  std::multimap<base::Instant, std::weak_ptr<Task>> timers_;
};

}  // namespace support
