#include "app/runtime/status/component_status.h"

#include <algorithm>

#include "app/runtime/supervisor/task_status.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::Json;

/// The workers that cannot read the member's settings, each with its reason.
std::vector<base::Error> unfit_nodes(const ComponentSpec& member, const WorkerRegistry::View& registry) {
  std::vector<base::Error> errors;
  for (const auto& [node, heard] : registry.reports) {
    const Json& why = (*heard.body)["unfit"][member.part.id()];
    if (!heard.is_fresh() || why.is_null()) continue;
    errors.push_back(
        base::fail("node {} cannot run it: {}", node, why["message"].text()).fix("{}", why["fix"].text()).error());
  }
  return errors;
}

/// Why no node runs the member. Nothing if one is about to.
std::optional<base::Error> why_idle(const ComponentSpec& member, const WorkerRegistry::View& registry,
                                    bool is_worker_here) {
  if (member.origin == ComponentSpec::Origin::kFile) return std::nullopt;
  if (member.origin == ComponentSpec::Origin::kOtherNode) {
    return base::fail("the node whose `waltide run` has it does not report")
        .fix("start that node, or hand the pipeline to the cluster with `waltide apply`")
        .error();
  }
  const auto live = std::ranges::count_if(registry.reports, [](const auto& entry) { return entry.second.is_fresh(); });
  const std::vector<base::Error> unfit = unfit_nodes(member, registry);
  if (live > 0 && std::ssize(unfit) == live) return unfit.front();
  if (live == 0 && !is_worker_here) {
    return base::transient("this node hears from no worker")
        .fix("start a node with the worker role, and see `waltide cluster status`")
        .error();
  }
  const auto planned = registry.plan.placement.find(member.part.id());
  if (planned == registry.plan.placement.end()) return std::nullopt;
  for (const auto& [node, count] : planned->second) {
    if (registry.reports.contains(node) && registry.reports.at(node).is_fresh()) continue;
    return base::transient("node {}, which ran it, does not report", node)
        .fix("another worker takes over within seconds; if none does, see `waltide cluster status`")
        .error();
  }
  return std::nullopt;
}

bool is_planned_on(const ComponentSpec& member, const WorkerRegistry::Plan& plan, int32_t node) {
  const auto planned = plan.placement.find(member.part.id());
  return member.origin != ComponentSpec::Origin::kApplied || planned == plan.placement.end() ||
         planned->second.contains(node);
}

}  // namespace

base::Failure cluster_is_unread() {
  return base::transient("this node cannot read the cluster's pipelines yet")
      .fix("try again in a moment, or see `waltide cluster status`");
}

std::map<std::optional<int32_t>, Json> entries_for(const std::string& id, const Supervisor::Snapshot& snapshot,
                                                   std::optional<int32_t> self) {
  std::map<std::optional<int32_t>, Json> entries;
  if (const auto own = snapshot.entries.find(id); own != snapshot.entries.end()) entries[self] = own->second;
  for (const auto& [node, heard] : snapshot.registry.reports) {
    const Json& entry = (*heard.body)["parts"][id];
    if (node == self || entry.is_null() || !heard.is_fresh()) continue;
    (entries[node] = entry).set("tables", Json::array((*heard.tables)[id].items()));
  }
  return entries;
}

Json standing_of(const ComponentSpec& member, const Supervisor::Snapshot& snapshot, std::optional<int32_t> self) {
  const Component& part = member.part;
  std::vector<Json> all;
  std::vector<Json> placed;
  Json nodes = Json::array();
  for (auto& [node, entry] : entries_for(part.id(), snapshot, self)) {
    // The last report of a node that has died still claims the work that was taken from it.
    if (entry["placed"].boolean() && (node == self || is_planned_on(member, snapshot.registry.plan, *node))) {
      placed.push_back(entry);
      if (node) nodes.push(*node);
    }
    entry.set("tables", Json());
    all.push_back(std::move(entry));
  }
  if (placed.empty()) {
    base::WorkerStatus idle;
    if (!member.is_paused) idle.error = why_idle(member, snapshot.registry, snapshot.is_worker);
    if (idle.error) {
      idle.state =
          idle.error->kind == base::ErrorKind::kTransient ? base::WorkerState::kRetrying : base::WorkerState::kFailed;
    }
    placed.push_back(entry_of(idle, part.is_source()));
  }
  Json worst = worst_of(placed);
  if (member.origin == ComponentSpec::Origin::kApplied && worst["has_waited_long"].boolean() &&
      worst["error"].is_null()) {
    worst.set("state", "retrying");
    set_error(worst, base::transient("it only stands by, since no worker of this cluster gets the place in group {}",
                                     part.spec.group())
                         .fix("stop the other process that `waltide group describe {}` shows", part.spec.group())
                         .error());
  }
  Json entry = Json::object({{"name", part.spec.name}, {"pipeline", part.spec.pipeline}});
  for (const std::string& key : worst.keys()) {
    if (key != "placed" && key != "instances" && key != "obeyed" && key != "has_waited_long")
      entry.set(key, worst[key]);
  }
  const bool has_stopped = std::ranges::all_of(all, [](const Json& each) { return each["instances"].integer() == 0; });
  if (member.is_paused && has_stopped) entry.set("state", "paused");
  add_up(entry, all);
  entry.set("nodes", std::move(nodes));
  if (!part.is_source()) {
    entry.set("target", part.target);
    entry.set("workers", part.workers);
  }
  Json warnings = Json::array(entry["warnings"].items());
  if (entry["error"].is_null()) {
    for (const base::Error& error : unfit_nodes(member, snapshot.registry)) warnings.push(error.text());
  }
  entry.set("warnings", std::move(warnings));
  return entry;
}

base::Result<ComponentSpec> find_member(const Supervisor::Snapshot& snapshot, const std::string& name) {
  std::vector<std::string> names;
  std::vector<const ComponentSpec*> found;
  for (const ComponentSpec& member : *snapshot.members) {
    if (names.emplace_back(member.part.spec.name) == name || member.part.id() == name) found.push_back(&member);
  }
  if (found.size() == 1) return *found[0];
  if (!found.empty()) return base::bad_usage("several pipelines have a '{}'", name).fix("write PIPELINE.{}", name);
  if (names.empty() && !snapshot.is_complete) return cluster_is_unread();
  if (names.empty()) {
    return base::fail("this node has no pipeline")
        .fix("apply one, or give --server the address of a process that runs one");
  }
  return base::bad_usage("there is no source or sink '{}'", name).fix("did you mean '{}'?", base::nearest(name, names));
}

}  // namespace app
