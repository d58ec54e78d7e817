#pragma once

#include <algorithm>

#include "base/tasks/scheduler.h"

namespace controller {

/// A clock that nearly stops while its thread is frozen or starved, so that a node does not mistake its own pause for
/// the silence of others. It must be read more often than `longest_step`.
class AwakeClock {
 public:
  AwakeClock(const base::Scheduler& scheduler, base::Millis longest_step)
      : scheduler_(scheduler), longest_step_(longest_step), read_at_(scheduler.now()), now_(read_at_) {}

  base::Instant now() {
    const base::Instant real = scheduler_.now();
    now_ += std::min(real - read_at_, longest_step_);
    read_at_ = real;
    return now_;
  }

 private:
  const base::Scheduler& scheduler_;
  base::Instant::duration longest_step_;
  base::Instant read_at_;
  base::Instant now_;
};

}  // namespace controller
