#pragma once

#include "sinks/database/sql/dialect.h"

namespace sinks::postgres {

class Dialect : public database::Dialect {
 public:
  [[nodiscard]] schemas::TableName target_name(const schemas::TableName& name) const override { return name; }
  [[nodiscard]] std::string fold(std::string_view name) const override { return std::string(name); }
  [[nodiscard]] std::optional<size_t> max_table_name_bytes() const override { return 63; }
  [[nodiscard]] bool has_source_sql() const override { return true; }
  [[nodiscard]] std::string column_type(const database::Table& table, size_t column) const override {
    return table.columns[column].type;
  }
  [[nodiscard]] std::optional<database::ValueConverter> converter_for(
      const database::Table& table, size_t column, const database::FoundTable::Column& there) const override;
  [[nodiscard]] std::string placeholder(size_t number, const database::ValueConverter* converter) const override;
  [[nodiscard]] std::string rows_of(const database::Table& table) const override;
  [[nodiscard]] std::string insert_into(const database::Table& table) const override;
  [[nodiscard]] std::string equal_rows(database::Statement& statement, const database::Table& table,
                                       schemas::Row row) const override;
  [[nodiscard]] std::string one_row(const database::Table& table, const std::string& condition) const override;
};

std::string copy_in_sql(const database::Table& table);

/// Statements for many rows, which go by COPY into a temporary table of these columns first. No I/O.
class StagingTable {
 public:
  /// `table` must outlive it.
  StagingTable(const database::Table& table, std::vector<size_t> columns);

  [[nodiscard]] std::span<const size_t> columns() const { return columns_; }
  /// Empties the temporary table, creating it if need be, and starts the COPY.
  [[nodiscard]] std::string fill_sql() const;
  /// Empty if the rows have nothing to set.
  [[nodiscard]] std::string update_sql() const;
  [[nodiscard]] std::string insert_missing_sql() const;
  [[nodiscard]] std::string delete_sql() const;

 private:
  [[nodiscard]] std::string same_key() const;

  const database::Table& table_;
  std::vector<size_t> columns_;
  std::string name_;
};

}  // namespace sinks::postgres
