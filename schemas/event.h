#pragma once

#include "schemas/position.h"
#include "schemas/value.h"

namespace schemas {

enum class Op : char { kRead = 'r', kInsert = 'c', kUpdate = 'u', kDelete = 'd', kTruncate = 't' };

/// Identifies one run of a source, and rises with each start. It is the offset of that run's claim in the marks topic.
using Epoch = base::Id<struct EpochTag, int64_t>;

/// Headers of every record in a table's topic.
inline constexpr const char* kPositionHeader = "waltide-position";
inline constexpr const char* kMetaHeader = "waltide-meta";
/// A key change is a delete that names the new key, and then an insert that carries the old key and the old row.
inline constexpr const char* kNewKeyHeader = "waltide-new-key";
inline constexpr const char* kOldKeyHeader = "waltide-old-key";
inline constexpr const char* kOldRowHeader = "waltide-old-row";
/// On both halves, if only the record's key has changed and not the row's primary key. It has no value.
inline constexpr const char* kSameRowHeader = "waltide-same-row";
/// On a record that comes after other topics' or partitions' records: by topic, the offset in each partition that those
/// are below. It is on the first such record of each partition, and may come again.
inline constexpr const char* kAfterHeader = "waltide-after";
/// In a format that is not exact, holds the event's id and the values that its rows leave out or round.
inline constexpr const char* kSupplementHeader = "waltide-supplement";
/// On a change whose value is in Avro: its `source.ts_ms`, for readers that measure lag and have no schema.
inline constexpr const char* kCommitTimeHeader = "waltide-commit-ms";

/// A routed topic holds an outbox's events, logical messages or transaction boundaries, and can have other writers too.
/// Each record that a source writes there names the source's log, and the transaction.
inline constexpr const char* kLogHeader = "waltide-log";
inline constexpr const char* kXidHeader = "waltide-xid";
/// An outbox event has its own id in the first. Any other routed record has the second.
inline constexpr const char* kOutboxIdHeader = "id";
inline constexpr const char* kIdHeader = "waltide-id";

/// The metadata in a record's headers, which Waltide's own readers use without parsing the value.
struct Stamp {
  Position position;
  Epoch epoch;
  int32_t schema_version = 0;
  Op op = Op::kInsert;
  bool copying = false;     ///< The table's copy is unfinished, so a reader may not have this row yet.
  bool resync = false;      ///< Part of a copy that repeats what the topic already had. Hooks skip it.
  bool key_change = false;  ///< One half of a key change.
  bool tombstone = false;   ///< No event, but the record without a value that follows a delete in some formats.
  /// It lacks its old row, because it was made before the table's first copy began. Alerts start with that copy.
  bool early = false;

  /// The value of kMetaHeader.
  void append_meta(std::string& text) const;
  static base::Result<Stamp> parse(std::string_view position, std::string_view meta);

  /// A truncate goes to every partition. Whoever reads them all acts on just the first.
  [[nodiscard]] bool repeats_truncate() const { return op == Op::kTruncate && position.sub > 0; }

  bool operator==(const Stamp&) const = default;
};

/// What the WAL says of a change, beyond what an Event has.
struct WalDetail {
  Lsn lsn;  ///< Of the change itself.
  Lsn previous_commit_end;
  int64_t commit_us = 0;
  std::string origin;  ///< The replication origin of its transaction. Empty if it has none.
  Lsn origin_lsn;
  bool full_identity = false;
  /// The rows before the row store has completed them.
  std::vector<Cell> before;
  std::vector<Cell> after;
};

struct Event {
  Stamp stamp;
  std::optional<Row> before;
  std::optional<Row> after;
  uint32_t xid = 0;  ///< Zero for what a copy writes.
  int64_t commit_ms = 0;
  const WalDetail* wal = nullptr;  ///< Null for what a copy writes.
};

/// What a reader gets back from a record's value.
struct DecodedEvent {
  std::string_view id;
  std::optional<Row> before;
  std::optional<Row> after;
};

}  // namespace schemas
