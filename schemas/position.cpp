#include "schemas/position.h"

#include <array>
#include <charconv>

namespace schemas {
namespace {

constexpr std::array<size_t, 4> kFieldDigits = {4, 16, 12, 4};
constexpr size_t kPositionSize = 39;

constexpr uint8_t kNoDigit = 0x10;
constexpr std::array<uint8_t, 256> kDigitValues = [] {
  std::array<uint8_t, 256> values{};
  values.fill(kNoDigit);
  for (uint8_t digit = 0; digit < 16; ++digit)
    values["0123456789ABCDEF"[digit]] = values["0123456789abcdef"[digit]] = digit;
  return values;
}();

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

void Position::append_to(std::string& out) const {
  const std::array<uint64_t, 4> fields = {generation, lsn.value, ordinal, sub};
  std::array<char, kPositionSize> text{};
  text.fill('-');
  for (size_t i = 0, at = 0; i < fields.size(); at += kFieldDigits[i++] + 1)
    write_fixed_hex(std::span(text).subspan(at, kFieldDigits[i]), fields[i]);
  out.append(text.data(), text.size());
}

std::string Position::text() const {
  std::string out;
  append_to(out);
  return out;
}

std::optional<Position> Position::parse(std::string_view text) {
  if (text.size() != kPositionSize) return std::nullopt;
  std::array<uint64_t, 4> fields{};
  uint8_t seen = 0;
  for (size_t i = 0, at = 0; i < fields.size(); at += kFieldDigits[i++] + 1) {
    uint64_t field = 0;
    for (const unsigned char letter : text.substr(at, kFieldDigits[i])) {
      seen |= kDigitValues[letter];
      field = field << 4 | kDigitValues[letter];
    }
    fields[i] = field;
  }
  if ((seen & kNoDigit) != 0) return std::nullopt;
  return Position{static_cast<uint32_t>(fields[0]), Lsn(fields[1]), fields[2], static_cast<uint32_t>(fields[3])};
}

}  // namespace schemas
