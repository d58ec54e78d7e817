#pragma once

#include "rules/value.h"
#include "schemas/table.h"

namespace rules {

struct ColumnType {
  Type type = Type::kOther;
  std::vector<std::string> labels;  ///< An enum's, in order.
};

/// The type that a column has in an expression. A domain counts as its base type.
ColumnType column_type(const schemas::TableSchema& table, const schemas::Column& column);

}  // namespace rules
