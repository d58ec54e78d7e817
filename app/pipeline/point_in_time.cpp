#include "app/pipeline/point_in_time.h"

#include <algorithm>

#include "base/config/units.h"
#include "schemas/date_time.h"

namespace app {

base::Result<int64_t> parse_point_in_time(std::string_view text, int64_t now_ms) {
  if (const auto ago = base::parse_duration(text)) return std::max<int64_t>(now_ms - ago->count(), 0);
  const std::optional<schemas::DateTime> parsed = schemas::DateTime::parse(text);
  if (!parsed || !parsed->time.utc_offset) {
    return base::bad_usage("'{}' is neither a duration nor a time", text).fix("write 90s, 1h, or 2025-03-01T12:00:00Z");
  }
  const int64_t ms_into_day = (parsed->time.micros - *parsed->time.utc_offset) / 1000;
  return std::max<int64_t>(parsed->date.epoch_days() * (schemas::kMicrosPerDay / 1000) + ms_into_day, 0);
}

}  // namespace app
