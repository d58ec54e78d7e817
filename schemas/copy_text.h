#pragma once

#include <vector>

#include "schemas/value.h"

/// The text format of PostgreSQL's COPY.
namespace schemas {

/// Appends a row of known cells, and its newline.
void append_copy_line(std::string& text, Row row);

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
