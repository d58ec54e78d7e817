#pragma once

#include "schemas/value.h"

/// The table that most tests of rules and hooks use.
namespace shop {

/// id (the key), name and stock.
inline schemas::TableSchema products(std::string table = "products") {
  using schemas::ValueKind;
  return {
      .name = {"public", table},
      .version = 1,
      .topic = "shop.public." + table,
      .partitions = 3,
      .columns = {{"id", "integer", ValueKind::kInteger}, {"name", "text"}, {"stock", "integer", ValueKind::kInteger}},
      .key = {0},
      .has_old_rows = true};
}

inline constexpr const char* kNull = "<null>";
inline constexpr const char* kUnknown = "<unknown>";

/// A row, in PostgreSQL's text. Empty for no row.
using Values = std::vector<std::string>;

/// The cells borrow from `values`.
inline std::vector<schemas::Cell> cells(const Values& values) {
  std::vector<schemas::Cell> row;
  for (const std::string& value : values) {
    row.push_back(value == kNull      ? schemas::Cell::null()
                  : value == kUnknown ? schemas::Cell()
                                      : schemas::Cell::of(value));
  }
  return row;
}

inline std::optional<schemas::Row> row_of(const std::vector<schemas::Cell>& row) {
  return row.empty() ? std::nullopt : std::optional<schemas::Row>(row);
}

}  // namespace shop
