#pragma once

#include "app/runtime/report/cluster_status.h"
#include "app/runtime/supervisor/supervisor.h"

/// Puts together what the nodes say of one source or sink.
namespace app {

/// What each node that still reports says of the component, this one included. The key is nothing for a process that is
/// no node.
std::map<std::optional<int32_t>, TaskReport> task_reports(const std::string& id, const Supervisor::Snapshot& snapshot,
                                                          std::optional<int32_t> self);

/// What a source and a sink alike have in /v1/status.
ComponentStatus status_of(const ComponentSpec& spec, const Supervisor::Snapshot& snapshot, std::optional<int32_t> self);

/// The source or sink called NAME or PIPELINE.NAME.
base::Result<ComponentSpec> find_component(const Supervisor::Snapshot& snapshot, const std::string& name);

/// Why a node cannot tell which pipelines the cluster has.
base::Failure pipelines_not_loaded();

}  // namespace app
