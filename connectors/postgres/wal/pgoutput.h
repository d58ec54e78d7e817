#pragma once

#include <variant>
#include <vector>

#include "schemas/event.h"

/// The messages of PostgreSQL's logical replication protocol, version 1.
namespace connectors::postgres {

using Oid = uint32_t;
using Xid = uint32_t;

/// Milliseconds from 1970 to 2000, where PostgreSQL's clock starts.
inline constexpr int64_t kPostgresEpochMs = 946'684'800'000;

struct Begin {
  schemas::Lsn commit_lsn;
  int64_t commit_ms = 0;
  Xid xid = 0;
  int64_t commit_us = 0;
};

/// Follows the Begin of a transaction that was itself replicated to this server.
struct ReplicationOrigin {
  schemas::Lsn lsn;
  std::string name;
};

struct Commit {
  schemas::Lsn end_lsn;
};

struct RelationColumn {
  std::string name;
  Oid type = 0;
  int32_t modifier = 0;
  bool in_identity = false;

  bool operator==(const RelationColumn&) const = default;
};

struct Relation {
  Oid oid = 0;
  schemas::TableName name;
  bool full_identity = false;
  std::vector<RelationColumn> columns;

  bool operator==(const Relation&) const = default;
};

struct RowChange {
  schemas::Op op = schemas::Op::kInsert;
  Oid relation = 0;
  /// Unless the table's identity is FULL, a null outside the key means only that the value was not sent.
  std::optional<std::span<schemas::Cell>> old_row;
  /// An unknown cell is a large value that did not change.
  std::optional<std::span<schemas::Cell>> new_row;
  /// The cells of those rows that hold a value's binary form and not its text, each with its column.
  std::vector<std::pair<schemas::Cell*, size_t>> binary;
};

struct Truncate {
  std::vector<Oid> relations;
};

/// What pg_logical_emit_message() has written. It borrows from the stream's bytes.
struct LogicalMessage {
  bool is_transactional = false;
  std::string_view prefix;
  std::string_view content;
};

/// A message that says nothing that we need.
struct Ignored {};

using Message = std::variant<Begin, Commit, Relation, RowChange, Truncate, ReplicationOrigin, LogicalMessage, Ignored>;

class PgOutputParser {
 public:
  /// A row's cells point into `bytes`, and last until the next call.
  base::Result<Message> parse(std::string_view bytes);

 private:
  std::vector<schemas::Cell> old_cells_;
  std::vector<schemas::Cell> new_cells_;
};

}  // namespace connectors::postgres
