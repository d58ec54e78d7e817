#include "app/pipeline/units.h"

#include <map>

#include "base/text/text.h"
#include "schemas/date_time.h"

namespace app {
namespace {

using Units = std::map<std::string, int64_t>;

/// Adds up whole numbers that each have one of these units.
std::optional<int64_t> parse_quantity(std::string_view text, const Units& units) {
  constexpr std::string_view kDigits = "0123456789";
  int64_t total = 0;
  text = base::trim(text);
  do {
    const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
    text.remove_prefix(digits.size());
    const std::string_view name = text.substr(0, text.find_first_of(kDigits));
    text.remove_prefix(name.size());
    const auto number = base::parse_number<int64_t>(digits);
    const auto unit = units.find(base::to_lower(base::trim(name)));
    int64_t part = 0;
    if (!number || unit == units.end() || __builtin_mul_overflow(*number, unit->second, &part) ||
        __builtin_add_overflow(total, part, &total)) {
      return std::nullopt;
    }
  } while (!text.empty());
  return total;
}

}  // namespace

base::Result<base::Millis> parse_duration(std::string_view text) {
  constexpr int64_t kCentury = int64_t{100} * 365 * 86'400'000;
  static const Units kUnits = {{"ms", 1},        {"s", 1000},       {"m", 60'000},     {"min", 60'000},
                               {"h", 3'600'000}, {"d", 86'400'000}, {"w", 604'800'000}};
  if (const auto total = parse_quantity(text, kUnits); total && *total <= kCentury) return base::Millis(*total);
  return base::bad_usage("'{}' is not a duration", text)
      .fix("write a whole number and its unit, such as 500ms, 30s, 5m, 1h or 7d");
}

base::Result<int64_t> parse_size(std::string_view text) {
  static const Units kUnits = {{"", 1},           {"b", 1},          {"kb", 1 << 10}, {"kib", 1 << 10},
                               {"mb", 1 << 20},   {"mib", 1 << 20},  {"gb", 1 << 30}, {"gib", 1 << 30},
                               {"tb", 1LL << 40}, {"tib", 1LL << 40}};
  const bool one_part =
      text.find_first_of("0123456789", text.find_first_not_of("0123456789")) == std::string_view::npos;
  if (const auto total = parse_quantity(text, kUnits); total && one_part) return *total;
  return base::bad_usage("'{}' is not a size", text).fix("write a whole number and its unit, such as 512MB or 10GB");
}

base::Result<int64_t> parse_moment(std::string_view text, int64_t now_ms) {
  if (const auto ago = parse_duration(text)) return std::max<int64_t>(now_ms - ago->count(), 0);
  const std::optional<schemas::DateTime> parsed = schemas::DateTime::parse(text);
  if (!parsed || !parsed->time.utc_offset) {
    return base::bad_usage("'{}' is neither a duration nor a time", text).fix("write 90s, 1h, or 2025-03-01T12:00:00Z");
  }
  const int64_t ms_into_day = (parsed->time.micros - *parsed->time.utc_offset) / 1000;
  return std::max<int64_t>(parsed->date.epoch_days() * (schemas::kMicrosPerDay / 1000) + ms_into_day, 0);
}

std::string size_text(uint64_t bytes) {
  for (const char* unit : {"B", "kB", "MB", "GB"}) {
    if (bytes < 10240) return fmt::format("{} {}", bytes, unit);
    bytes >>= 10;
  }
  return fmt::format("{} TB", bytes);
}

}  // namespace app
