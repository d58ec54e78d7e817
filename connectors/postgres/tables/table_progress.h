#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>

#include "connectors/postgres/catalog/fingerprint.h"
#include "schemas/position.h"

namespace connectors::postgres {

/// A key's columns as PostgreSQL's text.
using KeyValues = std::vector<std::string>;

/// Keys that a copy has yet to read. An empty bound is no bound.
struct KeyRange {
  KeyValues after;
  KeyValues through;

  bool operator==(const KeyRange&) const = default;
};

/// How far a table's copy has come.
struct CopyProgress {
  bool announce = false;  ///< Readers must first be told to drop the table's rows.
  bool silent = false;    ///< The rows go only into the row store.
  std::vector<KeyRange> ranges;
  /// Keys that rows moved to while the stream left some of their values out. A reader may not have had those rows
  /// under their old keys, so they are read again.
  std::set<KeyValues> wanted;
  uint64_t rows = 0;
  /// Where the stream was when the first rows were asked for. Every row is written after this.
  std::optional<schemas::Position> began;

  bool operator==(const CopyProgress&) const = default;
};

/// Which of the row store's values for a table are valid.
struct RowStoreState {
  std::string store;          ///< The id of the row store that has its rows. Empty if none does.
  bool backfill_due = false;  ///< The store lacks rows, and gets them after the copy that is under way.
  schemas::Position floor;    ///< Stored values from before this position are stale.
  std::map<std::string, schemas::Position> column_floors;
  bool purge = false;  ///< Stale values must also be erased from the files, since a rule now hides some.

  bool operator==(const RowStoreState&) const = default;
};

/// A table has a new file, with none of the rows that it had. The cause is either a TRUNCATE, which is in the stream,
/// or a period as an unlogged table, which is not. Which it was is known once the stream reaches `known_at`.
struct Rewrite {
  schemas::Lsn known_at;
  uint32_t xmin_horizon = 0;  ///< It was made by this transaction or a later one.
  uint32_t writer = 0;        ///< The transaction that had last altered the table.
  bool wrote_rows = false;    ///< `writer` wrote rows of it too.
  bool truncated = false;     ///< The stream has had a TRUNCATE by `writer`.
  int64_t since_ms = 0;

  bool operator==(const Rewrite&) const = default;
};

/// What the source remembers of a table. It travels in the commit marks.
struct TableProgress {
  /// The catalog's state that the log matches, once any copy has finished. Nothing until the table is scanned.
  std::optional<Fingerprint> fingerprint;
  std::optional<CopyProgress> copy;
  RowStoreState row_store;
  std::vector<Rewrite> rewrites;
  uint32_t truncated_by = 0;  ///< The transaction of the last TRUNCATE in the stream.
  /// The names of columns that it has lost. Readers and the row store may still hold values under them.
  std::set<std::string> dropped;
  bool copied_before = false;  ///< So a further copy is a repeat, which hooks skip.
  bool skipped_copy = false;   ///< The rows that existed at the first start were left out on purpose.
  int64_t requests_seen = 0;   ///< Requests for a copy below this offset of the control topic have been met.
  int64_t out_since_ms = 0;    ///< When it was last seen in the publication, if it is out.

  /// Starts the repair, in addition to what remains of an unfinished one.
  void require(Repair repair);
  /// Schedules a copy of all rows into the row store, unless a copy that has not begun will do that. With false,
  /// cancels it.
  void set_rows_in_store(bool wanted);
  /// Moves on to a new state of the catalog, once the repair that it needs has been required.
  void take_fingerprint(const Fingerprint& found);
  /// Adds a key to the copy's `wanted`. False if those have become so many that the copy has started over instead.
  bool want(KeyValues key);
  /// Ends the copy, and starts the row store's backfill if one is due.
  void finish_copy();

  [[nodiscard]] bool copies_into_log() const { return copy && !copy->silent; }
  /// Whether a reader of the topic may lack rows that changes refer to.
  [[nodiscard]] bool incomplete() const { return copies_into_log() || skipped_copy || !fingerprint; }

  /// With a `secret`, the keys in it are encrypted. If they cannot be decrypted, the copy starts over.
  [[nodiscard]] base::Json to_json(std::string_view secret = {}) const;
  static TableProgress from_json(const base::Json& json, std::span<const std::string> secrets = {});
  bool operator==(const TableProgress&) const = default;
};

}  // namespace connectors::postgres
