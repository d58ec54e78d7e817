#include "schemas/avro/numbers.h"

#include <fmt/core.h>
#include <openssl/bn.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <memory>

#include "base/assert.h"
#include "base/text/text.h"

namespace schemas::avro {
namespace {

/// A positive number: its digits with a point after the first, times ten to the power of `exponent`.
struct Scientific {
  std::string digits;
  int exponent = 0;

  /// From the form 1.5e+10.
  static Scientific parse(std::string_view text) {
    const size_t e = text.find('e');
    Scientific number{std::string(text.substr(0, e)), base::parse_number<int>(text.substr(e + 2)).value_or(0)};
    std::erase(number.digits, '.');
    if (text[e + 1] == '-') number.exponent = -number.exponent;
    return number;
  }
};

/// Whether the number lies exactly between two floats that have that many bits, and so has one bit more.
bool is_halfway(const Scientific& number, int bits) {
  int fives = number.exponent + 1 - static_cast<int>(number.digits.size());
  auto odd = base::parse_number<uint64_t>(number.digits).value_or(0);
  if (fives < 0 || odd == 0) return false;
  for (odd >>= std::countr_zero(odd); fives > 0 && odd >> (bits + 1) == 0; --fives) odd *= 5;
  return fives == 0 && odd >> bits == 1;
}

/// The fewest digits that read back as `value`. PostgreSQL takes none that would need a tie broken to do so.
template <typename Real>
Scientific shortest_digits(Real value) {
  std::array<char, 40> buffer{};
  const auto print = [&](auto... precision) {
    char* const end = buffer.data() + buffer.size();
    return std::string_view(buffer.data(),
                            std::to_chars(buffer.data(), end, value, std::chars_format::scientific, precision...).ptr);
  };
  constexpr int kBits = std::numeric_limits<Real>::digits;
  Scientific number = Scientific::parse(print());
  for (bool is_usable = !is_halfway(number, kBits); !is_usable;) {
    const std::string_view longer = print(static_cast<int>(number.digits.size()));
    number = Scientific::parse(longer);
    is_usable = base::parse_number<Real>(longer) == value && !is_halfway(number, kBits);
  }
  return number;
}

template <typename Real>
std::string postgres_text(Real value) {
  if (std::isnan(value)) return "NaN";
  std::string text = std::signbit(value) ? "-" : "";
  if (std::isinf(value)) return text + "Infinity";
  auto [digits, exponent] = shortest_digits(std::abs(value));
  const bool is_plain = exponent >= -4 && exponent < std::numeric_limits<Real>::digits10;
  if (is_plain && exponent < 0) digits.insert(0, -exponent, '0');
  const size_t whole = is_plain && exponent > 0 ? exponent + 1 : 1;
  digits.size() > whole ? void(digits.insert(whole, 1, '.')) : digits.resize(whole, '0');
  return text + digits + (is_plain ? "" : fmt::format("e{:+03}", exponent));
}

}  // namespace

std::string float_text(float value) { return postgres_text(value); }

std::string float_text(double value) { return postgres_text(value); }

std::string unscaled_text(std::string_view bytes) {
  const bool is_negative = !bytes.empty() && (bytes.front() & 0x80) != 0;
  // A negative number's magnitude is its inverted bits, plus one.
  std::string magnitude(bytes);
  if (is_negative) std::ranges::transform(bytes, magnitude.begin(), [](char byte) { return static_cast<char>(~byte); });
  const std::unique_ptr<BIGNUM, void (*)(BIGNUM*)> number(
      BN_bin2bn(reinterpret_cast<const unsigned char*>(magnitude.data()), static_cast<int>(magnitude.size()), nullptr),
      BN_free);
  WT_ASSERT(number && BN_add_word(number.get(), is_negative ? 1 : 0) == 1);
  const std::unique_ptr<char, void (*)(char*)> digits(BN_bn2dec(number.get()), [](char* text) { OPENSSL_free(text); });
  WT_ASSERT(digits != nullptr);
  return fmt::format("{}{}", is_negative ? "-" : "", digits.get());
}

}  // namespace schemas::avro
