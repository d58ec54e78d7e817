#include "schemas/formats/debezium/times.h"

#include <algorithm>
#include <charconv>
#include <chrono>

#include "base/text/text.h"

namespace schemas::debezium {
namespace {

using Kind = Type::Kind;
__extension__ using Wide = __int128;

constexpr int64_t kSecond = 1'000'000;
constexpr int64_t kMinute = 60 * kSecond;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kDay = 24 * kHour;
constexpr size_t kFractionDigits = 6;

bool take(std::string_view& text, char letter) {
  if (!text.starts_with(letter)) return false;
  text.remove_prefix(1);
  return true;
}

int64_t take_number(std::string_view& text) {
  int64_t number = 0;
  text = {std::from_chars(text.begin(), text.end(), number).ptr, text.end()};
  return number;
}

/// Takes HH[:MM[:SS[.FFFFFF]]] with any sign, in microseconds.
Wide take_clock(std::string_view& text) {
  const bool negative = !take(text, '+') && take(text, '-');
  Wide micros = Wide{take_number(text)} * kHour;
  if (take(text, ':')) micros += take_number(text) * kMinute;
  if (take(text, ':')) micros += take_number(text) * kSecond;
  if (take(text, '.')) {
    for (int64_t worth = kSecond / 10; !text.empty() && text.front() >= '0' && text.front() <= '9'; worth /= 10) {
      micros += (text.front() - '0') * worth;
      text.remove_prefix(1);
    }
  }
  return negative ? -micros : micros;
}

struct Moment {
  int64_t year = 1970;  ///< 1 BC is zero.
  int64_t month = 1;
  int64_t day = 1;
  int64_t clock = 0;

  static Moment parse(std::string_view text) {
    const bool before_christ = text.ends_with(" BC");
    Moment moment{.year = take_number(text)};
    if (before_christ) moment.year = 1 - moment.year;
    if (take(text, '-')) moment.month = take_number(text);
    if (take(text, '-')) moment.day = take_number(text);
    if (take(text, ' ')) moment.clock = static_cast<int64_t>(take_clock(text));
    return moment;
  }

  /// Since 1970. The standard calendar ends long before PostgreSQL's, but repeats every 400 years.
  [[nodiscard]] int64_t days() const {
    constexpr int64_t kDaysIn400Years = 146097;
    const std::chrono::sys_days near =
        std::chrono::year(static_cast<int>(year % 400)) / static_cast<int>(month) / static_cast<int>(day);
    return near.time_since_epoch().count() + year / 400 * kDaysIn400Years;
  }

  [[nodiscard]] std::string date_text() const {
    return fmt::format("{}{:04}-{:02}-{:02}", year < 0 ? "-" : year > 9999 ? "+" : "", std::abs(year), month, day);
  }
};

/// With its point, unless it is empty. Zeros at its end go, as far as `least_digits` allows.
std::string fraction_text(int64_t micros, size_t least_digits) {
  std::string text = fmt::format(".{:06}", micros);
  while (text.size() > least_digits + 1 && text.back() == '0') text.pop_back();
  return text.size() == 1 ? "" : text;
}

std::string clock_text(int64_t clock, size_t least_digits) {
  return fmt::format("{:02}:{:02}:{:02}{}", clock / kHour, clock / kMinute % 60, clock / kSecond % 60,
                     fraction_text(clock % kSecond, least_digits));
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

bool append_moment(std::string& out, const Type& type, TimeUnit unit, std::string_view text) {
  if (text.ends_with("infinity")) {
    out += infinity_json(type.kind, unit, !text.starts_with('-'));
    return true;
  }
  const Moment moment = Moment::parse(text);
  if (unit == TimeUnit::kDays) {
    base::append_number(out, moment.days());
  } else if (unit != TimeUnit::kIsoText) {
    return append_count(out, Wide{moment.days()} * kDay + moment.clock, unit);
  } else if (type.kind == Kind::kDate) {
    out += fmt::format(R"("{}Z")", moment.date_text());
  } else {
    const size_t digits = type.kind == Kind::kTimestampTz ? type.size.value_or(kFractionDigits) : 0;
    out += fmt::format(R"("{}T{}Z")", moment.date_text(), clock_text(moment.clock, digits));
  }
  return true;
}

bool append_time(std::string& out, TimeUnit unit, std::string_view text) {
  const auto clock = static_cast<int64_t>(take_clock(text));
  if (unit != TimeUnit::kIsoText) return append_count(out, clock, unit);
  const auto zone = static_cast<int64_t>(take_clock(text));
  out += fmt::format(R"("{}Z")", clock_text((clock - zone + kDay) % kDay, 0));
  return true;
}

bool append_interval(std::string& out, Format::Intervals mode, std::string_view text) {
  if (text.ends_with("infinity")) return false;
  int64_t years = 0;
  int64_t months = 0;
  int64_t days = 0;
  int64_t clock = 0;
  const std::vector<std::string_view> words = base::split(text, ' ');
  for (size_t at = 0; at < words.size(); at += 2) {
    std::string_view word = words[at];
    if (at + 1 == words.size()) {
      clock = static_cast<int64_t>(take_clock(word));
      break;
    }
    take(word, '+');
    (words[at + 1].starts_with('y') ? years : words[at + 1].starts_with('m') ? months : days) = take_number(word);
  }
  const int64_t hours = clock / kHour;
  const int64_t minutes = clock / kMinute % 60;
  const int64_t micros = clock % kMinute;
  if (mode == Format::Intervals::kString) {
    out += fmt::format(R"("P{}Y{}M{}DT{}H{}M{}{}{}S")", years, months, days, hours, minutes, micros < 0 ? "-" : "",
                       std::abs(micros) / kSecond, fraction_text(std::abs(micros) % kSecond, 0));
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
  return is_time ? append_time(out, unit, text) : append_moment(out, type, unit, text);
}

std::string connect_time_text(const Type& type, std::string_view text) {
  constexpr size_t kMilliDigits = 3;
  const Moment moment =
      type.kind == Kind::kTime ? Moment{.clock = static_cast<int64_t>(take_clock(text))} : Moment::parse(text);
  const std::string clock = clock_text(moment.clock % kDay / 1000 * 1000, kMilliDigits) + "Z";
  return type.kind == Kind::kTime   ? clock
         : type.kind == Kind::kDate ? moment.date_text()
                                    : moment.date_text() + "T" + clock;
}

}  // namespace schemas::debezium
