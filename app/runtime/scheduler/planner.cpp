#include "app/runtime/scheduler/planner.h"

#include <algorithm>

namespace app {
namespace {

Job::Kind kind_of(const Component& component) {
  if (component.is_source()) return Job::Kind::kSource;
  switch (component.placement()) {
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

ComponentSpecs specs_of_file(const Revision& revision, const std::vector<std::string>& only) {
  const Pipeline& pipeline = revision.pipeline;
  ComponentSpecs specs;
  for (const Component& component : outline_of(pipeline)) {
    const size_t at = specs.size();
    ComponentSpec& spec = specs.emplace_back(component);
    if (component.is_source()) {
      spec.source = pipeline.sources[at];
    } else {
      spec.sink = pipeline.sinks[at - pipeline.sources.size()];
      spec.written = revision.written["sinks"][component.spec.name];
    }
    spec.digest = revision.digest(component);
    // Whether a source keeps a row store can depend on its sinks.
    if (spec.source && spec.source->spec.complete_rows) spec.digest += "+";
    spec.is_left_out = !only.empty() && std::ranges::count(only, component.spec.name) == 0;
  }
  return specs;
}

ComponentSpecs specs_of_applied(const AppliedPipeline& applied, const ConfigureSource& configure) {
  base::LeftOut left_out;
  const base::Result<Revision> revision =
      Revision::parse(applied.text, applied.file, base::process_environment, &left_out);
  const ComponentSpecs readable = revision ? specs_of_file(*revision, {}) : ComponentSpecs();
  ComponentSpecs specs;
  specs.reserve(applied.outline.size());
  for (const Component& component : applied.outline) {
    const auto read =
        std::ranges::find(readable, component.id(), [](const ComponentSpec& each) { return each.component.id(); });
    // A variable in the pipeline's name can expand to a different name on this node.
    left_out.try_emplace(component.spec.name, base::fail("its variables give the pipeline another name").error());
    specs.push_back(read != readable.end() ? *read
                                           : ComponentSpec{.component = component,
                                                           .config_error = revision ? left_out.at(component.spec.name)
                                                                                    : revision.error()});
  }
  const base::Json written =
      revision ? revision->written : written_form(applied.text, applied.file).value_or(base::Json());
  for (ComponentSpec& spec : specs) {
    spec.origin = ComponentSpec::Origin::kApplied;
    if (!spec.component.is_source()) spec.written = written["sinks"][spec.component.spec.name];
    if (!spec.source) continue;
    configure(*spec.source);
    spec.take_over_until_ms = applied.take_over_until_ms;
    if (applied.take_over_until_ms > 0) spec.digest += std::to_string(applied.take_over_until_ms);
  }
  return specs;
}

Placement compute_placement(const ComponentSpecs& specs, const WorkerRegistry::View& view,
                            const FailureDetector::Liveness& liveness) {
  std::vector<Job> jobs;
  Placement current = view.assignment.placement;
  for (const ComponentSpec& spec : specs) {
    if (spec.origin != ComponentSpec::Origin::kApplied) continue;
    const Component& component = spec.component;
    const Job::Kind kind = kind_of(component);
    Job& job = jobs.emplace_back(component.id(), kind, kind == Job::Kind::kLocalFile ? 1 : component.summary.workers);
    const bool is_new = !current.contains(job.id);
    Nodes up_to_date;
    for (const auto& [node, received] : view.reports) {
      const NodeReport& report = *received.body;
      if (report.unfit.contains(job.id)) job.unfit.insert(node);
      if (component.is_source() && std::ranges::count(report.row_stores, component.spec.name) > 0)
        job.preferred.insert(node);
      // A component that was started by `waltide run` stays on its node.
      const auto task = report.tasks.find(job.id);
      if (is_new && task != report.tasks.end() && task->second.instances > 0)
        current[job.id][node] = task->second.instances;
      const bool is_there =
          task != report.tasks.end() && liveness.present.contains(node) && job.preferred.contains(node);
      if (is_there && (task->second.has_current_store || task->second.instances > 0)) up_to_date.insert(node);
    }
    if (!up_to_date.empty()) job.preferred = std::move(up_to_date);
  }
  return place(jobs, liveness.present, liveness.doubtful, current);
}

}  // namespace app
