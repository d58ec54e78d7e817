#pragma once

#include "schemas/position.h"
#include "schemas/value.h"

namespace schemas {

namespace debezium {
struct WalDetail;
}  // namespace debezium

enum class Op : char { kRead = 'r', kInsert = 'c', kUpdate = 'u', kDelete = 'd', kTruncate = 't' };

/// Counts a source's starts. It is the offset of that start's claim in the marks topic.
using Epoch = base::Id<struct EpochTag, int64_t>;

/// Headers of every record in a table's topic.
inline constexpr const char* kPositionHeader = "waltide-position";
inline constexpr const char* kMetaHeader = "waltide-meta";
/// A key change is a delete that names the new key, and then an insert that carries the old key and the old row.
inline constexpr const char* kNewKeyHeader = "waltide-new-key";
inline constexpr const char* kOldKeyHeader = "waltide-old-key";
inline constexpr const char* kOldRowHeader = "waltide-old-row";

/// What Waltide's own readers need to know of a record without parsing its value.
struct Stamp {
  Position position;
  Epoch epoch;
  int32_t schema_version = 0;
  Op op = Op::kInsert;
  bool copying = false;     ///< The table's copy is unfinished, so a reader may not have this row yet.
  bool resync = false;      ///< Part of a copy that repeats what the topic already had. Hooks skip it.
  bool key_change = false;  ///< One half of a key change.
  bool tombstone = false;   ///< No event, but the record without a value that follows a delete in Debezium's format.

  /// The value of kMetaHeader.
  void append_meta(std::string& out) const;
  static base::Result<Stamp> parse(std::string_view position, std::string_view meta);

  /// A truncate goes to every partition. Whoever reads them all acts on just the first.
  [[nodiscard]] bool repeats_truncate() const { return op == Op::kTruncate && position.sub > 0; }

  bool operator==(const Stamp&) const = default;
};

struct Event {
  Stamp stamp;
  std::optional<Row> before;
  std::optional<Row> after;
  uint32_t xid = 0;  ///< Zero for what a copy writes.
  int64_t commit_ms = 0;
  const debezium::WalDetail* wal = nullptr;  ///< For Debezium's format. Null for what a copy writes.
};

/// Writes the keys and values of one version of one table, without allocating once its buffers have grown.
class EventEncoder {
 public:
  /// `schema` must outlive the encoder.
  EventEncoder(const TableSchema& schema, std::string_view source, std::string_view database);

  void append_key(std::string& out, Row row);
  /// A JSON object of the known cells.
  void append_row(std::string& out, Row row);
  void append_event(std::string& out, const Event& event, int64_t now_ms);
  /// The start of an event, up to the quote that ends its id.
  void append_id(std::string& out, const Event& event) const;

  [[nodiscard]] const TableSchema& schema() const { return schema_; }
  [[nodiscard]] std::span<const size_t> identity() const { return identity_; }

 private:
  void append_member(std::string& out, size_t column, const Cell& cell);
  void append_unchanged(std::string& out, Row row) const;

  const TableSchema& schema_;
  std::vector<size_t> identity_;
  std::vector<std::string> labels_;  ///< "name": for each column.
  std::string id_start_;
  std::string source_start_;
  std::string scratch_;
};

}  // namespace schemas
