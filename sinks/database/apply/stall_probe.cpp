#include "sinks/database/apply/stall_probe.h"

#include "base/logging/log.h"
#include "base/tasks/worker.h"

namespace sinks::database {
namespace {

constexpr base::Seconds kInspectAfter{3};
constexpr base::Seconds kInspectInterval{3};

}  // namespace

void StallProbe::watch(InspectSession inspect) {
  const std::scoped_lock lock(mutex_);
  inspect_ = std::move(inspect);
}

std::optional<SessionWait> StallProbe::finding() {
  const base::Instant stalled_since = moved_at_.load();
  const std::scoped_lock lock(mutex_);
  if (!inspect_ || stalled_since > base::now() - kInspectAfter) return std::nullopt;
  if (!std::exchange(is_asking_, true)) {
    thread_ = std::jthread([this, inspect = inspect_, stalled_since](const std::stop_token& stop) {
      inspect_until_moved(stop, inspect, stalled_since);
    });
  }
  return found_for_ == stalled_since ? finding_ : std::nullopt;
}

void StallProbe::inspect_until_moved(const std::stop_token& stop, const InspectSession& inspect,
                                     base::Instant stalled_since) {
  do {
    base::Result<std::optional<SessionWait>> found = inspect(stop);
    if (!found) base::log_debug("cannot ask the target what the sink waits for: {}", found.error().text());
    const std::scoped_lock lock(mutex_);
    finding_ = std::move(found).value_or(std::nullopt);
    found_for_ = stalled_since;
  } while (base::sleep_for(stop, kInspectInterval) && moved_at_.load() == stalled_since);
  const std::scoped_lock lock(mutex_);
  is_asking_ = false;
}

}  // namespace sinks::database
