#include "app/runtime/scheduler/planner.h"

#include <algorithm>

namespace app {
namespace {

Job::Kind kind_of(const Component& part) {
  if (part.is_source()) return Job::Kind::kSource;
  switch (part.placement()) {
    case sinks::PlacementClass::kManyPerNode:
      return Job::Kind::kManyPerNode;
    case sinks::PlacementClass::kLocalFile:
      return Job::Kind::kLocalFile;
    case sinks::PlacementClass::kOnePerNode:
      break;
  }
  return Job::Kind::kOnePerNode;
}

}  // namespace

ComponentSpecs members_of_file(const Revision& revision, const std::vector<std::string>& only) {
  const Pipeline& pipeline = revision.pipeline;
  ComponentSpecs members;
  for (const Component& part : outline_of(pipeline)) {
    const size_t at = members.size();
    ComponentSpec& member = members.emplace_back(part);
    if (part.is_source()) {
      member.source = pipeline.sources[at];
    } else {
      member.sink = pipeline.sinks[at - pipeline.sources.size()];
    }
    member.digest = revision.digest(part);
    // Whether a source keeps a row store can depend on its sinks.
    if (member.source && member.source->spec.complete_rows) member.digest += "+";
    member.is_left_out = !only.empty() && std::ranges::count(only, part.spec.name) == 0;
  }
  return members;
}

ComponentSpecs members_of_applied(const AppliedPipeline& applied, const SettleSource& settle) {
  base::LeftOut left_out;
  const base::Result<Revision> revision =
      Revision::parse(applied.text, applied.file, base::process_environment, &left_out);
  const ComponentSpecs readable = revision ? members_of_file(*revision, {}) : ComponentSpecs();
  ComponentSpecs members;
  members.reserve(applied.outline.size());
  for (const Component& part : applied.outline) {
    const auto read = std::ranges::find(readable, part.id(), [](const ComponentSpec& each) { return each.part.id(); });
    // A variable in the pipeline's name can give it another here.
    left_out.try_emplace(part.spec.name, base::fail("its variables give the pipeline another name").error());
    members.push_back(
        read != readable.end()
            ? *read
            : ComponentSpec{.part = part, .why_unfit = revision ? left_out.at(part.spec.name) : revision.error()});
  }
  for (ComponentSpec& member : members) {
    member.origin = ComponentSpec::Origin::kApplied;
    if (!member.source) continue;
    settle(*member.source);
    member.take_over_until_ms = applied.take_over_until_ms;
    if (applied.take_over_until_ms > 0) member.digest += std::to_string(applied.take_over_until_ms);
  }
  return members;
}

Placement plan_placement(const ComponentSpecs& members, const WorkerRegistry::View& view,
                         const FailureDetector::Liveness& call) {
  std::vector<Job> jobs;
  Placement current = view.plan.placement;
  for (const ComponentSpec& member : members) {
    if (member.origin != ComponentSpec::Origin::kApplied) continue;
    const Component& part = member.part;
    const Job::Kind kind = kind_of(part);
    Job& job = jobs.emplace_back(part.id(), kind, kind == Job::Kind::kLocalFile ? 1 : part.summary.workers);
    const bool is_new = !current.contains(job.id);
    for (const auto& [node, heard] : view.reports) {
      const NodeReport& report = *heard.body;
      if (report.unfit.contains(job.id)) job.unfit.insert(node);
      if (part.is_source() && std::ranges::count(report.row_stores, part.spec.name) > 0) job.preferred.insert(node);
      // What began under `run` stays where it is.
      const auto task = report.tasks.find(job.id);
      if (is_new && task != report.tasks.end() && task->second.instances > 0)
        current[job.id][node] = task->second.instances;
    }
  }
  return place(jobs, call.present, call.doubtful, current);
}

}  // namespace app
