#include "app/runtime/status/component_status.h"

#include <algorithm>
#include <cmath>

#include "base/text/command_text.h"
#include "base/text/spelling.h"
#include "base/text/text.h"
#include "sinks/hook/status.h"
#include "stream/client/broker_trouble.h"

namespace app {
namespace {

/// The workers that cannot read the component's settings, each with its reason.
std::vector<base::Error> unfit_nodes(const ComponentSpec& spec, const WorkerRegistry::View& registry) {
  std::vector<base::Error> errors;
  for (const auto& [node, received] : registry.reports) {
    const auto why = received.body->unfit.find(spec.component.id());
    if (!received.is_fresh() || why == received.body->unfit.end()) continue;
    errors.push_back(
        base::fail("node {} cannot run it: {}", node, why->second.message).fix("{}", why->second.fix).error());
  }
  return errors;
}

/// Why no node runs the component. Nothing if one is about to.
std::optional<base::Error> why_idle(const ComponentSpec& spec, const WorkerRegistry::View& registry,
                                    bool is_worker_here) {
  if (spec.origin == ComponentSpec::Origin::kFile) return std::nullopt;
  if (spec.origin == ComponentSpec::Origin::kOtherNode) {
    return base::fail("the node whose `waltide run` has it does not report")
        .fix("start that node, or hand the pipeline to the cluster with `{}`", base::waltide_command("apply FILE"))
        .error();
  }
  const auto live = std::ranges::count_if(registry.reports, [](const auto& entry) { return entry.second.is_fresh(); });
  const std::vector<base::Error> unfit = unfit_nodes(spec, registry);
  if (live > 0 && std::ssize(unfit) == live) return unfit.front();
  if (live == 0 && !is_worker_here) {
    return base::transient("this node hears from no worker")
        .fix("start a node with the worker role, and see `{}`", base::waltide_command("cluster status"))
        .error();
  }
  const auto assigned = registry.assignment.placement.find(spec.component.id());
  if (assigned == registry.assignment.placement.end()) return std::nullopt;
  for (const auto& [node, count] : assigned->second) {
    if (registry.reports.contains(node) && registry.reports.at(node).is_fresh()) continue;
    return base::transient("node {}, which ran it, does not report", node)
        .fix("another worker takes over within seconds; if none does, see `{}`",
             base::waltide_command("cluster status"))
        .error();
  }
  return std::nullopt;
}

bool is_assigned_to(const ComponentSpec& spec, const WorkerRegistry::Assignment& assignment, int32_t node) {
  const auto assigned = assignment.placement.find(spec.component.id());
  return spec.origin != ComponentSpec::Origin::kApplied || assigned == assignment.placement.end() ||
         assigned->second.contains(node);
}

/// The status of a source or sink that no node runs.
base::WorkerStatus idle_status(const ComponentSpec& spec, const Supervisor::Snapshot& snapshot) {
  base::WorkerStatus idle;
  if (!spec.is_paused) idle.error = why_idle(spec, snapshot.registry, snapshot.is_worker);
  if (idle.error) {
    idle.state =
        idle.error->kind == base::ErrorKind::kTransient ? base::WorkerState::kRetrying : base::WorkerState::kFailed;
  }
  if (spec.component.is_source()) drop_stale_source_stats(idle);
  return idle;
}

/// The least healthy status among the nodes that the component is assigned to. There must be at least one.
base::WorkerStatus placed_status(const ComponentSpec& spec, const std::vector<TaskReport>& placed) {
  std::vector<base::WorkerStatus> statuses(placed.size());
  std::ranges::transform(placed, statuses.begin(), &TaskReport::status);
  base::WorkerStatus worst = worst_of(statuses);
  const bool has_waited_long = std::ranges::max_element(placed, is_healthier, &TaskReport::status)->has_waited_long;
  if (spec.origin != ComponentSpec::Origin::kApplied || !has_waited_long || worst.error) return worst;
  const std::string group = spec.component.spec.group();
  worst.state = base::WorkerState::kRetrying;
  worst.error = stream::find_own_node_fault();
  if (worst.error) return worst;
  worst.error = base::transient("it only stands by, since no worker of this cluster gets the place in group {}", group)
                    .fix("stop the other process that `{}` shows", base::waltide_command("group describe {}", group))
                    .error();
  return worst;
}

}  // namespace

base::Failure pipelines_not_loaded() {
  return base::transient("this node cannot read the cluster's pipelines yet")
      .fix("try again in a moment, or see `{}`", base::waltide_command("cluster status"));
}

std::map<std::optional<int32_t>, TaskReport> task_reports(const std::string& id, const Supervisor::Snapshot& snapshot,
                                                          std::optional<int32_t> self) {
  std::map<std::optional<int32_t>, TaskReport> reports;
  if (const auto own = snapshot.tasks.find(id); own != snapshot.tasks.end()) reports[self] = own->second;
  for (const auto& [node, received] : snapshot.registry.reports) {
    const auto task = received.body->tasks.find(id);
    if (node == self || task == received.body->tasks.end() || !received.is_fresh()) continue;
    TaskReport& report = reports[node] = task->second;
    if (const auto tables = received.tables->find(id); tables != received.tables->end())
      report.status.tables = tables->second;
  }
  return reports;
}

ComponentStatus status_of(const ComponentSpec& spec, const Supervisor::Snapshot& snapshot,
                          std::optional<int32_t> self) {
  ComponentStatus status{
      .pipeline = spec.component.spec.pipeline, .name = spec.component.spec.name, .is_paused = spec.is_paused};
  uint64_t events = 0;
  base::RecentErrors recent_errors;
  std::vector<TaskReport> placed;
  for (auto& [node, report] : task_reports(spec.component.id(), snapshot, self)) {
    events += report.status.events;
    recent_errors = base::merge_recent_errors(recent_errors, report.status.recent_errors);
    status.rate += report.rate;
    if (report.instances > 0) status.is_paused = false;
    if (node && report.has_current_store) status.standbys.push_back(*node);
    // The last report of a node that has died still claims the work that was taken from it.
    if (!report.is_placed || (node != self && !is_assigned_to(spec, snapshot.registry.assignment, *node))) continue;
    if (node) status.nodes.push_back(*node);
    placed.push_back(std::move(report));
  }
  status.worker = placed.empty() ? idle_status(spec, snapshot) : placed_status(spec, placed);
  status.worker.events = events;
  status.worker.recent_errors = std::move(recent_errors);
  status.rate = std::round(status.rate * 10) / 10;
  if (const auto* hook = status.worker.details_as<sinks::hook::HookStatus>()) status.warnings = hook->notices;
  if (const auto* source = status.worker.details_as<connectors::SourceStatus>()) {
    status.warnings = source->unfit_tables;
    status.warnings.insert(status.warnings.end(), source->routing_warnings.begin(), source->routing_warnings.end());
  }
  if (status.worker.error) return status;
  for (const base::Error& error : unfit_nodes(spec, snapshot.registry)) status.warnings.push_back(error.text());
  return status;
}

base::Result<ComponentSpec> find_component(const Supervisor::Snapshot& snapshot, const std::string& name) {
  std::vector<std::string> names;
  std::vector<const ComponentSpec*> found;
  for (const ComponentSpec& spec : *snapshot.specs) {
    if (names.emplace_back(spec.component.spec.name) == name || spec.component.id() == name) found.push_back(&spec);
  }
  if (found.size() == 1) return *found[0];
  if (!found.empty())
    return base::bad_usage("several pipelines have a '{}'", name)
        .fix("write {} or {}", found[0]->component.id(), found[1]->component.id());
  if (names.empty() && !snapshot.is_complete) return pipelines_not_loaded();
  if (names.empty()) {
    return base::fail("this node has no pipeline")
        .fix("apply one, or give --server the address of a process that runs one");
  }
  return base::bad_usage("there is no source or sink '{}'", name).fix("{}", base::spelling_advice(name, names));
}

}  // namespace app
