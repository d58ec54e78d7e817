#pragma once

#include "app/runtime/supervisor/supervisor.h"

/// Commands that are written to the control topic, and so reach a worker on any node.
namespace app {

/// Polls until `done` returns true. Returns false if `timeout` passes first.
base::Result<bool> await(base::Millis timeout, const std::function<base::Result<bool>()>& done);

/// Returns once no process runs the component.
base::Result<> pause_component(Supervisor& supervisor, const Component& component);
/// Returns once the component is under way, unless it cannot start or no process runs it.
base::Result<> resume_component(Supervisor& supervisor, const Component& component);

/// Waits, for a limited time, until the cluster runs the `components` of the control record at `offset`, and has
/// stopped those in `removed`.
bool await_applied(Supervisor& supervisor, int64_t offset, const Outline& components,
                   const std::vector<std::string>& removed);

}  // namespace app
