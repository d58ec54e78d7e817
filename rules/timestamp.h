#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rules {

/// A date, a timestamp or one of their infinities, on one scale where a time without a zone counts as UTC.
struct Timestamp {
  /// Which parts of a text are kept. The others are checked and then ignored.
  enum class Parts { kDate, kDateAndTime, kDateTimeAndZone };

  int64_t day = 0;  ///< Since 1970.
  int64_t microsecond = 0;
  std::string text;  ///< How a template prints it.

  /// Takes ISO 8601, and the form that PostgreSQL prints.
  static std::optional<Timestamp> parse(std::string_view text, Parts parts);

  /// The start of its day.
  [[nodiscard]] Timestamp date() const;
  [[nodiscard]] std::weak_ordering compare(const Timestamp& other) const;
};

}  // namespace rules
