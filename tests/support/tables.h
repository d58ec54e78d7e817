#pragma once

#include <vector>

#include "schemas/value.h"

namespace support {

/// public.t with the integer columns id, a and b, keyed by id unless it is keyless.
inline schemas::TableSchema small_table(bool keyless = false) {
  schemas::TableSchema table{.name = {"public", "t"}, .version = 1, .topic = "shop.public.t", .partitions = 1};
  for (const char* name : {"id", "a", "b"}) table.columns.push_back({name, "integer", schemas::ValueKind::kInteger});
  if (!keyless) table.key = {0};
  return table;
}

/// A row with one character for each cell: a digit, - for NULL, or ? for a value that is not known. It borrows `text`.
inline std::vector<schemas::Cell> small_row(std::string_view text) {
  std::vector<schemas::Cell> cells;
  for (const char& letter : text) {
    cells.push_back(letter == '?'   ? schemas::Cell()
                    : letter == '-' ? schemas::Cell::null()
                                    : schemas::Cell::of({&letter, 1}));
  }
  return cells;
}

/// Such rows, separated by spaces.
inline std::string small_text(const std::vector<schemas::Row>& rows) {
  std::string text;
  for (const schemas::Row row : rows) {
    if (!text.empty()) text += ' ';
    for (const schemas::Cell& cell : row) text += !cell.known() ? "?" : cell.is_null() ? "-" : cell.text;
  }
  return text;
}

}  // namespace support
