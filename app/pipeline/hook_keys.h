#pragma once

#include "base/config/setting.h"
#include "sinks/hook/options.h"

namespace app {

/// Reads the keys of a sink that has `webhook` or `slack`.
base::Result<sinks::HookOptions> read_hook(const base::Setting& sink);

/// The plain topic that an entry of `from` names, if it names one.
base::Result<std::optional<std::string>> read_plain_topic(const base::Setting& entry);

}  // namespace app
