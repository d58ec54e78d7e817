#pragma once

#include "app/runtime/supervisor/supervisor.h"

/// Orders that go through the control topic, and so reach a worker wherever it runs.
namespace app {

/// Polls until `done`. False if it still is not after `timeout`.
base::Result<bool> await(base::Millis timeout, const std::function<base::Result<bool>()>& done);

/// Returns once no process runs the component.
base::Result<> pause_component(Supervisor& supervisor, const Component& component);
/// Returns once the component is under way, unless it cannot start or no process runs it.
base::Result<> resume_component(Supervisor& supervisor, const Component& component);

/// Waits a while until the cluster runs the `components` of the record at `offset`, and no longer those that are
/// `removed`.
bool await_applied(Supervisor& supervisor, int64_t offset, const Outline& components,
                   const std::vector<std::string>& removed);

}  // namespace app
