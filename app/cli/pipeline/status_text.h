#pragma once

#include "app/runtime/report/cluster_status.h"

namespace app {

/// What `waltide status` prints: a table of all sources and sinks, and their problems below it. With `has_terminal` a
/// copy gets a progress bar.
std::string status_overview(const ClusterStatus& status, bool has_terminal);

/// What `waltide status NAME` prints: how one source or sink is doing, and where its time goes.
std::string status_detail(const SourceEntry& source, bool has_terminal);
std::string status_detail(const SinkEntry& sink);

}  // namespace app
