#pragma once

#include "app/pipeline/revision.h"
#include "app/runtime/scheduler/component_spec.h"
#include "app/runtime/scheduler/pipeline_store.h"
#include "app/runtime/scheduler/worker_registry.h"

/// Builds the specs of the components that a process knows, and computes their assignment to nodes.
namespace app {

/// Sets a source's owner and local folders.
using ConfigureSource = std::function<void(Source&)>;

/// The components of a pipeline that this process was started with. It runs those in `only`, or all if that is empty.
ComponentSpecs specs_of_file(const Revision& revision, const std::vector<std::string>& only);

/// The components of an applied pipeline, with this process's variables.
ComponentSpecs specs_of_applied(const AppliedPipeline& applied, const ConfigureSource& configure);

/// Where the applied ones of `specs` should run, given what the workers report.
Placement compute_placement(const ComponentSpecs& specs, const WorkerRegistry::View& view,
                            const FailureDetector::Liveness& liveness);

}  // namespace app
