#include "base/files/disk_calls.h"

#include <mutex>

namespace base {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kSlowCall{1};
constexpr std::chrono::seconds kRecently{5};

struct DiskCalls {
  std::mutex mutex;
  std::list<Clock::time_point> running;  ///< When each began, the oldest first.
  Clock::time_point slow_until;
  int refusal = 0;
  Clock::time_point refusing_until;
};

DiskCalls& disk_calls() {
  static DiskCalls calls;
  return calls;
}

}  // namespace

DiskCall::DiskCall() {
  DiskCalls& calls = disk_calls();
  const std::scoped_lock lock(calls.mutex);
  began_ = calls.running.insert(calls.running.end(), Clock::now());
}

DiskCall::~DiskCall() {
  DiskCalls& calls = disk_calls();
  const Clock::time_point now = Clock::now();
  const std::scoped_lock lock(calls.mutex);
  if (now - *began_ > kSlowCall) calls.slow_until = now + kRecently;
  calls.running.erase(began_);
}

void note_disk_refusal(int code) {
  DiskCalls& calls = disk_calls();
  const std::scoped_lock lock(calls.mutex);
  calls.refusal = code;
  calls.refusing_until = Clock::now() + kRecently;
}

DiskCondition disk_condition() {
  DiskCalls& calls = disk_calls();
  const Clock::time_point now = Clock::now();
  const std::scoped_lock lock(calls.mutex);
  return {.refusal = now < calls.refusing_until ? calls.refusal : 0,
          .is_slow = now < calls.slow_until || (!calls.running.empty() && now - calls.running.front() > kSlowCall)};
}

}  // namespace base
