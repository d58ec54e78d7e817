#pragma once

/// The stream describes a table's columns by name and type, in the order of their attnums, but without those. This
/// works them out from the shape that the stream had before and from the catalog, which may be several migrations
/// ahead. No I/O.

#include <set>
#include <span>

#include "schemas/table.h"

namespace connectors::postgres {

/// An attnum that a column in the stream may have.
struct ColumnCandidate {
  enum class Presence {
    kCertain,   ///< It was there before, and still is.
    kOptional,  ///< It is dropped at some point, or was not always in the stream.
    kAdded,     ///< It is new and stays, so it is there if any later one is.
  };

  int32_t number = 0;
  Presence presence = Presence::kCertain;
  std::vector<schemas::Column> known_as;  ///< As it was before, and as it is in the catalog, where either is known.
  bool is_unaltered = false;              ///< So it has had no other name.
};

struct ColumnNumbers {
  std::vector<int32_t> numbers;  ///< The choice that needs the fewest names that nobody has seen.
  bool is_certain = false;       ///< No other choice is possible.
  std::set<int32_t> doubtful;    ///< Each possible number of the columns that have several.
};

/// `reached` is the stream's last shape, and `catalog` the table with all the columns that the stream would send now,
/// out of the `numbered` that it has ever had. Up to `settled`, a number that `reached` lacks was dropped before it,
/// unless it is among the `hidden`.
std::vector<ColumnCandidate> column_candidates(const schemas::TableSchema& reached, int32_t settled,
                                               const std::set<int32_t>& hidden, const schemas::TableSchema& catalog,
                                               int32_t numbered);

/// Nothing if no choice fits.
std::optional<ColumnNumbers> number_columns(std::span<const schemas::Column> columns,
                                            std::span<const ColumnCandidate> candidates);

}  // namespace connectors::postgres
