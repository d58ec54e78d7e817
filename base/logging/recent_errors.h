#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace base {

struct RecentError {
  int64_t time_ms = 0;
  std::string message;
  std::string fix;  ///< Empty if there is no advice to give.
};

/// A worker's last few errors, newest first.
using RecentErrors = std::vector<RecentError>;

/// The newest of two such lists. A message that keeps coming back is there once.
RecentErrors merge_recent_errors(const RecentErrors& first, const RecentErrors& second);

}  // namespace base
