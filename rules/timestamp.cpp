#include "rules/timestamp.h"

#include <fmt/core.h>

#include <tuple>

#include "base/text/text.h"
#include "schemas/date_time.h"

namespace rules {

std::optional<Timestamp> Timestamp::parse(std::string_view text, Parts parts) {
  const std::string lower = base::to_lower(text);
  if (lower == "infinity") return Timestamp{INT64_MAX, 0, lower};
  if (lower == "-infinity") return Timestamp{INT64_MIN, 0, lower};

  const std::optional<schemas::DateTime> parsed = schemas::DateTime::parse(text);
  if (!parsed) return std::nullopt;
  const int64_t day = parsed->date.epoch_days();
  if (parts == Parts::kDate) return Timestamp{day, 0, std::string(text)}.date();

  constexpr int64_t kDay = schemas::kMicrosPerDay;
  const int64_t utc_offset = parts == Parts::kDateTimeAndZone ? parsed->time.utc_offset.value_or(0) : 0;
  // Counting from the previous day keeps the sum positive for any UTC offset.
  const int64_t since_day_before = kDay + parsed->time.micros - utc_offset;
  return Timestamp{day - 1 + since_day_before / kDay, since_day_before % kDay, std::string(text)};
}

Timestamp Timestamp::date() const {
  if (day == INT64_MAX || day == INT64_MIN) return *this;
  const schemas::Date civil = schemas::Date::from_epoch_days(day);
  const bool before_christ = civil.year <= 0;
  return {day, 0,
          fmt::format("{:04}-{:02}-{:02}{}", before_christ ? 1 - civil.year : civil.year, civil.month, civil.day,
                      before_christ ? " BC" : "")};
}

std::weak_ordering Timestamp::compare(const Timestamp& other) const {
  return std::tie(day, microsecond) <=> std::tie(other.day, other.microsecond);
}

}  // namespace rules
