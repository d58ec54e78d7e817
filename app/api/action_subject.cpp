#include "app/api/action_subject.h"

#include "app/runtime/status/component_status.h"
#include "base/text/text.h"
#include "sinks/hook/kind/kind.h"

namespace app {

base::Result<ActionSubject> ActionSubject::find(Supervisor& supervisor, const std::string& name) {
  WT_ASSIGN(const ComponentSpec spec, find_component(supervisor.snapshot(), name));
  const sinks::hook::HookConfig* hook = spec.sink ? sinks::hook::HookConfig::of(*spec.sink) : nullptr;
  if (hook != nullptr) return ActionSubject{spec.component, spec.is_paused, hook->options(), true};
  return ActionSubject{spec.component, spec.is_paused, sinks::hook::options_from_summary(spec.component.summary)};
}

std::vector<sinks::hook::GapStatus> reported_gaps(Supervisor& supervisor, const Component& component) {
  for (const auto& [node, report] : task_reports(component.id(), supervisor.snapshot(), supervisor.options().node)) {
    const auto* hook = report.status.details_as<sinks::hook::HookStatus>();
    if (hook != nullptr && !hook->gaps.empty()) return hook->gaps;
  }
  return {};
}

base::Json why_waiting(Supervisor& supervisor, const ActionSubject& subject, const std::set<std::string>& sources) {
  std::vector<std::string> paused;
  const Supervisor::Snapshot snapshot = supervisor.snapshot();
  for (const ComponentSpec& spec : *snapshot.specs) {
    if (spec.is_paused && spec.component.is_source() && sources.contains(spec.component.spec.name))
      paused.push_back("source " + spec.component.spec.name);
  }
  if (subject.is_paused) paused.push_back(fmt::format("{} {}", subject.component.kind(), subject.name()));
  if (paused.size() == 1) return fmt::format("{} is paused, so this waits until it is resumed", paused.front());
  if (!paused.empty())
    return fmt::format("{} are paused, so this waits until they are resumed", base::join(paused, " and "));
  if (subject.hook_options.stop_on_gap && !reported_gaps(supervisor, subject.component).empty())
    return fmt::format("sink {} has stopped at a gap, so this waits until that is accepted", subject.name());
  return {};
}

}  // namespace app
