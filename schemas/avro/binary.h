#pragma once

#include <optional>

#include "base/bytes.h"

/// Avro's binary encoding of single values, and the framing that Confluent's serializers put around a whole one.
namespace schemas::avro {

/// A zero byte, and the schema's id.
inline constexpr size_t kFrameBytes = 5;

inline void append_frame(std::string& out, int32_t schema_id) {
  out += '\0';
  base::append_be(out, schema_id);
}

/// Nothing unless the key or value starts with a frame, which no JSON does.
inline std::optional<int32_t> framed_id(std::string_view bytes) {
  if (bytes.size() < kFrameBytes || bytes.front() != '\0') return std::nullopt;
  return base::load_be<int32_t>(bytes.data() + 1);
}

/// Also an int, a length, a count, and the number of a union's branch.
inline void append_long(std::string& out, int64_t value) {
  uint64_t bits = static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63);
  for (; bits >= 0x80; bits >>= 7) out += static_cast<char>(bits | 0x80);
  out += static_cast<char>(bits);
}

/// Also a string.
inline void append_bytes(std::string& out, std::string_view bytes) {
  append_long(out, std::ssize(bytes));
  out += bytes;
}

inline void append_real(std::string& out, float value) {
  base::append_be(out, std::byteswap(std::bit_cast<uint32_t>(value)));
}

inline void append_real(std::string& out, double value) {
  base::append_be(out, std::byteswap(std::bit_cast<uint64_t>(value)));
}

/// Reads untrusted bytes. As with its base class, a fault gives zero or nothing, and makes ok() false for good.
class BinaryReader : public base::ByteReader {
 public:
  using ByteReader::ByteReader;

  int64_t read_long() {
    uint64_t bits = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = read<uint8_t>();
      if (shift == 63 && byte > 1) break;
      bits |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return static_cast<int64_t>(bits >> 1 ^ (0 - (bits & 1)));
    }
    invalidate();
    return 0;
  }

  /// The number of one of `count` branches or symbols.
  size_t read_index(size_t count) {
    const auto index = static_cast<size_t>(read_long());
    if (index < count) return index;
    invalidate();
    return 0;
  }

  /// How many items the next block of an array or a map has. Zero at the end.
  uint64_t read_block_count() {
    const int64_t count = read_long();
    if (count >= 0) return count;
    // The block's size in bytes, for readers that skip it.
    read_long();
    return 0 - static_cast<uint64_t>(count);
  }

  std::string_view read_bytes() { return take(static_cast<size_t>(read_long())); }
  float read_float() { return std::bit_cast<float>(std::byteswap(read<uint32_t>())); }
  double read_double() { return std::bit_cast<double>(std::byteswap(read<uint64_t>())); }
};

}  // namespace schemas::avro
