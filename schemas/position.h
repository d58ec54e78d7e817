#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/ids.h"

namespace schemas {

/// A place in PostgreSQL's WAL.
using Lsn = base::Id<struct LsnTag, uint64_t>;

/// PostgreSQL's spelling, as in 0/16B3748.
std::string lsn_text(Lsn lsn);
std::optional<Lsn> parse_lsn(std::string_view text);

/// An event's place in the order of its source.
///
/// A change has its transaction's commit LSN, and is the `ordinal`-th row or truncate message in it, so a replay gives
/// it the same position. What a copy writes stands between two transactions: its LSN is odd, as no commit's is, and
/// its ordinal counts everything that the source has copied.
struct Position {
  uint32_t generation = 0;  ///< Rises when LSNs stop being comparable with earlier ones.
  Lsn lsn;
  uint64_t ordinal = 0;
  uint32_t sub = 0;  ///< Tells apart the events that one message becomes.

  [[nodiscard]] bool from_copy() const { return lsn.value % 2 == 1; }

  /// Hexadecimal fields of fixed width, which sort as positions do.
  void append_to(std::string& out) const;
  [[nodiscard]] std::string text() const;
  static std::optional<Position> parse(std::string_view text);

  auto operator<=>(const Position&) const = default;
};

/// Fills `digits`, in upper case, with as many of the low hexadecimal digits of `value`.
inline void write_fixed_hex(std::span<char> digits, uint64_t value) {
  for (size_t at = digits.size(); at-- > 0; value >>= 4) digits[at] = "0123456789ABCDEF"[value & 0xF];
}

}  // namespace schemas
