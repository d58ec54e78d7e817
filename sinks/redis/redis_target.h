#pragma once

#include "sinks/keyed/config.h"
#include "sinks/redis/url.h"

namespace sinks::redis {

/// The copies of a place share its keys. The place's names hash, which scripts.h describes, says which copy wrote each
/// key last. Dropping a copy removes the keys that only older copies than the remaining ones have written.
base::Result<std::unique_ptr<keyed::Target>> open_target(const Url& url, const keyed::TargetConfig::Access& access);

}  // namespace sinks::redis
