#include "base/tasks/task.h"

#include <sys/eventfd.h>

#include <atomic>
#include <deque>
#include <filesystem>
#include <thread>

#include "base/files/descriptor.h"
#include "base/tasks/worker.h"
#include "tests/support/expect.h"

namespace base {
namespace {

using support::eventually;

/// Counts its steps, and waits for `wait` after each.
Task::Step counting(std::atomic<int>& steps, const std::function<Wait()>& wait) {
  return [&steps, wait](const Task::Context& context) -> std::optional<Wait> {
    if (context.stop.stop_requested()) return std::nullopt;
    const Wait next = wait();
    ++steps;
    return next;
  };
}

ptrdiff_t count_threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), std::filesystem::directory_iterator());
}

TEST(Task, TakesAStepForEachThingThatEndsAWait) {
  const Descriptor event(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  std::atomic<int> steps = 0;
  Task task("test", counting(steps, [&] {
              eventfd_t ignored = 0;
              ::eventfd_read(event.get(), &ignored);
              return Wait{steps == 0 ? now() + Millis(20) : Instant::max(), event.get()};
            }));
  ASSERT_TRUE(eventually([&] { return steps == 2; }));
  ::eventfd_write(event.get(), 1);
  ASSERT_TRUE(eventually([&] { return steps == 3; }));
  task.wake();
  ASSERT_TRUE(eventually([&] { return steps == 4; }));
  EXPECT_FALSE(task.has_ended());
  task.stop();
  ASSERT_TRUE(eventually([&] { return task.has_ended(); }));
  EXPECT_EQ(steps, 4);
}

TEST(Task, AWakeDuringAStepIsNotLost) {
  std::atomic<int> steps = 0;
  const Task task("test", [&](const Task::Context& context) -> std::optional<Wait> {
    if (++steps < 100) context.wake();
    return context.stop.stop_requested() ? std::nullopt : std::optional(Wait());
  });
  EXPECT_TRUE(eventually([&] { return steps == 100; }));
}

TEST(Task, ThoseThatBlockHoldBackNoOtherAndGiveTheirThreadsBack) {
  constexpr int kBlocked = 100;
  const auto few = static_cast<ptrdiff_t>(std::thread::hardware_concurrency()) + kBlocked / 10;
  const ptrdiff_t before = count_threads();
  std::atomic<int> begun = 0;
  std::atomic<int> steps = 0;
  std::deque<Task> waiting;
  {
    std::deque<Task> blocked;
    for (int index = 0; index < kBlocked; ++index) {
      blocked.emplace_back("blocked", [&](const Task::Context& context) -> std::optional<Wait> {
        ++begun;
        sleep_until_stopped(context.stop);
        return std::nullopt;
      });
      waiting.emplace_back("waiting", counting(steps, [] { return Wait(); }));
    }
    ASSERT_TRUE(eventually([&] { return begun == kBlocked && steps == kBlocked; }));
  }
  EXPECT_TRUE(eventually([&] { return count_threads() <= before + few; }));
}

}  // namespace
}  // namespace base
