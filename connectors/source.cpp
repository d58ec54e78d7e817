#include "connectors/source.h"

#include <algorithm>

#include "base/text.h"

namespace connectors {

bool SourceSpec::selects(const schemas::TableName& table) const {
  const auto matches = [name = table.text()](const std::string& pattern) { return base::matches_glob(pattern, name); };
  // A database sink keeps its bookkeeping in this schema.
  return table.schema != "waltide" && std::ranges::any_of(tables, matches) &&
         std::ranges::none_of(exclude_tables, matches);
}

}  // namespace connectors
