#pragma once

#include <set>
#include <unordered_set>

#include "stream/client/client.h"
#include "stream/marks.h"

namespace connectors {

/// What a table's topic holds beyond the last commit mark.
struct Tail {
  std::vector<int64_t> ends;
  /// The highest position in each partition, or the lowest possible one if it has nothing beyond the mark.
  std::vector<schemas::Position> highest;
  std::map<int32_t, int32_t> versions;  ///< By partition, the schema version in the stamp of that record.
  int32_t newest_version = 0;           ///< The same for the highest position of all.
  /// The rows that a copy wrote there, under the newest schema version that it used.
  std::unordered_set<std::string> copied_keys;
  int32_t copied_version = 0;
};

/// The tails of `tables`, by topic. In the `routed` ones, only the records of this log count.
base::Result<std::map<std::string, Tail>> read_tails(const stream::Client& client, const stream::MarkState& marks,
                                                     std::span<const schemas::TableSchema* const> tables,
                                                     const std::set<std::string>& routed = {});

}  // namespace connectors
