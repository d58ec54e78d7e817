#include "broker/security/login_throttle.h"

#include <fmt/format.h>

#include "base/text/encoding.h"

namespace broker {
namespace {

constexpr size_t kEntriesBeforeFirstSweep = 1024;

std::string throttle_key(const std::string& host, std::string_view user) {
  return base::sha256(fmt::format("{} {}", host, user));
}

}  // namespace

int64_t LoginThrottle::failures(const std::string& host, std::string_view user, base::Instant now) const {
  const std::scoped_lock lock(mutex_);
  const auto found = clear_at_.find(throttle_key(host, user));
  if (found == clear_at_.end() || found->second <= now) return 0;
  return std::chrono::ceil<base::Seconds>(found->second - now) / kPerFailure;
}

void LoginThrottle::note_failure(const std::string& host, std::string_view user, base::Instant now) {
  const std::scoped_lock lock(mutex_);
  if (clear_at_.size() >= std::max(sweep_at_, kEntriesBeforeFirstSweep)) {
    std::erase_if(clear_at_, [&](const auto& entry) { return entry.second <= now; });
    sweep_at_ = 2 * clear_at_.size();
  }
  base::Instant& clear_at = clear_at_[throttle_key(host, user)];
  clear_at = std::max(clear_at, now) + kPerFailure;
}

}  // namespace broker
