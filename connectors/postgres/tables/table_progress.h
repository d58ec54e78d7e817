#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>

#include "connectors/postgres/catalog/drift.h"
#include "connectors/postgres/tables/row_store_state.h"
#include "schemas/position.h"
#include "stream/backfills.h"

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
  /// What it is for. Each kind also moves the stream to the shape that the catalog has.
  enum class Kind {
    kLog,         ///< All rows go to the table's topic, and into the row store.
    kReshape,     ///< It reads no rows.
    kFill,        ///< All rows go only into the row store.
    kCompare,     ///< Those that differ from the row store go to both.
    kPartitions,  ///< The rows of TableProgress::partitions go to both.
    kBackfill,    ///< The rows of the first of TableProgress::backfills go only to its side topic.
  };

  Kind kind = Kind::kLog;
  bool announce = false;  ///< Readers must first be told to drop the table's rows, or those of removed partitions.
  std::vector<KeyRange> ranges;
  /// Keys that rows moved to while the stream left some of their values out. A reader may not have had those rows
  /// under their old keys, so they are read again.
  std::set<KeyValues> wanted;
  uint64_t rows = 0;
  /// Where the stream was when the first rows were asked for. Every row is written after this.
  std::optional<schemas::Position> began;
  /// Of a comparison. What a copy has put in the row store from here on may not have reached the log.
  std::optional<schemas::Position> unsure_from;

  bool operator==(const CopyProgress&) const = default;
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

/// How an audience's last backfill ended.
struct BackfillOutcome {
  int64_t request = -1;  ///< Its offset.
  std::string error;
  uint64_t rows = 0;  ///< How many it read.

  bool operator==(const BackfillOutcome&) const = default;
};

/// What the source remembers of a table. It travels in the commit marks.
///
/// A table has one copy at a time. A repair goes first, and then come partitions, the row store's fill and backfills.
struct TableProgress {
  /// The catalog's state that the log matches, once any copy has finished. Nothing until the table is scanned.
  std::optional<Fingerprint> fingerprint;
  std::optional<CopyProgress> copy;
  std::optional<CopyProgress> suspended;  ///< A fill or a backfill that has made way for `copy`.
  std::string repair_reason;              ///< Why `copy` copies or compares all rows. Empty for a first copy.
  PartitionChanges partitions;            ///< Those that the log has yet to follow.
  std::vector<stream::BackfillRequest> backfills;
  std::map<std::string, BackfillOutcome> backfilled;  ///< By audience.
  RowStoreState row_store;
  std::vector<Rewrite> rewrites;
  uint32_t truncated_by = 0;  ///< The transaction of the last TRUNCATE in the stream.
  /// How often it has begun to read rows again without a truncate, because their values may have changed with no event.
  int64_t rereads = 0;
  /// Up to this attnum, a column that the stream's shape lacks will not turn up in the stream.
  int32_t settled_number = 0;
  std::vector<int64_t> keys_respelled_at;  ///< Where the topic's partitions ended when its keys last changed form.
  bool copied_before = false;              ///< So a further copy is a repeat, which hooks skip.
  bool skipped_copy = false;               ///< The rows that existed at the first start were left out on purpose.
  bool first_rows_are_inserts = false;     ///< It is a new table, whose first copy has not ended.
  bool is_early = false;                   ///< As in schemas::Stamp: its first copy has no snapshot for old rows yet.
  bool is_outbox = false;                  ///< No row of it is ever read.
  int64_t requests_seen = 0;   ///< Requests for a copy below this offset of the control topic have been met.
  int64_t backfills_seen = 0;  ///< Likewise for backfills, which have been queued.
  int64_t out_since_ms = 0;    ///< When it was last seen in the publication, if it is out.

  /// Starts the repair, in addition to what remains of an unfinished one.
  void require(Repair repair);
  /// Makes it an outbox, and cancels whatever would read its rows.
  void become_outbox();
  /// Starts over on the changes of partitions, which are now `all`.
  void require_partitions(PartitionChanges all);
  /// Queues a backfill, in the place of an equal one.
  void add_backfill(stream::BackfillRequest request);
  /// Makes the backfill that has begun, if any, start over.
  void restart_backfill();
  /// Schedules a copy of all rows into the row store, unless a copy that has not begun will do that. With false,
  /// cancels it.
  void set_rows_in_store(bool wanted);
  /// Adds a key to the copy's `wanted`. False if those have become so many that the copy has started over instead.
  bool want(KeyValues key);
  /// Ends the copy, and starts the next that is due. `error` is for a backfill that cannot be made.
  void finish_copy(std::string error = {});
  /// Makes the suspended copy, if any, start over when its turn comes.
  void drop_suspended();

  [[nodiscard]] bool is_running(CopyProgress::Kind kind) const { return copy && copy->kind == kind; }
  /// Whether readers of the table's topic have yet to get rows from a copy, or lose some.
  [[nodiscard]] bool copies_into_log() const;
  [[nodiscard]] bool is_filling() const;
  /// Why the table is being read, or has yet to be. It follows "because".
  [[nodiscard]] std::string copy_reason() const;
  /// Whether a reader of the topic may lack rows that changes refer to.
  [[nodiscard]] bool incomplete() const { return copies_into_log() || skipped_copy || !fingerprint; }

  /// With a `secret`, the keys in it are encrypted. If they cannot be decrypted, the copy starts over.
  [[nodiscard]] base::Json to_json(std::string_view secret = {}) const;
  static TableProgress from_json(const base::Json& json, std::span<const std::string> secrets = {});
  bool operator==(const TableProgress&) const = default;

 private:
  /// Frees `copy` for more urgent work, unless it is a repair.
  void make_way();
  void start_next();
};

}  // namespace connectors::postgres
