#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rules {

/// A date, a timestamp or one of their infinities, on one scale where a time without a zone counts as UTC.
struct Moment {
  /// How much of a text counts.
  enum class Reading { kDate, kClock, kClockAndZone };

  int64_t day = 0;  ///< Since 1970.
  int64_t microsecond = 0;
  std::string text;  ///< How a template prints it.

  /// Takes ISO 8601, and the form that PostgreSQL prints.
  static std::optional<Moment> parse(std::string_view text, Reading reading);

  /// The start of its day.
  [[nodiscard]] Moment date() const;
  [[nodiscard]] std::weak_ordering compare(const Moment& other) const;
};

}  // namespace rules
