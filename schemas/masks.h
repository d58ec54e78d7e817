#pragma once

#include <map>
#include <string>

#include "base/text/json.h"

namespace schemas {

/// For each column that a source masks or excludes, a text that stands for its rule and does not give away its key.
using Masks = std::map<std::string, std::string>;

/// The masks that a table's rows are written with. `progress` is TableMark::parsed_progress().
Masks masks_in(const base::Json& progress);

}  // namespace schemas
