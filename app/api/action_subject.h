#pragma once

#include <set>

#include "app/runtime/supervisor/supervisor.h"
#include "sinks/hook/options.h"
#include "sinks/hook/status.h"

namespace app {

/// The source or sink that a request names, as this process knew it when the request came.
struct ActionSubject {
  Component component;
  bool is_paused = false;
  sinks::HookOptions hook_options;  ///< If it is a hook.
  bool has_settings = false;        ///< Otherwise `hook_options` has only what the outline tells.

  static base::Result<ActionSubject> find(Supervisor& supervisor, const std::string& name);

  [[nodiscard]] const std::string& name() const { return component.spec.name; }
};

/// A hook's open gaps, as its workers see them.
std::vector<sinks::hook::GapStatus> reported_gaps(Supervisor& supervisor, const Component& component);

/// The `waiting` of an answer: why the request will have no effect until an operator does something more, or null.
/// `sources` are those that must run as well as the subject.
base::Json why_waiting(Supervisor& supervisor, const ActionSubject& subject, const std::set<std::string>& sources = {});

}  // namespace app
