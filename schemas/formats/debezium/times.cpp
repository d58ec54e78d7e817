#include "schemas/formats/debezium/times.h"

#include <cstdlib>
#include <optional>

#include "base/text/text.h"
#include "schemas/date_time.h"

namespace schemas::debezium {
namespace {

using Kind = Type::Kind;
__extension__ using Wide = __int128;

constexpr size_t kFractionDigits = 6;

std::string date_text(const Date& date) {
  const std::string_view sign = date.year < 0 ? "-" : date.year > 9999 ? "+" : "";
  return fmt::format("{}{:04}-{:02}-{:02}", sign, std::abs(date.year), date.month, date.day);
}

/// With its point, unless it is empty. Zeros at its end go, as far as `least_digits` allows.
std::string fraction_text(int64_t micros, size_t least_digits) {
  std::string text = fmt::format(".{:06}", micros);
  while (text.size() > least_digits + 1 && text.back() == '0') text.pop_back();
  return text.size() == 1 ? "" : text;
}

std::string clock_text(int64_t clock, size_t least_digits) {
  return fmt::format("{:02}:{:02}:{:02}{}", clock / kMicrosPerHour, clock / kMicrosPerMinute % 60,
                     clock / kMicrosPerSecond % 60, fraction_text(clock % kMicrosPerSecond, least_digits));
}

bool append_count(std::string& out, Wide micros, TimeUnit unit) {
  const Wide count = unit == TimeUnit::kNanos    ? micros * 1000
                     : unit == TimeUnit::kMicros ? micros
                                                 : (micros - (micros < 0 ? 999 : 0)) / 1000;
  if (count > INT64_MAX || count < INT64_MIN) return false;
  base::append_number(out, static_cast<int64_t>(count));
  return true;
}

/// What Debezium has for an infinity.
std::string_view infinity_json(Kind kind, TimeUnit unit, bool latest) {
  if (kind == Kind::kTimestampTz) return latest ? R"("infinity")" : R"("-infinity")";
  if (unit == TimeUnit::kDays) return latest ? "2146033979" : "-2147472691";
  if (kind == Kind::kDate) return latest ? R"("+5877611-06-21Z")" : R"("-5877611-06-22Z")";
  if (unit == TimeUnit::kIsoText) return latest ? R"("+292278994-08-16T23:00:00Z")" : R"("-292275055-05-16T23:00:00Z")";
  if (unit == TimeUnit::kMillis) return latest ? "9223372036825200000" : "-9223372036832400000";
  return latest ? "9223372036854775807" : "-9223372036854775808";
}

bool append_date_time(std::string& out, const Type& type, TimeUnit unit, std::string_view text) {
  if (text.ends_with("infinity")) {
    out += infinity_json(type.kind, unit, !text.starts_with('-'));
    return true;
  }
  const std::optional<DateTime> parsed = DateTime::parse(text);
  if (!parsed) return false;
  const auto& [date, time] = *parsed;
  if (unit == TimeUnit::kDays) {
    base::append_number(out, date.epoch_days());
  } else if (unit != TimeUnit::kIsoText) {
    return append_count(out, Wide{date.epoch_days()} * kMicrosPerDay + time.micros, unit);
  } else if (type.kind == Kind::kDate) {
    out += fmt::format(R"("{}Z")", date_text(date));
  } else {
    const size_t digits = type.kind == Kind::kTimestampTz ? type.size.value_or(kFractionDigits) : 0;
    out.append("\"").append(date_text(date)).append("T").append(clock_text(time.micros, digits)).append("Z\"");
  }
  return true;
}

bool append_time(std::string& out, TimeUnit unit, std::string_view text) {
  const std::optional<TimeOfDay> time = TimeOfDay::parse(text);
  if (!time) return false;
  if (unit != TimeUnit::kIsoText) return append_count(out, time->micros, unit);
  out += fmt::format(R"("{}Z")",
                     clock_text((time->micros - time->utc_offset.value_or(0) + kMicrosPerDay) % kMicrosPerDay, 0));
  return true;
}

bool append_interval(std::string& out, Format::Intervals mode, std::string_view text) {
  const std::optional<Interval> interval = Interval::parse(text);
  if (!interval) return false;
  const auto [years, months, days, clock] = *interval;
  const int64_t hours = clock / kMicrosPerHour;
  const int64_t minutes = clock / kMicrosPerMinute % 60;
  const int64_t micros = clock % kMicrosPerMinute;
  if (mode == Format::Intervals::kString) {
    out += fmt::format(R"("P{}Y{}M{}DT{}H{}M{}{}{}S")", years, months, days, hours, minutes, micros < 0 ? "-" : "",
                       std::abs(micros) / kMicrosPerSecond, fraction_text(std::abs(micros) % kMicrosPerSecond, 0));
    return true;
  }
  // Debezium's sum is of doubles, so it is rounded in the same steps here.
  const auto real = [](int64_t number) { return static_cast<double>(number); };
  const double all_days = real(years * 12 + months) * (365.25 / 12) + real(days);
  const double total = (((all_days * 24 + real(hours)) * 60 + real(minutes)) * 60 + real(micros) / 1e6) * 1e6;
  base::append_number(out, total >= 0x1p63 ? INT64_MAX : total <= -0x1p63 ? INT64_MIN : static_cast<int64_t>(total));
  return true;
}

}  // namespace

TimeUnit unit_of(const Type& type, Format::Times mode) {
  using Times = Format::Times;
  if (mode == Times::kIsoString || type.kind == Kind::kTimeTz || type.kind == Kind::kTimestampTz) {
    return TimeUnit::kIsoText;
  }
  if (type.kind == Kind::kDate) return TimeUnit::kDays;
  if (mode == Times::kConnect) return TimeUnit::kMillis;
  if (mode == Times::kNanoseconds) return TimeUnit::kNanos;
  const bool adapts =
      mode == Times::kAdaptive || (mode == Times::kAdaptiveTimeMicroseconds && type.kind != Kind::kTime);
  return adapts && type.size.value_or(kFractionDigits) <= 3 ? TimeUnit::kMillis : TimeUnit::kMicros;
}

bool append_temporal(std::string& out, const Type& type, const Format& format, std::string_view text) {
  if (type.kind == Kind::kInterval) return append_interval(out, format.intervals, text);
  const TimeUnit unit = unit_of(type, format.times);
  const bool is_time = type.kind == Kind::kTime || type.kind == Kind::kTimeTz;
  return is_time ? append_time(out, unit, text) : append_date_time(out, type, unit, text);
}

std::string connect_time_text(const Type& type, std::string_view text) {
  constexpr size_t kMilliDigits = 3;
  const auto in_millis = [](const TimeOfDay& time) {
    return clock_text(time.micros % kMicrosPerDay / 1000 * 1000, kMilliDigits) + "Z";
  };
  if (type.kind == Kind::kTime) {
    const std::optional<TimeOfDay> time = TimeOfDay::parse(text);
    return time ? in_millis(*time) : std::string(text);
  }
  const std::optional<DateTime> parsed = DateTime::parse(text);
  if (!parsed) return std::string(text);
  return date_text(parsed->date) + (type.kind == Kind::kDate ? "" : "T" + in_millis(parsed->time));
}

}  // namespace schemas::debezium
