#include "schemas/formats/debezium/java_text.h"

#include <openssl/bn.h>

#include <algorithm>
#include <memory>

#include "base/bytes.h"
#include "base/text/encoding.h"
#include "base/text/text.h"
#include "schemas/position.h"

namespace schemas::debezium {
namespace {

void append_unit(std::string& out, uint32_t unit) {
  out += "\\u";
  out += fmt::format("{:04X}", unit);
}

/// The big-endian bytes of the number that `digits` spell, less `minus`.
std::string magnitude(const std::string& digits, unsigned minus) {
  std::string bytes;
  if (const auto small = base::parse_number<uint64_t>(digits)) {
    base::append_be(bytes, *small - minus);
    return bytes.erase(0, bytes.find_first_not_of('\0'));
  }
  BIGNUM* parsed = nullptr;
  BN_dec2bn(&parsed, digits.c_str());
  const std::unique_ptr<BIGNUM, void (*)(BIGNUM*)> number(parsed, BN_free);
  if (!number) return bytes;
  BN_sub_word(number.get(), minus);
  bytes.resize(BN_num_bytes(number.get()));
  BN_bn2bin(number.get(), reinterpret_cast<unsigned char*>(bytes.data()));
  return bytes;
}

}  // namespace

void append_string(std::string& out, std::string_view text) {
  constexpr std::string_view kShort = "\"\\\b\t\n\f\r";
  const auto is_special = [](unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\' || byte >= 0xF0; };
  out += '"';
  while (!text.empty()) {
    const size_t plain = std::ranges::find_if(text, is_special) - text.begin();
    out += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) break;
    const auto byte = static_cast<unsigned char>(text.front());
    const size_t size = byte >= 0xF0 ? std::min<size_t>(4, text.size()) : 1;
    if (size > 1) {
      uint32_t point = byte & 0x07;
      for (const char rest : text.substr(1, size - 1)) point = point << 6 | (rest & 0x3F);
      append_unit(out, 0xD800 | (point - 0x10000) >> 10);
      append_unit(out, 0xDC00 | (point & 0x3FF));
    } else if (const size_t at = kShort.find(text.front()); at != std::string_view::npos) {
      out += '\\';
      out += "\"\\btnfr"[at];
    } else {
      append_unit(out, byte);
    }
    text.remove_prefix(size);
  }
  out += '"';
}

void append_float(std::string& out, std::string_view text) {
  if (text.empty() || text.back() > '9') return append_string(out, text);
  if (text.starts_with('-')) {
    out += '-';
    text.remove_prefix(1);
  }
  const size_t e = std::min(text.find('e'), text.size());
  std::string_view power = text.substr(std::min(e + 1, text.size()));
  if (power.starts_with('+')) power.remove_prefix(1);
  std::string digits(text.substr(0, e));
  const size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  const size_t first = digits.find_first_not_of('0');
  if (first == std::string::npos) return void(out += "0.0");
  digits = digits.substr(first, digits.find_last_not_of('0') + 1 - first);
  const int exponent =
      base::parse_number<int>(power).value_or(0) + static_cast<int>(point) - static_cast<int>(first) - 1;

  const bool scientific = exponent < -3 || exponent >= 7;
  if (!scientific && exponent < 0) digits.insert(0, -exponent, '0');
  const size_t whole = scientific || exponent < 0 ? 1 : exponent + 1;
  if (digits.size() <= whole) digits.resize(whole + 1, '0');
  out += digits.insert(whole, 1, '.');
  if (!scientific) return;
  out += 'E';
  base::append_number(out, exponent);
}

void append_unscaled(std::string& out, std::string_view decimal, int32_t scale) {
  std::string digits(decimal.substr(decimal.starts_with('-') ? 1 : 0));
  const size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  digits.resize(std::max<int64_t>(static_cast<int64_t>(point) + scale, 0), '0');
  // In two's complement, a negative number is its magnitude minus one, with every bit inverted.
  const bool negative = decimal.starts_with('-') && digits.find_first_not_of('0') != std::string::npos;
  std::string bytes = magnitude(digits, negative ? 1 : 0);
  if (bytes.empty() || (bytes.front() & 0x80) != 0) bytes.insert(0, 1, '\0');
  if (negative) std::ranges::transform(bytes, bytes.begin(), [](char byte) { return static_cast<char>(~byte); });
  append_quoted_base64(out, bytes);
}

void append_quoted_base64(std::string& out, std::string_view bytes) {
  out += '"';
  base::append_base64(out, bytes);
  out += '"';
}

}  // namespace schemas::debezium
