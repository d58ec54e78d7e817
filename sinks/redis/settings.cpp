#include "sinks/redis/settings.h"

#include <algorithm>

namespace sinks::redis {

using base::Json;

Settings Settings::of(const keyed::Layout& layout) {
  const Json& json = layout.settings;
  Settings settings{static_cast<Mode>(std::ranges::find(kModeNames, json["mode"].text()) - kModeNames.begin()),
                    {json["fixed"].texts()},
                    base::Millis(json["expiry_ms"].integer()),
                    json["max_length"].integer()};
  for (const Json& column : json["columns"].items()) settings.pattern.columns.push_back(column.unsigned_integer());
  return settings;
}

keyed::Layout Settings::layout(const schemas::TableSchema& shape) const {
  std::vector<size_t> identity = shape.key;
  for (const size_t column : pattern.columns) {
    if (std::ranges::count(identity, column) == 0) identity.push_back(column);
  }
  return {pattern.glob(),
          Json::object({{"mode", kModeNames[static_cast<size_t>(mode)]},
                        {"fixed", Json::array_of(pattern.fixed)},
                        {"columns", Json::array_of(pattern.columns)},
                        {"expiry_ms", expiry.count()},
                        {"max_length", max_length}}),
          std::move(identity)};
}

bool Settings::names_whole_key(const schemas::TableSchema& shape) const {
  return std::ranges::all_of(shape.key, [&](size_t column) { return std::ranges::count(pattern.columns, column) > 0; });
}

}  // namespace sinks::redis
