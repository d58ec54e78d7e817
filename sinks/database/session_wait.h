#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "base/result.h"

namespace sinks::database {

/// What keeps a sink's session in the target from finishing its statement.
struct SessionWait {
  base::Error reason;
  bool is_lock = false;  ///< Otherwise the server is at work on the statement.
};

/// Asks the target about one session, over a connection of its own. Nothing if the session runs no statement. It may be
/// called on any thread, also after the session has ended.
using InspectSession = std::function<base::Result<std::optional<SessionWait>>(const std::stop_token&)>;

}  // namespace sinks::database
