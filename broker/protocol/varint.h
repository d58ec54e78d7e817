#pragma once

#include <bit>
#include <cstdint>
#include <string>

#include "base/bytes.h"

/// Seven bits to a byte, lowest first. Signed numbers are zigzag-coded.
namespace broker {

inline uint64_t read_unsigned_varint(base::ByteReader& in) {
  constexpr size_t kMostBytes = 10;
  const std::string_view bytes = in.rest();
  uint64_t value = 0;
  for (size_t at = 0; at < bytes.size() && at < kMostBytes; ++at) {
    const auto byte = static_cast<uint8_t>(bytes[at]);
    value |= uint64_t{byte & 0x7FU} << (7 * at);
    if (byte >= 0x80) continue;
    in.take(at + 1);
    return value;
  }
  in.invalidate();
  return 0;
}

inline int64_t read_varint(base::ByteReader& in) {
  const uint64_t zigzag = read_unsigned_varint(in);
  return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
}

/// `out` is a string or a base::ByteWriter, here and below.
void append_unsigned_varint(auto& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

inline uint64_t zigzag_of(int64_t value) {
  return static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63);
}

void append_varint(auto& out, int64_t value) { append_unsigned_varint(out, zigzag_of(value)); }

/// How many bytes append_varint() takes.
inline size_t varint_size(int64_t value) { return (std::bit_width(zigzag_of(value) | 1) + 6) / 7; }

}  // namespace broker
