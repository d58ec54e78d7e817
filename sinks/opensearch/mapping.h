#pragma once

#include <string>
#include <vector>

#include "base/text/json.h"
#include "schemas/table.h"

namespace sinks::opensearch {

/// The field of each column. It has the column's name, unless the server would take that for a path or for one of its
/// own fields.
std::vector<std::string> field_names(const schemas::TableSchema& shape);

/// The mapping of a column's field, for when the user has none.
base::Json generated_field(const schemas::TableSchema& shape, const schemas::Column& column);

/// The generated fields of the columns that `properties`, of an index's mapping, does not have.
base::Json missing_fields(const schemas::TableSchema& shape, const base::Json& properties);

/// The fields among `properties` that nothing would fill: no column, and no other field's `copy_to`.
std::vector<std::string> unused_fields(const schemas::TableSchema& shape, const base::Json& properties);

/// The type of each field among `properties`.
base::Json field_types(const base::Json& properties);

}  // namespace sinks::opensearch
