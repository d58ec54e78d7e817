#pragma once

#include <functional>

#include "schemas/registry/call.h"
#include "schemas/registry/state.h"

namespace schemas::registry {

/// Whether the caller may see a subject.
using IsVisible = std::function<bool(const std::string& subject)>;

/// Answers a call that is no write. Lists leave out the subjects that are not visible, and a schema needs one that is.
/// The call's own subject is not checked.
Refusable<base::Json> answer(const State& state, const Call& call, const IsVisible& is_visible);

}  // namespace schemas::registry
