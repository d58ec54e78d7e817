#include "rules/decimal.h"

#include <openssl/bn.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/assert.h"
#include "base/text/text.h"

namespace rules {
namespace {

using Big = std::shared_ptr<BIGNUM>;

/// PostgreSQL's limits on the digits before and after the point.
constexpr int64_t kMaxWholeDigits = 131072;
constexpr int64_t kMaxScale = 16383;
constexpr int64_t kQuotientDigits = 16;
constexpr int64_t kMaxQuotientScale = 1000;
constexpr int64_t kGroupDigits = 4;

BN_CTX* bignum_context() {
  thread_local const std::unique_ptr<BN_CTX, void (*)(BN_CTX*)> context(BN_CTX_new(), BN_CTX_free);
  return context.get();
}

Big big(uint64_t value = 0) {
  Big number(BN_new(), BN_free);
  WT_ASSERT(number && BN_set_word(number.get(), value) == 1);
  return number;
}

Big product(const BIGNUM* left, const BIGNUM* right) {
  Big result = big();
  WT_ASSERT(BN_mul(result.get(), left, right, bignum_context()) == 1);
  return result;
}

Big power_of_ten(int64_t exponent) {
  Big result = big();
  WT_ASSERT(BN_exp(result.get(), big(10).get(), big(exponent).get(), bignum_context()) == 1);
  return result;
}

struct Division {
  Big quotient = big();
  Big remainder = big();
};

Division divide(const BIGNUM* dividend, const BIGNUM* divisor) {
  Division result;
  WT_ASSERT(BN_div(result.quotient.get(), result.remainder.get(), dividend, divisor, bignum_context()) == 1);
  return result;
}

Big divide_and_round(const BIGNUM* dividend, const BIGNUM* divisor) {
  const auto [quotient, remainder] = divide(dividend, divisor);
  if (BN_ucmp(product(remainder.get(), big(2).get()).get(), divisor) >= 0) {
    const bool negative = BN_is_negative(dividend) != BN_is_negative(divisor);
    WT_ASSERT((negative ? BN_sub_word : BN_add_word)(quotient.get(), 1) == 1);
  }
  return quotient;
}

std::string digits_of(const BIGNUM* number) {
  char* spelled = BN_bn2dec(number);
  WT_ASSERT(spelled != nullptr);
  std::string digits = spelled + BN_is_negative(number);
  OPENSSL_free(spelled);
  return digits;
}

/// The first group of four digits, counted from the point, that is not zero.
struct LeadingGroup {
  int64_t place = 0;
  int value = 0;
};

LeadingGroup leading_group(const BIGNUM* units, int64_t scale) {
  if (BN_is_zero(units) != 0) return {};
  std::string digits = digits_of(units);
  const int64_t exponent = std::ssize(digits) - 1 - scale;
  const int64_t within = (exponent % kGroupDigits + kGroupDigits) % kGroupDigits;
  digits.resize(within + 1, '0');
  return {(exponent - within) / kGroupDigits, *base::parse_number<int>(digits)};
}

}  // namespace

std::weak_ordering compare_floats(double left, double right) {
  if (std::isnan(left) || std::isnan(right)) return std::isnan(left) <=> std::isnan(right);
  return (left > right) <=> (left < right);
}

std::optional<Decimal> Decimal::parse(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  std::string digits = base::to_lower(text);
  if (digits == "nan") return from_special(NAN);
  if (digits == "infinity" || digits == "inf") return from_special(negative ? -INFINITY : INFINITY);

  int64_t scale = 0;
  if (const size_t mark = digits.find('e'); mark != std::string::npos) {
    const auto exponent = base::parse_number<int32_t>(text.substr(mark + (digits[mark + 1] == '+' ? 2 : 1)));
    if (!exponent) return std::nullopt;
    scale = -int64_t{*exponent};
    digits.resize(mark);
  }
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    scale += static_cast<int64_t>(digits.size() - point);
  }
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string::npos) return std::nullopt;
  if (scale > kMaxScale || std::ssize(digits) - scale > kMaxWholeDigits) return std::nullopt;
  if (scale < 0) digits.append(-std::exchange(scale, 0), '0');

  Big units = big();
  BIGNUM* filled = units.get();
  WT_ASSERT(BN_dec2bn(&filled, digits.c_str()) > 0);
  BN_set_negative(filled, negative ? 1 : 0);
  return Decimal(std::move(units), scale);
}

Decimal Decimal::from_special(double value) {
  Decimal result(value == 0 ? big() : nullptr, 0);
  result.special_ = value;
  return result;
}

double Decimal::sign_or_special() const {
  if (!finite()) return special_;
  if (BN_is_zero(units_.get()) != 0) return 0;
  return BN_is_negative(units_.get()) != 0 ? -1 : 1;
}

bool Decimal::is_division_by_zero(const Decimal& divisor) const {
  return divisor.sign_or_special() == 0 && !std::isnan(sign_or_special());
}

Decimal::Units Decimal::units_at(int64_t scale) const {
  return scale == scale_ ? units_ : product(units_.get(), power_of_ten(scale - scale_).get());
}

Decimal Decimal::plus(const Decimal& other) const {
  if (!finite() || !other.finite()) return from_special(sign_or_special() + other.sign_or_special());
  const int64_t scale = std::max(scale_, other.scale_);
  Big sum = big();
  WT_ASSERT(BN_add(sum.get(), units_at(scale).get(), other.units_at(scale).get()) == 1);
  return {std::move(sum), scale};
}

Decimal Decimal::times(const Decimal& other) const {
  if (!finite() || !other.finite()) return from_special(sign_or_special() * other.sign_or_special());
  Big exact = product(units_.get(), other.units_.get());
  const int64_t scale = scale_ + other.scale_;
  if (scale <= kMaxScale) return {std::move(exact), scale};
  return {divide_and_round(exact.get(), power_of_ten(scale - kMaxScale).get()), kMaxScale};
}

Decimal Decimal::negated() const {
  if (!finite()) return from_special(-special_);
  Big opposite = big();
  WT_ASSERT(BN_sub(opposite.get(), big().get(), units_.get()) == 1);
  return {std::move(opposite), scale_};
}

/// PostgreSQL gives a quotient at least 16 significant digits, by an estimate that it makes in base 10000.
int64_t Decimal::quotient_scale(const Decimal& divisor) const {
  const LeadingGroup above = leading_group(units_.get(), scale_);
  const LeadingGroup below = leading_group(divisor.units_.get(), divisor.scale_);
  const int64_t place = above.place - below.place - (above.value <= below.value ? 1 : 0);
  return std::min(std::max({kQuotientDigits - place * kGroupDigits, scale_, divisor.scale_}), kMaxQuotientScale);
}

std::optional<Decimal> Decimal::divided_by(const Decimal& divisor) const {
  if (is_division_by_zero(divisor)) return std::nullopt;
  if (!finite() || !divisor.finite()) return from_special(sign_or_special() / divisor.sign_or_special());
  const int64_t scale = quotient_scale(divisor);
  const int64_t common = std::max(scale_, divisor.scale_);
  return Decimal(divide_and_round(units_at(common + scale).get(), divisor.units_at(common).get()), scale);
}

std::optional<Decimal> Decimal::whole_quotient(const Decimal& divisor) const {
  if (is_division_by_zero(divisor) || !finite() || !divisor.finite()) return divided_by(divisor);
  const int64_t common = std::max(scale_, divisor.scale_);
  return Decimal(divide(units_at(common).get(), divisor.units_at(common).get()).quotient, 0);
}

std::optional<Decimal> Decimal::remainder(const Decimal& divisor) const {
  if (is_division_by_zero(divisor)) return std::nullopt;
  if (!finite() || std::isnan(divisor.sign_or_special())) return from_special(NAN);
  if (!divisor.finite()) return *this;
  const int64_t common = std::max(scale_, divisor.scale_);
  return Decimal(divide(units_at(common).get(), divisor.units_at(common).get()).remainder, common);
}

Decimal Decimal::rounded() const {
  return finite() ? Decimal(divide_and_round(units_.get(), power_of_ten(scale_).get()), 0) : *this;
}

bool Decimal::overflows() const {
  // A decimal digit takes more than three bits, so the bit count usually decides without computing the power of ten.
  return finite() && BN_num_bits(units_.get()) > 3 * kMaxWholeDigits &&
         BN_ucmp(units_.get(), power_of_ten(kMaxWholeDigits + scale_).get()) >= 0;
}

std::string Decimal::text() const {
  if (std::isnan(sign_or_special())) return "NaN";
  std::string digits = finite() ? digits_of(units_.get()) : "Infinity";
  if (scale_ > 0) {
    digits.insert(0, std::max<int64_t>(scale_ + 1 - std::ssize(digits), 0), '0');
    digits.insert(digits.size() - scale_, 1, '.');
  }
  return sign_or_special() < 0 ? "-" + digits : digits;
}

std::weak_ordering Decimal::compare(const Decimal& other) const {
  if (!finite() || !other.finite()) return compare_floats(sign_or_special(), other.sign_or_special());
  const int64_t scale = std::max(scale_, other.scale_);
  return BN_cmp(units_at(scale).get(), other.units_at(scale).get()) <=> 0;
}

}  // namespace rules
