#pragma once

#include "sinks/hook/target.h"

namespace sinks::slack {

/// Posts a message for each event to an incoming webhook, at most one a second. Row values cannot mention or link.
base::Result<std::unique_ptr<hook::Target>> make_target(const SlackTarget& settings);

}  // namespace sinks::slack
