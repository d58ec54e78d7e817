#pragma once

#include <bit>
#include <cstdint>
#include <string>

#include "base/bytes.h"

/// Seven bits to a byte, lowest first. Signed numbers are zigzag-coded.
namespace broker {

inline uint64_t read_unsigned_varint(base::ByteReader& in) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = in.read<uint8_t>();
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  in.invalidate();
  return 0;
}

inline int64_t read_varint(base::ByteReader& in) {
  const uint64_t zigzag = read_unsigned_varint(in);
  return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
}

inline void append_unsigned_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

inline uint64_t zigzag_of(int64_t value) {
  return static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63);
}

inline void append_varint(std::string& out, int64_t value) { append_unsigned_varint(out, zigzag_of(value)); }

/// How many bytes append_varint() takes.
inline size_t varint_size(int64_t value) { return (std::bit_width(zigzag_of(value) | 1) + 6) / 7; }

}  // namespace broker
