#pragma once

#include "sinks/hook/render/target.h"

namespace sinks::slack {

/// Posts to an incoming webhook at most once a second: a message for each event, or a digest if many wait. Row values
/// cannot mention anyone or disguise a link.
base::Result<std::unique_ptr<hook::Target>> make_target(const HookOptions& options);

}  // namespace sinks::slack
