#include "schemas/position.h"

#include <array>
#include <charconv>

namespace schemas {
namespace {

constexpr std::array<size_t, 4> kFieldDigits = {4, 16, 12, 4};

std::optional<uint64_t> parse_hex(std::string_view text) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, 16);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::string lsn_text(Lsn lsn) { return fmt::format("{:X}/{:X}", lsn.value >> 32, lsn.value & 0xFFFFFFFF); }

std::optional<Lsn> parse_lsn(std::string_view text) {
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const auto high = parse_hex(text.substr(0, slash));
  const auto low = parse_hex(text.substr(slash + 1));
  return high && low ? std::optional(Lsn(*high << 32 | *low)) : std::nullopt;
}

void append_fixed_hex(std::string& out, uint64_t value, size_t digits) {
  char text[16];
  for (size_t at = digits; at-- > 0; value >>= 4) text[at] = "0123456789ABCDEF"[value & 0xF];
  out.append(text, digits);
}

void Position::append_to(std::string& out) const {
  const std::array<uint64_t, 4> fields = {generation, lsn.value, ordinal, sub};
  for (size_t i = 0; i < fields.size(); ++i) {
    if (i > 0) out += '-';
    append_fixed_hex(out, fields[i], kFieldDigits[i]);
  }
}

std::string Position::text() const {
  std::string out;
  append_to(out);
  return out;
}

std::optional<Position> Position::parse(std::string_view text) {
  std::array<uint64_t, 4> fields{};
  size_t at = 0;
  for (size_t i = 0; i < fields.size(); at += kFieldDigits[i++] + 1) {
    if (at + kFieldDigits[i] > text.size()) return std::nullopt;
    const auto field = parse_hex(text.substr(at, kFieldDigits[i]));
    if (!field) return std::nullopt;
    fields[i] = *field;
  }
  if (at != text.size() + 1) return std::nullopt;
  return Position{static_cast<uint32_t>(fields[0]), Lsn(fields[1]), fields[2], static_cast<uint32_t>(fields[3])};
}

}  // namespace schemas
