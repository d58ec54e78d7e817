#pragma once

#include <stop_token>

#include "sinks/hook/catalog.h"

namespace sinks::hook {

/// Does the work of sinks::establish_start() for a caller that has a catalog already.
base::Result<> commit_start(const base::kafka::Cluster& cluster, const base::kafka::Admin& admin,
                            const Catalog& catalog, const SinkSpec& spec, bool start_earliest,
                            const std::stop_token& stop);

}  // namespace sinks::hook
