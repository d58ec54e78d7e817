#pragma once

#include "base/postgres.h"
#include "sinks/database/target.h"

namespace sinks::postgres {

/// A table that some sink keeps.
struct OwnedTable {
  std::string sink;
  std::string source;
  schemas::TableSchema shape;
  int64_t missing_rows = 0;
};

/// Empty if the target has no books yet.
base::Result<std::map<schemas::TableName, OwnedTable>> read_owned_tables(base::pg::Connection& connection);

/// Fails if the table is kept by anyone but this writer.
base::Result<> check_owner(const OwnedTable& table, const database::Writer& writer);

/// The sink's own tables in the target, in schema waltide: each writer's position, and who keeps which table.
class Books {
 public:
  /// Both must outlive it.
  Books(base::pg::Connection& connection, const database::Writer& writer) : connection_(connection), writer_(writer) {}

  /// Creates the books if need be, ends any other connection that works for this writer, and reads the position.
  base::Result<database::LogPosition> open();

  /// Starts a transaction by moving the position, if it is still where we left it.
  base::Result<> begin(const database::LogPosition& next);

  /// Fails if another writer has the table.
  base::Result<> record_shape(const schemas::TableSchema& shape);
  base::Result<> record_missing_rows(const schemas::TableName& table, int64_t count);

 private:
  base::Result<> create();
  base::Result<base::pg::Rows> read_position();

  base::pg::Connection& connection_;
  const database::Writer& writer_;
  int64_t revision_ = 0;
};

}  // namespace sinks::postgres
