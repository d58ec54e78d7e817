#include "rules/moment.h"

#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <tuple>

#include "base/text/text.h"

namespace rules {
namespace {

constexpr int64_t kSecond = 1'000'000;
constexpr int64_t kDay = 86'400 * kSecond;
/// The calendar repeats after this long, which brings PostgreSQL's millions of years within std::chrono's range.
constexpr int64_t kCycleYears = 400;
constexpr int64_t kCycleDays = 146'097;

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& text, size_t most) {
  const std::string_view digits = text.substr(0, std::min(text.find_first_not_of("0123456789"), most));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<int64_t> take_field(std::string_view& text, int64_t highest) {
  const auto value = base::parse_number<int64_t>(take_digits(text, 2));
  return value && *value <= highest ? value : std::nullopt;
}

std::optional<int64_t> take_day(std::string_view& text, bool before_christ) {
  const std::string_view year_digits = take_digits(text, 7);
  const auto month = take(text, "-") ? take_field(text, 12) : std::nullopt;
  const auto day = take(text, "-") ? take_field(text, 31) : std::nullopt;
  const int64_t written = base::parse_number<int64_t>(year_digits).value_or(0);
  if (year_digits.size() < 4 || written == 0 || !month || !day) return std::nullopt;
  const int64_t year = before_christ ? 1 - written : written;
  const auto date =
      std::chrono::year(static_cast<int>(year % kCycleYears)) / static_cast<int>(*month) / static_cast<int>(*day);
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count() + year / kCycleYears * kCycleDays;
}

std::optional<int64_t> take_clock(std::string_view& text) {
  const auto hour = take_field(text, 24);
  const auto minute = take(text, ":") ? take_field(text, 59) : std::nullopt;
  const auto second = take(text, ":") ? take_field(text, 60) : 0;
  const auto fraction =
      take(text, ".") ? base::parse_number<double>(fmt::format("0.{}", take_digits(text, text.size()))) : 0;
  if (!hour || !minute || !second || !fraction) return std::nullopt;
  const int64_t clock = ((*hour * 60 + *minute) * 60 + *second) * kSecond + std::llrint(*fraction * kSecond);
  return clock <= kDay ? std::optional(clock) : std::nullopt;
}

/// How far the zone is ahead of UTC.
std::optional<int64_t> parse_zone(std::string_view text) {
  if (text.empty() || text == "z" || text == "utc") return 0;
  const bool west = take(text, "-");
  if (!west && !take(text, "+")) return std::nullopt;
  const auto hour = take_field(text, 15);
  const auto minute = take(text, ":") || !text.empty() ? take_field(text, 59) : 0;
  const auto second = take(text, ":") ? take_field(text, 59) : 0;
  if (!hour || !minute || !second || !text.empty()) return std::nullopt;
  return ((*hour * 60 + *minute) * 60 + *second) * (west ? -kSecond : kSecond);
}

}  // namespace

std::optional<Moment> Moment::parse(std::string_view text, Reading reading) {
  const std::string lower = base::to_lower(text);
  if (lower == "infinity") return Moment{INT64_MAX, 0, lower};
  if (lower == "-infinity") return Moment{INT64_MIN, 0, lower};

  std::string_view rest = lower;
  const bool before_christ = rest.ends_with(" bc");
  if (before_christ) rest.remove_suffix(3);
  const auto day = take_day(rest, before_christ);
  const auto clock = take(rest, " ") || take(rest, "t") ? take_clock(rest) : 0;
  const auto zone = parse_zone(base::trim(rest));
  if (!day || !clock || !zone) return std::nullopt;
  if (reading == Reading::kDate) return Moment{*day, 0, std::string(text)}.date();

  const int64_t since_day_before = kDay + *clock - (reading == Reading::kClockAndZone ? *zone : 0);
  return Moment{*day - 1 + since_day_before / kDay, since_day_before % kDay, std::string(text)};
}

Moment Moment::date() const {
  if (day == INT64_MAX || day == INT64_MIN) return *this;
  const std::chrono::year_month_day civil{std::chrono::sys_days(std::chrono::days(day % kCycleDays))};
  const int64_t year = static_cast<int>(civil.year()) + day / kCycleDays * kCycleYears;
  return {day, 0,
          fmt::format("{:04}-{:02}-{:02}{}", year > 0 ? year : 1 - year, static_cast<unsigned>(civil.month()),
                      static_cast<unsigned>(civil.day()), year > 0 ? "" : " BC")};
}

std::weak_ordering Moment::compare(const Moment& other) const {
  return std::tie(day, microsecond) <=> std::tie(other.day, other.microsecond);
}

}  // namespace rules
