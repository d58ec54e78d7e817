#include "base/tasks/event_loop.h"

#include <gtest/gtest.h>

#include <atomic>
#include <filesystem>
#include <latch>

#include "base/files/whole_file.h"
#include "tests/support/expect.h"

namespace {

int count_sync_threads() {
  int count = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task"))
    count += base::read_file(thread.path() / "comm").value_or("") == "loop-sync\n" ? 1 : 0;
  return count;
}

TEST(EventLoop, StartsWorkersForJobsThatBlockAndEndsAllButOneWhenIdle) {
  constexpr int kJobs = 4;
  const auto loop = support::must(base::EventLoop::create());
  loop->start();
  for (int round = 0; round < 2; ++round) {
    std::latch all_running(kJobs);
    std::atomic<int> done = 0;
    for (int job = 0; job < kJobs; ++job)
      loop->offload(base::Scheduler::WorkQueue::kSync, [&] { all_running.arrive_and_wait(); }, [&] { ++done; });
    ASSERT_TRUE(support::eventually([&] { return done == kJobs; }));
    EXPECT_TRUE(support::eventually([] { return count_sync_threads() == 1; }));
  }
}

}  // namespace
