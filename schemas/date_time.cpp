#include "schemas/date_time.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/text/text.h"

namespace schemas {
namespace {

/// The calendar repeats after this long, which brings any year within std::chrono's range.
constexpr int64_t kCycleYears = 400;
constexpr int64_t kCycleDays = 146'097;

std::chrono::year_month_day within_cycle(const Date& date) {
  return std::chrono::year(static_cast<int>(date.year % kCycleYears)) / date.month / date.day;
}

/// For a month of at most 12. Most days are in every month, and need no calendar.
bool is_real_date(const Date& date) {
  constexpr int kShortestMonth = 28;
  return date.month > 0 && date.day > 0 && (date.day <= kShortestMonth || within_cycle(date).ok());
}

/// `lower` has no capitals.
bool equals_in_any_case(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {}, [](char each) { return each >= 'A' && each <= 'Z' ? each | ' ' : each; });
}

/// Takes fields from the front of a text. A missing or oversized field reads as zero and makes finished() false, so
/// that callers check once, at the end.
class TimeScanner {
 public:
  explicit TimeScanner(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] bool finished() const { return valid_ && at_end(); }

  bool take(char letter) {
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char letter) { valid_ = take(letter) && valid_; }

  /// -1 or 1.
  int64_t take_sign() { return !take('+') && take('-') ? -1 : 1; }

  int64_t take_number(size_t least_digits, size_t most_digits, int64_t highest = INT64_MAX) {
    int64_t number = 0;
    size_t digits = 0;
    for (; digits < most_digits && is_digit_at(digits); ++digits) number = number * 10 + (rest_[digits] - '0');
    rest_.remove_prefix(digits);
    if (digits >= least_digits && number <= highest) return number;
    valid_ = false;
    return 0;
  }

  int64_t take_field(int64_t highest) { return take_number(1, 2, highest); }

  /// Up to the next space, which is taken too.
  std::string_view take_word() {
    const std::string_view word = rest_.substr(0, rest_.find(' '));
    rest_.remove_prefix(word.size());
    take(' ');
    return word;
  }

  /// Takes the MM[:SS[.F]] of a clock, in microseconds.
  int64_t take_minutes_and_seconds() {
    constexpr int64_t kLeapSecond = 60;
    int64_t micros = take_field(59) * kMicrosPerMinute;
    if (take(':')) micros += take_field(kLeapSecond) * kMicrosPerSecond;
    return rest_.starts_with('.') ? micros + take_fraction() : micros;
  }

  int64_t take_clock() {
    const int64_t hours = take_field(24);
    expect(':');
    const int64_t micros = hours * kMicrosPerHour + take_minutes_and_seconds();
    valid_ = valid_ && micros <= kMicrosPerDay;
    return micros;
  }

  /// The zone is all that is left.
  std::optional<int64_t> take_zone() {
    if (!at_end()) rest_ = base::trim(rest_);
    if (at_end()) return std::nullopt;
    if (!rest_.starts_with('+') && !rest_.starts_with('-')) {
      if (equals_in_any_case(rest_, "z") || equals_in_any_case(rest_, "utc")) rest_ = {};
      return 0;
    }
    const int64_t sign = take_sign();
    int64_t micros = take_field(15) * kMicrosPerHour;
    if (take(':') || !at_end()) micros += take_field(59) * kMicrosPerMinute;
    if (take(':')) micros += take_field(59) * kMicrosPerSecond;
    return sign * micros;
  }

 private:
  [[nodiscard]] bool is_digit_at(size_t at) const { return at < rest_.size() && rest_[at] >= '0' && rest_[at] <= '9'; }

  /// Takes a point and its digits, in microseconds.
  int64_t take_fraction() {
    constexpr size_t kExactSize = std::string_view(".000001").size();
    int64_t micros = 0;
    size_t size = 1;
    for (int64_t worth = kMicrosPerSecond / 10; is_digit_at(size); worth /= 10) micros += (rest_[size++] - '0') * worth;
    // PostgreSQL rounds further digits by way of a double.
    if (size > kExactSize)
      micros = std::llrint(base::parse_number<double>(rest_.substr(0, size)).value_or(0) * kMicrosPerSecond);
    rest_.remove_prefix(size);
    return micros;
  }

  std::string_view rest_;
  bool valid_ = true;
};

}  // namespace

Date Date::from_epoch_days(int64_t days) {
  const std::chrono::year_month_day near{std::chrono::sys_days(std::chrono::days(days % kCycleDays))};
  return {static_cast<int>(near.year()) + days / kCycleDays * kCycleYears,
          static_cast<int>(static_cast<unsigned>(near.month())), static_cast<int>(static_cast<unsigned>(near.day()))};
}

int64_t Date::epoch_days() const {
  return std::chrono::sys_days(within_cycle(*this)).time_since_epoch().count() + year / kCycleYears * kCycleDays;
}

// The Debezium encoder calls these two for each value. Inlining the scanner keeps its state in registers.
[[gnu::flatten]] std::optional<TimeOfDay> TimeOfDay::parse(std::string_view text) {
  TimeScanner scanner(text);
  const TimeOfDay time{scanner.take_clock(), scanner.take_zone()};
  return scanner.finished() ? std::optional(time) : std::nullopt;
}

[[gnu::flatten]] std::optional<DateTime> DateTime::parse(std::string_view text) {
  constexpr std::string_view kEra = " bc";
  const bool before_christ =
      text.size() > kEra.size() && equals_in_any_case(text.substr(text.size() - kEra.size()), kEra);
  TimeScanner scanner(text.substr(0, text.size() - (before_christ ? kEra.size() : 0)));
  DateTime parsed;
  const int64_t year = scanner.take_number(4, 7);
  parsed.date.year = before_christ ? 1 - year : year;
  scanner.expect('-');
  parsed.date.month = static_cast<int>(scanner.take_field(12));
  scanner.expect('-');
  parsed.date.day = static_cast<int>(scanner.take_field(31));
  if (scanner.take(' ') || scanner.take('T') || scanner.take('t')) parsed.time.micros = scanner.take_clock();
  parsed.time.utc_offset = scanner.take_zone();
  if (!scanner.finished() || year == 0 || !is_real_date(parsed.date)) return std::nullopt;
  return parsed;
}

std::optional<Interval> Interval::parse(std::string_view text) {
  constexpr size_t kMostDigits = 10;
  TimeScanner scanner(text);
  Interval interval;
  do {
    const int64_t sign = scanner.take_sign();
    const int64_t count = sign * scanner.take_number(1, kMostDigits);
    if (scanner.take(':')) {
      const int64_t within_hour = sign * scanner.take_minutes_and_seconds();
      if (__builtin_mul_overflow(count, kMicrosPerHour, &interval.micros) ||
          __builtin_add_overflow(interval.micros, within_hour, &interval.micros)) {
        return std::nullopt;
      }
      break;
    }
    scanner.expect(' ');
    const std::string_view unit = scanner.take_word();
    int64_t* field = unit.starts_with("year")  ? &interval.years
                     : unit.starts_with("mon") ? &interval.months
                     : unit.starts_with("day") ? &interval.days
                                               : nullptr;
    if (field == nullptr) return std::nullopt;
    *field = count;
  } while (!scanner.at_end());
  return scanner.finished() ? std::optional(interval) : std::nullopt;
}

}  // namespace schemas
