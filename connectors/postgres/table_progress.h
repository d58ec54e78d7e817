#pragma once

#include <optional>
#include <set>

#include "connectors/postgres/fingerprint.h"

namespace connectors::postgres {

/// A key's columns as PostgreSQL's text.
using KeyValues = std::vector<std::string>;

/// How far a table's copy has come.
struct CopyProgress {
  bool announce = false;  ///< Readers must first be told to drop the table's rows.
  bool scan = true;       ///< There are rows left after `cursor`.
  KeyValues cursor;       ///< The last key that was read. Empty at the start.
  /// Keys that rows moved to while the stream left some of their values out. A reader may not have had those rows
  /// under their old keys, so they are read again.
  std::set<KeyValues> wanted;
  uint64_t rows = 0;

  bool operator==(const CopyProgress&) const = default;
};

/// What the source remembers of a table. It travels in the commit marks.
struct TableProgress {
  /// The catalog's state that the log is true to, once any copy has finished. Nothing until the table is surveyed.
  std::optional<Fingerprint> fingerprint;
  std::optional<CopyProgress> copy;
  bool copied_before = false;  ///< So a further copy is a repeat, which hooks skip.
  bool skipped_copy = false;   ///< The rows that existed at the first start were left out on purpose.

  /// Starts the repair, on top of what an unfinished one still owes.
  void require(Repair repair);
  /// Adds a key to the copy's `wanted`, and says what it takes if those have become too many.
  Repair want(KeyValues key);
  /// Whether a reader of the topic may lack rows that changes refer to.
  [[nodiscard]] bool incomplete() const { return copy.has_value() || skipped_copy || !fingerprint; }

  [[nodiscard]] base::Json to_json() const;
  static TableProgress from_json(const base::Json& json);
  bool operator==(const TableProgress&) const = default;
};

}  // namespace connectors::postgres
