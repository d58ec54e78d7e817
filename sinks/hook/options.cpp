#include "sinks/hook/options.h"

#include <algorithm>

#include "sinks/hook/plan.h"
#include "sinks/hook/target.h"

namespace sinks {
namespace {

using schemas::Op;

constexpr int kMaxConcurrency = 1024;
constexpr std::chrono::minutes kMaxTimeout{10};
constexpr std::chrono::days kMaxDeadLetterWait{365};

base::Result<> validate_filter(const HookFilter& filter) {
  if (!filter.becomes) return {};
  if (filter.becomes->needs_old_row()) {
    return base::bad_usage("becomes tests the old row and the new one in turn, so it cannot use old. or changed()")
        .fix("move that part to where");
  }
  if (std::ranges::none_of(std::array{Op::kInsert, Op::kUpdate, Op::kRead},
                           [&](Op op) { return hook::takes(filter, op); })) {
    return base::bad_usage("becomes can never fire with these ops").fix("add insert or update to ops");
  }
  return {};
}

}  // namespace

base::Result<> validate(const HookOptions& options) {
  if (options.concurrency < 1 || options.concurrency > kMaxConcurrency) {
    return base::bad_usage("concurrency is {}", options.concurrency).fix("choose from 1 to {}", kMaxConcurrency);
  }
  if (options.timeout <= base::Millis(0) || options.timeout > kMaxTimeout) {
    return base::bad_usage("timeout is out of range").fix("choose from 1 ms to {} minutes", kMaxTimeout.count());
  }
  if (const auto after = options.dead_letter_after; after && (after < base::Millis(0) || after > kMaxDeadLetterWait)) {
    return base::bad_usage("dead_letter.after is out of range").fix("choose up to {} days", kMaxDeadLetterWait.count());
  }
  WT_TRY(validate_filter(options.filter));
  WT_TRY(hook::make_target(options));
  return {};
}

base::Result<> check_hook(const HookOptions& options, const schemas::TableSchema& table) {
  WT_TRY(hook::Plan::make(options, table));
  return {};
}

}  // namespace sinks
