#include "sinks/sink.h"

#include <algorithm>

#include "base/text/text.h"

namespace sinks {

std::vector<std::string> SinkSpec::sources() const {
  std::vector<std::string> names;
  for (const Selection& selection : from) {
    if (std::ranges::find(names, selection.source) == names.end()) names.push_back(selection.source);
  }
  return names;
}

bool SinkSpec::follows(std::string_view source, const schemas::TableSchema& table) const {
  return selects(source, table.name, table.ancestors) || selects(source, table.name, table.former_names);
}

bool SinkSpec::selects(std::string_view source, const schemas::TableName& table,
                       std::span<const schemas::TableName> ancestors) const {
  return std::ranges::any_of(from, [&](const Selection& selection) {
    const auto matches = [&](const schemas::TableName& each) {
      return base::matches_glob(selection.tables, each.text());
    };
    return selection.source == source && (matches(table) || std::ranges::any_of(ancestors, matches));
  });
}

}  // namespace sinks
