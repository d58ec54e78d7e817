#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "sinks/hook/state/catalog.h"

namespace sinks::hook {

struct RecentQuery {
  size_t most = 0;
  std::optional<int64_t> since_ms;
  std::function<bool(const stream::Message&)> is_wanted;
};

struct RecentRecords {
  std::vector<stream::Message> records;  ///< Merged by time, oldest first. Each partition's keep their order.
  bool has_older = false;                ///< Some since `since_ms` may have been left out.
};

/// The newest records of these topics, as many as the query asks for and as fit in 64 MB. It joins no group.
base::Result<RecentRecords> read_recent(const stream::Client& client, const SelectedTopics& topics,
                                        const RecentQuery& query);

}  // namespace sinks::hook
