#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "schemas/table.h"

/// What rules and templates see of a hook's lookups, as lookup.NAME and lookup.NAME.COLUMN.
namespace rules {

struct LookupShape {
  std::string name;
  bool many = false;  ///< It gives an array of rows, and so has no columns to name.
  /// The columns of its rows. Nothing until the database has been asked: any column then binds, and is unknown.
  std::optional<schemas::TableSchema> row;

  bool operator==(const LookupShape&) const = default;
};
using LookupShapes = std::vector<std::shared_ptr<const LookupShape>>;

/// What one lookup has found for one event.
struct LookupResult {
  std::shared_ptr<const LookupShape> shape;
  std::string json;                               ///< An object or null, or for `many` an array of objects.
  std::vector<std::optional<std::string>> cells;  ///< Of its one row. Empty if there is none, and for `many`.
};
/// In the order of the shapes that an expression was bound to.
using LookupResults = std::vector<std::shared_ptr<const LookupResult>>;

}  // namespace rules
