#pragma once

#include "app/runtime/supervisor/supervisor.h"

/// Orders that go through the control topic, and so reach a worker wherever it runs.
namespace app {

/// Polls until `done`. False if it still is not after `patience`.
base::Result<bool> await(base::Millis patience, const std::function<base::Result<bool>()>& done);

/// Returns once no process runs the part.
base::Result<> pause_part(Supervisor& supervisor, const Component& part);
/// Returns once the part is under way, unless it cannot start or no process runs it.
base::Result<> resume_part(Supervisor& supervisor, const Component& part);

/// Waits a while until the cluster runs the `parts` of the note at `offset`, and no longer those that are `removed`.
bool await_applied(Supervisor& supervisor, int64_t offset, const Outline& parts,
                   const std::vector<std::string>& removed);

}  // namespace app
