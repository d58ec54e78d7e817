#pragma once

/// Which rows a range or list partition holds, so that a reader can remove them when it is dropped or detached. No I/O.

#include <functional>

#include "base/text/json.h"
#include "schemas/table.h"
#include "schemas/value.h"

namespace schemas {

/// The values of one column that a partition takes.
struct ColumnBounds {
  int32_t number = 0;  ///< The column's attnum.
  ValueKind kind = ValueKind::kText;
  std::vector<std::optional<std::string>> values;  ///< Of a list. Nothing stands for NULL. Empty for a range.
  std::optional<std::string> from;                 ///< A range includes this, and has no start without it.
  std::optional<std::string> to;                   ///< A range ends before this.

  /// Reads PostgreSQL's text for a partition's bound, such as FOR VALUES IN ('eu'). Nothing for a hash or default
  /// partition, and where values can be compared only by the database: in a range of text, for one.
  static std::optional<ColumnBounds> parse(std::string_view text, const TableSchema& table, size_t column);

  /// `text` is a value that is not NULL, as PostgreSQL or an event has it.
  [[nodiscard]] bool contains(std::string_view text) const;
  bool operator==(const ColumnBounds&) const = default;
};

/// A row is within them if it is within each. There is one for each level of partitioning.
using PartitionBounds = std::vector<ColumnBounds>;

/// False only if no row can be within both.
bool may_overlap(const PartitionBounds& one, const PartitionBounds& other);

/// A condition in SQL for the rows within the bounds. `column` gives the SQL for a column, and `value` that for one of
/// its values. Each is given the column's attnum.
std::string bounds_condition(const PartitionBounds& bounds, const std::function<std::string(int32_t)>& column,
                             const std::function<std::string(int32_t, const std::string&)>& value);

base::Json encode_bounds(const PartitionBounds& bounds);
PartitionBounds decode_bounds(const base::Json& json);

}  // namespace schemas
