#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct bignum_st;

namespace rules {

/// PostgreSQL's numeric: an exact decimal of any size that remembers its scale, or NaN, or an infinity. NaN equals
/// itself and is above every other value. Immutable, and cheap to copy.
class Decimal {
 public:
  /// Takes digits with an optional sign, point and exponent, or NaN or Infinity.
  static std::optional<Decimal> parse(std::string_view text);

  [[nodiscard]] Decimal plus(const Decimal& other) const;
  [[nodiscard]] Decimal times(const Decimal& other) const;
  [[nodiscard]] Decimal negated() const;
  /// These three give nothing for a division by zero. The first rounds at the scale that PostgreSQL picks, and the
  /// second drops the fraction, as a division of integers does.
  [[nodiscard]] std::optional<Decimal> divided_by(const Decimal& divisor) const;
  [[nodiscard]] std::optional<Decimal> whole_quotient(const Decimal& divisor) const;
  [[nodiscard]] std::optional<Decimal> remainder(const Decimal& divisor) const;
  /// The nearest whole number, with halves going away from zero.
  [[nodiscard]] Decimal rounded() const;

  [[nodiscard]] bool finite() const { return units_ != nullptr; }
  /// Whether it has more digits than PostgreSQL could hold.
  [[nodiscard]] bool overflows() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::weak_ordering compare(const Decimal& other) const;

 private:
  using Units = std::shared_ptr<const bignum_st>;

  Decimal(Units units, int64_t scale) : units_(std::move(units)), scale_(scale) {}
  /// `value` is NaN, an infinity or zero.
  static Decimal from_special(double value);

  /// NaN, an infinity, or the sign of a finite value, which is all that matters next to one that is not finite.
  [[nodiscard]] double sign_or_special() const;
  [[nodiscard]] bool is_division_by_zero(const Decimal& divisor) const;
  [[nodiscard]] Units units_at(int64_t scale) const;
  [[nodiscard]] int64_t quotient_scale(const Decimal& divisor) const;

  Units units_;  ///< The value is units_ / 10^scale_. Null if it is not finite.
  int64_t scale_ = 0;
  double special_ = 0;
};

/// The order of floats in PostgreSQL, where NaN is a value like any other, and the highest.
std::weak_ordering compare_floats(double left, double right);

}  // namespace rules
