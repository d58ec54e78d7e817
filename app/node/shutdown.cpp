#include "app/node/shutdown.h"

#include <thread>

#include "base/clock.h"
#include "base/logging/log.h"

namespace app {
namespace {

/// Lets a command that is watching this node see that its decommissioning has ended.
constexpr base::Millis kShutdownGracePeriod{1000};

}  // namespace

Shutdown::Shutdown(const std::stop_token& signalled, HostOptions& options)
    : on_signal_(signalled, [this] { stop_.request_stop(); }) {
  options.on_end = [this](base::Result<> outcome) {
    const std::scoped_lock lock(mutex_);
    if (!outcome_) outcome_ = std::move(outcome);
    stop_.request_stop();
  };
}

base::Result<> Shutdown::finish() {
  std::unique_lock lock(mutex_);
  const std::optional<base::Result<>> outcome = outcome_;
  lock.unlock();
  if (outcome && !*outcome) return *outcome;
  if (outcome) std::this_thread::sleep_for(kShutdownGracePeriod);
  base::log_info("stopping{}", outcome ? ", since this node has been decommissioned" : "");
  return {};
}

}  // namespace app
