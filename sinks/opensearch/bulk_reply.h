#pragma once

#include <string_view>
#include <vector>

#include "sinks/opensearch/server_error.h"

namespace sinks::opensearch {

/// The query that has a bulk reply hold only what read_bulk_reply() needs.
inline constexpr std::string_view kBulkReplyFilter = "filter_path=items.*.status,items.*.error";

struct FailedItem {
  size_t place = 0;  ///< Among the request's actions.
  ServerError error;
};

/// The items that have failed, in order. A bulk request has status 200 however many do. Fails unless the reply has an
/// outcome for each of the request's actions.
base::Result<std::vector<FailedItem>> read_bulk_reply(const std::string& body, size_t actions);

}  // namespace sinks::opensearch
