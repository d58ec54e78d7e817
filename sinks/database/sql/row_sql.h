#pragma once

#include "schemas/partition_bounds.h"
#include "sinks/database/sql/dialect.h"

namespace sinks::database {

/// The statements on one table's rows, in any dialect. Values are always parameters. No I/O.
///
/// In a table that several sources share, writing a whole row takes over a row with the same key that has no owner yet.
/// All other statements affect only this source's rows.
class RowSql {
 public:
  /// Both must outlive it.
  RowSql(const Dialect& dialect, const Table& table)
      : dialect_(dialect), table_(table), rows_(dialect.rows_of(table)) {}

  [[nodiscard]] Statement insert(schemas::Row row) const;
  /// Nothing if that takes two statements: update(), and then insert_if_absent().
  [[nodiscard]] std::optional<Statement> upsert(schemas::Row row) const;
  [[nodiscard]] Statement insert_if_absent(schemas::Row row) const;
  /// Sets the known cells of `row` on the row that has the key of `old_row`.
  [[nodiscard]] Statement update(schemas::Row old_row, schemas::Row row) const;
  /// Deletes any other row that has the key which a row is moving to.
  [[nodiscard]] Statement make_room(schemas::Row old_row, schemas::Row row) const;

  /// These delete rows or, with soft deletes, set the deletion time from `row`. In a keyless table, remove() affects
  /// one of the equal rows.
  [[nodiscard]] Statement remove(schemas::Row row) const;
  /// DELETE and not TRUNCATE, which would show an empty table to readers with older snapshots.
  [[nodiscard]] Statement remove_all(schemas::Row row) const;
  /// Removes the rows of a partition. Nothing if the target would not compare their values as the source does.
  [[nodiscard]] std::optional<Statement> remove_within(const schemas::PartitionBounds& bounds, schemas::Row row) const;
  /// Sets a column of this source's rows, or of those that have the value `was` there. The values are converted
  /// already.
  [[nodiscard]] Statement set_all(size_t index, schemas::Cell value, std::optional<schemas::Cell> was = {}) const;
  /// Removes the rows whose keys are not in `seen_keys`.
  [[nodiscard]] Statement sweep(const Table& seen_keys, schemas::Row row) const;
  /// Deletes the row that has the values of `row` in `unique`, if its key is another and is not in `seen_keys`.
  [[nodiscard]] Statement evict(const Table& seen_keys, std::span<const size_t> unique, schemas::Row row) const;
  /// Deletes this source's rows, even with soft deletes.
  [[nodiscard]] Statement discard_all() const;

  /// Gives a row if the table has one that meets `condition`.
  [[nodiscard]] Statement any(const std::string& condition) const;
  [[nodiscard]] Statement find(schemas::Row row) const;
  /// The source's columns of this source's rows, or of those with the keys of `rows`.
  [[nodiscard]] std::string select_all() const;
  [[nodiscard]] Statement select(std::span<const schemas::Row> rows) const;
  /// Selects the identifying columns of up to `count` of this source's rows.
  [[nodiscard]] Statement sample(size_t count) const;

  /// Conditions: the row is this source's; it is not marked as deleted; both.
  [[nodiscard]] std::string own() const;
  [[nodiscard]] std::string live() const;
  [[nodiscard]] std::string current() const { return own() + " and " + live(); }
  /// It is this source's, or nobody's.
  [[nodiscard]] std::string claimable() const;

 private:
  [[nodiscard]] std::string column(size_t index) const { return dialect_.quote(table_.columns[index].name); }
  std::string pairs(Statement& statement, std::span<const size_t> columns, schemas::Row row,
                    std::string_view separator) const;
  std::string has_key(Statement& statement, schemas::Row row) const {
    return pairs(statement, table_.key, row, " and ");
  }
  std::string values(Statement& statement, schemas::Row row) const;
  /// Up to and including WHERE.
  std::string removal(Statement& statement, schemas::Row row) const;
  [[nodiscard]] std::string absent_from(const Table& seen_keys) const;

  const Dialect& dialect_;
  const Table& table_;
  std::string rows_;
};

}  // namespace sinks::database
