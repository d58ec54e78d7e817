#pragma once

#include "app/runtime/supervisor/supervisor.h"

namespace app {

/// POST /v1/apply: checks a pipeline with this node's variables, and stores it in the cluster, or removes one.
base::Result<base::Json> apply_pipeline(Supervisor& supervisor, const base::Json& request);

}  // namespace app
