#include "sinks/sink.h"

#include <algorithm>

#include "base/text.h"

namespace sinks {

std::vector<std::string> SinkSpec::sources() const {
  std::vector<std::string> names;
  for (const Selection& selection : from) {
    if (std::ranges::find(names, selection.source) == names.end()) names.push_back(selection.source);
  }
  return names;
}

bool SinkSpec::selects(std::string_view source, const schemas::TableName& table) const {
  return std::ranges::any_of(from, [&](const Selection& selection) {
    return selection.source == source && base::matches_glob(selection.tables, table.text());
  });
}

}  // namespace sinks
