#pragma once

#include "app/runtime/report/cluster_status.h"

namespace app {

/// What is wrong with the brokers and controllers. `cluster` is the body of /v1/cluster.
std::vector<Problem> cluster_problems(const base::Json& cluster);

/// Sets the health of each source and sink, and of the whole. This is the one place that judges it. It does no I/O.
void judge_health(ClusterStatus& status, std::vector<Problem> of_cluster);

}  // namespace app
