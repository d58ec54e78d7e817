#pragma once

#include "sinks/hook/render/target.h"

namespace sinks::webhook {

/// Sends each event or batch, or a JSON body made from it, with the headers of Standard Webhooks.
base::Result<std::unique_ptr<hook::Target>> make_target(const HookOptions& options);

}  // namespace sinks::webhook
