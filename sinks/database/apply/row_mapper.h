#pragma once

#include "rules/rule.h"
#include "schemas/evolution.h"
#include "sinks/database/sql/table.h"

namespace sinks::database {

/// Turns the rows of one version of a source's table into rows of a target's table, and tests them against the sink's
/// filter. No I/O.
class RowMapper {
 public:
  enum class Match { kNo, kYes, kUnknown };

  /// `filter` may be null. The tables must outlive it.
  static base::Result<RowMapper> make(const schemas::TableSchema& version, const Table& table,
                                      const rules::Rule* filter);

  [[nodiscard]] bool filters() const { return rule_.has_value(); }
  /// Unknown if the filter needs a value that neither `row` nor the one `before` it has.
  [[nodiscard]] base::Result<Match> test(schemas::Row row, std::optional<schemas::Row> before = {}) const;

  /// A column that the version lacks gets the value that it was added with. Fails, naming the key and the column, at a
  /// value that does not fit.
  base::Result<schemas::Row> map(schemas::Row row, base::Arena& arena) const;
  /// A row that holds only the deletion time, cut to its column's precision. `time` is from time_text().
  base::Result<std::span<schemas::Cell>> deletion_row(std::string_view time, base::Arena& arena) const;
  /// The same, plus the columns that identify the row. Nothing if the target cannot hold their values, and so has no
  /// such row.
  base::Result<std::optional<schemas::Row>> map_removal(schemas::Row row, std::string_view time,
                                                        base::Arena& arena) const;
  /// Like map(), but only for the source's columns, and with the values that do not fit left as they are.
  schemas::Row map_loosely(schemas::Row row, base::Arena& arena) const;

 private:
  RowMapper(const schemas::TableSchema& version, const Table& table);

  [[nodiscard]] std::span<schemas::Cell> blank_row(base::Arena& arena) const;
  base::Result<> convert_into(schemas::Row row, size_t column, std::span<schemas::Cell> into, base::Arena& arena) const;

  const schemas::TableSchema* version_;
  const Table* table_;
  std::optional<rules::BoundRule> rule_;
  schemas::RowMapping mapping_;
  std::vector<size_t> matched_;
  std::vector<schemas::Cell> blank_;  ///< The sink's own columns are set as for a live row.
  bool changes_nothing_ = false;
};

}  // namespace sinks::database
