#include "sinks/clickhouse/decimal.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace sinks::clickhouse {
namespace {

static_assert(std::endian::native == std::endian::little);

/// The least significant comes first.
using Limbs = std::array<uint32_t, 8>;

void push_digit(std::span<uint32_t> limbs, int digit) {
  uint64_t carry = digit;
  for (uint32_t& limb : limbs) {
    carry += uint64_t{limb} * 10;
    limb = static_cast<uint32_t>(carry);
    carry >>= 32;
  }
}

char pop_digit(Limbs& limbs) {
  uint64_t rest = 0;
  for (size_t at = limbs.size(); at-- > 0;) {
    rest = rest << 32 | limbs[at];
    limbs[at] = static_cast<uint32_t>(rest / 10);
    rest %= 10;
  }
  return static_cast<char>('0' + rest);
}

void negate(std::span<uint32_t> limbs) {
  bool carries = true;
  for (uint32_t& limb : limbs) {
    limb = ~limb + (carries ? 1 : 0);
    carries = carries && limb == 0;
  }
}

}  // namespace

bool encode_decimal(std::string_view text, int precision, int scale, std::span<char> out) {
  Limbs all{};
  const std::span<uint32_t> limbs = std::span(all).first(out.size() / sizeof(uint32_t));
  const bool is_negative = text.starts_with('-');
  bool has_digits = false;
  bool has_point = false;
  int64_t significant = 0;
  int decimals = 0;
  for (const char letter : text.substr(is_negative ? 1 : 0)) {
    if (letter >= '0' && letter <= '9') {
      has_digits = true;
      if (has_point && decimals == scale) {
        if (letter != '0') return false;
        continue;
      }
      push_digit(limbs, letter - '0');
      significant += significant > 0 || letter != '0' ? 1 : 0;
      decimals += has_point ? 1 : 0;
    } else if (letter == '.' && !has_point) {
      has_point = true;
    } else if (letter != '$' && letter != ',') {
      return false;
    }
  }
  if (!has_digits || (significant > 0 && significant + scale - decimals > precision)) return false;
  for (; decimals < scale; ++decimals) push_digit(limbs, 0);
  if (is_negative) negate(limbs);
  std::memcpy(out.data(), limbs.data(), out.size());
  return true;
}

std::string decimal_text(std::string_view bytes, int scale) {
  const bool is_negative = (bytes.back() & 0x80) != 0;
  Limbs limbs;
  limbs.fill(is_negative ? UINT32_MAX : 0);
  std::memcpy(limbs.data(), bytes.data(), bytes.size());
  if (is_negative) negate(limbs);
  std::string text;
  for (int digits = 0; digits <= scale || limbs != Limbs{}; ++digits) {
    if (digits == scale && scale > 0) text += '.';
    text += pop_digit(limbs);
  }
  if (is_negative) text += '-';
  std::ranges::reverse(text);
  return text;
}

}  // namespace sinks::clickhouse
