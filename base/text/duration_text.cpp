#include "base/text/duration_text.h"

#include <fmt/format.h>

#include <algorithm>

namespace base {

std::string duration_text(double seconds) {
  constexpr double kMinute = 60;
  constexpr double kHour = 60 * kMinute;
  constexpr double kDay = 24 * kHour;
  if (seconds > 0 && seconds < 1) return fmt::format("{} ms", std::max(static_cast<int>(seconds * 1000), 1));
  if (seconds < 10) return fmt::format("{:.2g} s", seconds);
  if (seconds < 2 * kMinute) return fmt::format("{:.0f} s", seconds);
  if (seconds < 2 * kHour) return fmt::format("{:.0f} min", seconds / kMinute);
  return seconds < 2 * kDay ? fmt::format("{:.0f} h", seconds / kHour) : fmt::format("{:.0f} days", seconds / kDay);
}

}  // namespace base
