#pragma once

#include "base/postgres.h"
#include "schemas/value.h"

/// The statements that change a target's rows. Values are always parameters or COPY data. No I/O.
namespace sinks::postgres {

using Columns = std::span<const size_t>;

/// Statements for one row.
base::pg::Statement upsert_row(const schemas::TableSchema& table, schemas::Row row);
/// Sets the known cells of `row` on the row that has the key of `old_row`.
base::pg::Statement update_row(const schemas::TableSchema& table, schemas::Row old_row, schemas::Row row);
/// Deletes any other row that has the key which a row is moving to.
base::pg::Statement make_room(const schemas::TableSchema& table, schemas::Row old_row, schemas::Row row);
/// In a keyless table, deletes one of the equal rows.
base::pg::Statement delete_row(const schemas::TableSchema& table, schemas::Row old_row);

/// DELETE and not TRUNCATE, which would show an empty table to readers with older snapshots.
std::string delete_all_sql(const schemas::TableSchema& table);

std::string copy_in_sql(const schemas::TableSchema& table);

/// Statements for many rows, which go by COPY into a temporary table of these columns first.
class Stage {
 public:
  /// `table` must outlive it.
  Stage(const schemas::TableSchema& table, std::vector<size_t> columns);

  [[nodiscard]] Columns columns() const { return columns_; }
  /// Empties the temporary table, creating it if need be, and starts the COPY.
  [[nodiscard]] std::string fill_sql() const;
  [[nodiscard]] std::string update_sql() const;
  [[nodiscard]] std::string insert_missing_sql() const;
  [[nodiscard]] std::string delete_sql() const;

 private:
  [[nodiscard]] std::string same_key() const;

  const schemas::TableSchema& table_;
  std::vector<size_t> columns_;
  std::string name_;
};

}  // namespace sinks::postgres
