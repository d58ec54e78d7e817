#include "base/config/units.h"

#include <map>

#include "base/text/text.h"

namespace base {
namespace {

using Units = std::map<std::string, int64_t>;

/// Adds up whole numbers that each have one of these units.
std::optional<int64_t> parse_quantity(std::string_view text, const Units& units) {
  constexpr std::string_view kDigits = "0123456789";
  int64_t total = 0;
  text = trim(text);
  do {
    const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
    text.remove_prefix(digits.size());
    const std::string_view name = text.substr(0, text.find_first_of(kDigits));
    text.remove_prefix(name.size());
    const auto number = parse_number<int64_t>(digits);
    const auto unit = units.find(to_lower(trim(name)));
    int64_t part = 0;
    if (!number || unit == units.end() || __builtin_mul_overflow(*number, unit->second, &part) ||
        __builtin_add_overflow(total, part, &total)) {
      return std::nullopt;
    }
  } while (!text.empty());
  return total;
}

}  // namespace

Result<Millis> parse_duration(std::string_view text) {
  constexpr int64_t kCentury = int64_t{100} * 365 * 86'400'000;
  static const Units kUnits = {{"ms", 1},        {"s", 1000},       {"m", 60'000},     {"min", 60'000},
                               {"h", 3'600'000}, {"d", 86'400'000}, {"w", 604'800'000}};
  if (const auto total = parse_quantity(text, kUnits); total && *total <= kCentury) return Millis(*total);
  return bad_usage("'{}' is not a duration", text)
      .fix("write a whole number and its unit, such as 500ms, 30s, 5m, 1h or 7d");
}

Result<int64_t> parse_size(std::string_view text) {
  static const Units kUnits = {{"", 1},           {"b", 1},          {"kb", 1 << 10}, {"kib", 1 << 10},
                               {"mb", 1 << 20},   {"mib", 1 << 20},  {"gb", 1 << 30}, {"gib", 1 << 30},
                               {"tb", 1LL << 40}, {"tib", 1LL << 40}};
  const bool one_part =
      text.find_first_of("0123456789", text.find_first_not_of("0123456789")) == std::string_view::npos;
  if (const auto total = parse_quantity(text, kUnits); total && one_part) return *total;
  return bad_usage("'{}' is not a size", text).fix("write a whole number and its unit, such as 512MB or 10GB");
}

std::string size_text(uint64_t bytes) {
  for (const char* unit : {"B", "kB", "MB", "GB"}) {
    if (bytes < 10240) return fmt::format("{} {}", bytes, unit);
    bytes >>= 10;
  }
  return fmt::format("{} TB", bytes);
}

}  // namespace base
