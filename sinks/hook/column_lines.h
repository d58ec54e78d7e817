#pragma once

#include <string>
#include <vector>

#include "rules/change.h"

namespace sinks::hook {

struct ColumnLineLimits {
  size_t columns = 0;  ///< A last line of dots stands for any more.
  size_t value_bytes = 0;
};

/// A change for people to read: a line for each known column, as in "stock: 16 → 9". A truncate has none.
std::vector<std::string> column_lines(const schemas::TableSchema& table, const rules::Change& change,
                                      ColumnLineLimits limits);

}  // namespace sinks::hook
