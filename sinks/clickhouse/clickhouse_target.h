#pragma once

#include "sinks/clickhouse/client.h"
#include "sinks/keyed/config.h"

namespace sinks::clickhouse {

base::Result<std::unique_ptr<keyed::Target>> open_target(const ServerUrl& url,
                                                         const keyed::TargetConfig::Access& access);

}  // namespace sinks::clickhouse
