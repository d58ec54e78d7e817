#pragma once

#include <atomic>

#include "app/cli/pipeline/commands.h"
#include "app/node/host.h"

namespace app {

/// Fails if --only names something that the pipeline lacks.
base::Result<> check_only(const Pipeline& pipeline, const std::vector<std::string>& only);

/// Whether a pipeline that was applied to the cluster has taken the place of the host's own.
bool runs_as_applied(Host& host, const std::string& pipeline);

/// Until `stop`, reads the host's pipeline file again each time `requested` is set. A bad file changes nothing.
void reload_on_request(Host& host, const RunArguments& arguments, std::atomic<bool>& requested,
                       const std::stop_token& stop);

}  // namespace app
