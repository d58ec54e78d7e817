#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace base {

/// How many bytes `text` has before its first backslash, `quote`, or byte below `lowest`, which is at most 128. These
/// are what JSON and COPY may have to escape. It looks at eight bytes at a time.
inline size_t plain_prefix(std::string_view text, unsigned char lowest, char quote) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const auto any_below = [](uint64_t word, uint64_t limit) { return (word - kOnes * limit) & ~word & (kOnes << 7); };
  size_t plain = 0;
  for (uint64_t word = 0; plain + sizeof word <= text.size(); plain += sizeof word) {
    std::memcpy(&word, text.data() + plain, sizeof word);
    if constexpr (std::endian::native == std::endian::big) word = std::byteswap(word);
    // A borrow can flag a byte wrongly, but only above one that is flagged rightly.
    const uint64_t flags =
        any_below(word, lowest) | any_below(word ^ (kOnes * quote), 1) | any_below(word ^ (kOnes * '\\'), 1);
    if (flags != 0) return plain + std::countr_zero(flags) / 8;
  }
  while (plain < text.size() && static_cast<unsigned char>(text[plain]) >= lowest && text[plain] != quote &&
         text[plain] != '\\')
    ++plain;
  return plain;
}

}  // namespace base
