#include "broker/server/disconnect_log.h"

#include <mutex>
#include <set>

#include "base/clock.h"
#include "base/logging/log.h"

namespace broker {

void log_disconnect(std::string_view direction, std::string_view peer, std::string_view reason) {
  constexpr base::Seconds kPeriod{10};
  constexpr size_t kLinesPerPeriod = 20;
  static std::mutex mutex;
  static base::Instant began;
  static std::set<std::string> said;

  const std::scoped_lock lock(mutex);
  if (base::now() - began > kPeriod) {
    began = base::now();
    said.clear();
  }
  const std::string line = fmt::format("Closing the connection {} {}: {}", direction, peer, reason);
  if (said.size() < kLinesPerPeriod && said.insert(line).second) base::log_warn("{}", line);
}

}  // namespace broker
