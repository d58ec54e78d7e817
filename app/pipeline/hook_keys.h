#pragma once

#include "app/pipeline/document.h"
#include "sinks/hook/options.h"

namespace app {

/// Reads the keys of a sink that has `webhook` or `slack`.
base::Result<sinks::HookOptions> read_hook(const Setting& sink);

}  // namespace app
