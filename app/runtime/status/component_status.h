#pragma once

#include "app/runtime/report/cluster_status.h"
#include "app/runtime/supervisor/supervisor.h"

/// Combines the nodes' reports on one source or sink.
namespace app {

/// Each live node's report on the component, including this node's. The key is empty for a process that is not a node.
std::map<std::optional<int32_t>, TaskReport> task_reports(const std::string& id, const Supervisor::Snapshot& snapshot,
                                                          std::optional<int32_t> self);

/// The part of /v1/status that sources and sinks have in common.
ComponentStatus status_of(const ComponentSpec& spec, const Supervisor::Snapshot& snapshot, std::optional<int32_t> self);

/// The source or sink called NAME or PIPELINE.NAME.
base::Result<ComponentSpec> find_component(const Supervisor::Snapshot& snapshot, const std::string& name);

/// The error for a node that has not yet read the cluster's pipelines.
base::Failure pipelines_not_loaded();

}  // namespace app
