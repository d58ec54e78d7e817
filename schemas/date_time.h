#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

/// Reads dates, times and intervals, as PostgreSQL prints them and as users type them. Nothing here allocates.
namespace schemas {

inline constexpr int64_t kMicrosPerSecond = 1'000'000;
inline constexpr int64_t kMicrosPerMinute = 60 * kMicrosPerSecond;
inline constexpr int64_t kMicrosPerHour = 60 * kMicrosPerMinute;
inline constexpr int64_t kMicrosPerDay = 24 * kMicrosPerHour;

/// A day of the Gregorian calendar, over all of PostgreSQL's millions of years.
struct Date {
  int64_t year = 1970;  ///< 1 BC is zero.
  int month = 1;
  int day = 1;

  static Date from_epoch_days(int64_t days);
  /// Since 1970.
  [[nodiscard]] int64_t epoch_days() const;
};

struct TimeOfDay {
  int64_t micros = 0;                 ///< Since midnight, up to and including 24:00.
  std::optional<int64_t> utc_offset;  ///< How many microseconds its zone is ahead of UTC, if it names one.

  /// Reads HH:MM[:SS[.F]] and any zone: Z, UTC, or +HH[:MM[:SS]].
  static std::optional<TimeOfDay> parse(std::string_view text);
};

struct DateTime {
  Date date;
  TimeOfDay time;

  /// Reads YYYY-MM-DD, then any time after a space or a T, any zone, and any " BC". Letters may be in either case.
  /// The infinities are left to the caller.
  static std::optional<DateTime> parse(std::string_view text);
};

struct Interval {
  int64_t years = 0;
  int64_t months = 0;
  int64_t days = 0;
  int64_t micros = 0;

  /// Reads PostgreSQL's default style, as in "1 year 2 mons -3 days +04:05:06.7".
  static std::optional<Interval> parse(std::string_view text);
};

}  // namespace schemas
