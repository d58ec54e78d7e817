#pragma once

#include <vector>

#include "schemas/value.h"

/// The text format of PostgreSQL's COPY.
namespace schemas {

/// Appends a known cell, and the tab that follows it.
void append_copy_cell(std::string& out, const Cell& cell);

/// Ends a line of `cells` cells.
void end_copy_line(std::string& out, size_t cells);

class CopyLineParser {
 public:
  /// Splits a line that COPY TO wrote, with its newline. The row lasts as long as `line`, and until the next call.
  base::Result<Row> parse(std::string_view line, size_t columns);

 private:
  std::string_view unescape(std::string_view field);

  std::vector<Cell> cells_;
  std::string unescaped_;
};

}  // namespace schemas
