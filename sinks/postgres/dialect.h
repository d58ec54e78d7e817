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

  [[nodiscard]] bool has_bulk_statements() const override { return true; }
  [[nodiscard]] database::Statement insert_many(const database::Table& table, std::span<const schemas::Row> rows,
                                                bool skips_existing) const override;
  [[nodiscard]] database::Statement update_many(const database::Table& table,
                                                std::span<const schemas::Row> rows) const override;
  [[nodiscard]] std::vector<database::Statement> delete_many(const database::Table& table,
                                                             std::span<const schemas::Row> rows) const override;
};

std::string copy_in_sql(const database::Table& table);

}  // namespace sinks::postgres
