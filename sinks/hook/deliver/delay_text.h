#pragma once

#include "sinks/hook/deliver/request_meter.h"
#include "sinks/hook/policy.h"

namespace sinks::hook {

/// Tells an operator where a hook's time goes, and what would help. `has_rate_limit` says whether the policy's spacing
/// is from the hook's settings. Nothing for Bottleneck::kNone.
std::optional<base::Error> explain(Bottleneck bottleneck, const std::optional<RequestTimes>& times,
                                   const Policy& policy, bool has_rate_limit);

}  // namespace sinks::hook
