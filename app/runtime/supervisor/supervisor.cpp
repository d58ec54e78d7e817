#include "app/runtime/supervisor/supervisor.h"

#include <algorithm>
#include <filesystem>

#include "base/logging/log.h"
#include "connectors/postgres/postgres_source.h"

namespace app {
namespace {

using base::Result;
using Origin = ComponentSpec::Origin;
using Topic = WorkerRegistry::View::Topic;

constexpr base::Millis kStep{100};
constexpr base::Millis kControlWait{200};
constexpr base::Millis kHandOverWait{10};
/// So many nodes keep each source's row store, its own included, as well as any that has it from earlier.
constexpr int kRowStoreNodes = 3;
constexpr base::Millis kRetryPause{500};
constexpr base::Millis kRefreshTimeout{2500};
constexpr base::Seconds kRereadInterval{2};
constexpr base::Seconds kReloadTimeout{20};

/// The sinks that read a source which is not left out.
Outline sinks_to_start(const ComponentSpecs& specs) {
  Outline starting;
  for (const ComponentSpec& sink : specs) {
    const auto feeds_it = [&](const ComponentSpec& source) {
      return source.source && !source.is_left_out && source.component.spec.pipeline == sink.component.spec.pipeline &&
             std::ranges::count(sink.component.spec.sources(), source.component.spec.name) > 0;
    };
    if (std::ranges::any_of(specs, feeds_it)) starting.push_back(sink.component);
  }
  return starting;
}

bool has_pipeline(const ComponentSpecs& specs, const std::string& name) {
  return std::ranges::any_of(specs, [&](const ComponentSpec& spec) { return spec.component.spec.pipeline == name; });
}

}  // namespace

/// The control topic, and the state that is derived from it.
struct Supervisor::ControlState {
  std::string cluster_id;
  std::optional<stream::ControlLog> control;
  int64_t refreshed_to = -1;
  std::string other_files;
  std::map<std::string, std::pair<int64_t, ComponentSpecs>> applied;  ///< By name, with the offset of its record.
  base::Instant reread_at;
  bool is_handing_over = false;  ///< As in TaskSet.
};

std::string pause_key(const Component& component) { return "pause/" + component.spec.group(); }

Result<> commit_start_offsets(const stream::Client& client, const Outline& components,
                              const std::vector<Source>& sources) {
  const auto present = [&](const std::string& name) -> std::optional<schemas::Position> {
    const auto source = std::ranges::find(sources, name, [](const Source& each) { return each.spec.name; });
    return source == sources.end() ? std::nullopt : connectors::postgres::find_current_position(client, *source);
  };
  for (const Component& component : components) {
    if (component.sink_kind() == nullptr) continue;
    const Result<> established =
        component.sink_kind()->establish_start(client, component.spec, component.summary, present);
    if (!established) return base::within(established.error(), "sink {}", component.spec.name);
  }
  return {};
}

Supervisor::Supervisor(Options options) : options_(std::move(options)) {
  if (!options_.node) return;
  WorkerRegistry::Options registry{*options_.node, options_.is_alone, options_.client, options_.fenced};
  if (options_.is_worker) registry.report = [this] { return report(); };
  registry.assign = [this](const WorkerRegistry::View& view, const FailureDetector::Liveness& liveness) {
    return compute_assignment(view, liveness);
  };
  registry_ = std::make_unique<WorkerRegistry>(std::move(registry));
}

Supervisor::~Supervisor() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    for (auto& [id, task_set] : task_sets_) task_set.stop_all();
  }
  thread_ = {};
  // The worker registry goes on reporting meanwhile, so that nobody takes over from a worker that is still finishing.
  for (bool idle = false; !idle; std::this_thread::sleep_for(base::Millis(2))) {
    const std::scoped_lock lock(mutex_);
    idle = std::ranges::all_of(task_sets_, [](auto& entry) { return entry.second.stop_all(); });
  }
  registry_.reset();
}

void Supervisor::set_files(const std::vector<Revision>& revisions, const std::vector<std::string>& only) {
  const std::scoped_lock lock(mutex_);
  revisions_ = revisions;
  only_ = only;
  take_files();
}

void Supervisor::take_files() {
  files_.clear();
  for (const Revision& revision : revisions_)
    std::ranges::move(specs_of_file(revision, only_), std::back_inserter(files_));
  if (!revision_) specs_ = std::make_shared<ComponentSpecs>(files_);
  files_changed_ = true;
}

void Supervisor::configure(Source& source) const {
  options_.configure(source);
  source.owner.cluster_id = control_state_->cluster_id;
}

void Supervisor::reread_variables() {
  if (base::now() < control_state_->reread_at) return;
  control_state_->reread_at = base::now() + kRereadInterval;
  const std::scoped_lock lock(mutex_);
  std::set<std::string> failing;
  for (const auto& [id, task_set] : task_sets_) {
    if (task_set.report().status.error) failing.insert(task_set.component().spec.pipeline);
  }
  for (Revision& revision : revisions_) {
    if (!failing.contains(revision.pipeline.name) || revision.variables.empty()) continue;
    Result<Revision> next = Revision::parse(revision.text, revision.file, base::process_environment);
    if (!next || next->variables == revision.variables || next->pipeline.name != revision.pipeline.name) continue;
    base::log_info("pipeline {}: a variable's file has changed", revision.pipeline.name);
    for (Source& source : next->pipeline.sources) configure(source);
    revision = *std::move(next);
    take_files();
  }
  if (failing.empty() || control_state_->applied.empty()) return;
  for (const auto& [name, applied] : read_pipeline_store(*control_state_->control)) {
    const auto known = control_state_->applied.find(name);
    if (!failing.contains(name) || known == control_state_->applied.end() || known->second.first != applied.offset)
      continue;
    ComponentSpecs next = specs_of_applied(applied, [this](Source& source) { configure(source); });
    const auto unfit = [](const ComponentSpecs& specs) {
      return std::ranges::count_if(specs, [](const ComponentSpec& spec) { return spec.config_error.has_value(); });
    };
    ComponentSpecs& present = known->second.second;
    // A file that cannot be read just now changes nothing.
    if (std::ranges::equal(next, present, {}, &ComponentSpec::digest, &ComponentSpec::digest) ||
        unfit(next) > unfit(present))
      continue;
    base::log_info("pipeline {}: a variable's file has changed", name);
    present = std::move(next);
    files_changed_ = true;
  }
}

Result<bool> Supervisor::reload(const Revision& revision, const std::vector<std::string>& only) {
  WT_TRY(commit_start_offsets(client(), sinks_to_start(specs_of_file(revision, only)), revision.pipeline.sources));
  set_files({revision}, only);
  // By the time the reload is reported, no worker may still be running with the old settings.
  const ComponentSpecs wanted = specs_of_file(revision, only);
  const auto has_followed = [&](const ComponentSpec& spec) {
    const auto known =
        std::ranges::find(*specs_, spec.component.id(), [](const ComponentSpec& each) { return each.component.id(); });
    if (known == specs_->end() || known->digest != spec.digest) return false;
    const auto task_set = task_sets_.find(spec.component.id());
    if (task_set == task_sets_.end()) return true;
    task_set->second.reconcile(*known, instances_here(*known, {}), reconciled_to_, client());
    return task_set->second.report().instances == task_set->second.instances();
  };
  const auto is_removed = [&](const auto& task_set) {
    return task_set.second.component().spec.pipeline == revision.pipeline.name &&
           std::ranges::none_of(wanted,
                                [&](const ComponentSpec& spec) { return spec.component.id() == task_set.first; });
  };
  for (const base::Instant deadline = base::now() + kReloadTimeout; base::now() < deadline;) {
    std::this_thread::sleep_for(kStep);
    const std::scoped_lock lock(mutex_);
    if (std::ranges::all_of(wanted, has_followed) && std::ranges::none_of(task_sets_, is_removed)) return true;
  }
  return false;
}

Result<> Supervisor::start() {
  // Only this thread changes them so far.
  if (!files_.empty()) {
    WT_TRY(open_control_topic());
    const PipelineStore pipeline_store =
        options_.node ? read_pipeline_store(*control_state_->control) : PipelineStore();
    Outline starting = sinks_to_start(files_);
    std::erase_if(starting, [&](const Component& sink) {
      return pipeline_store.contains(sink.spec.pipeline) && !pipeline_store.at(sink.spec.pipeline).outline.empty();
    });
    std::vector<Source> sources;
    for (const ComponentSpec& spec : files_) {
      if (spec.source) sources.push_back(*spec.source);
    }
    WT_TRY(commit_start_offsets(client(), starting, sources));
    // Through it the other nodes learn of this pipeline.
    if (options_.node && !options_.is_alone) WT_TRY(create_workers_topic(client()));
    refresh_specs({});
    reconcile({});
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  return {};
}

Result<> Supervisor::open_control_topic() {
  WT_ASSIGN(std::string id, client().cluster_id());
  WT_ASSIGN(stream::ControlLog control, stream::ControlLog::open(client()));
  control_state_ = std::make_unique<ControlState>(ControlState{std::move(id), std::move(control)});
  return {};
}

void Supervisor::run(const std::stop_token& stop) {
  for (std::string last_error; !stop.stop_requested();) {
    if (!control_state_ && (!registry_ || registry_->view().topic != Topic::kFollowed)) {
      base::sleep_for(stop, kStep);
      continue;
    }
    Result<> followed = control_state_ ? Result<>() : open_control_topic();
    if (control_state_) {
      if (const Result<bool> arrived =
              control_state_->control->refresh(control_state_->is_handing_over ? kHandOverWait : kControlWait);
          !arrived)
        followed = base::Failure(arrived.error());
      const WorkerRegistry::View view = registry_ ? registry_->view() : WorkerRegistry::View();
      reread_variables();
      refresh_specs(view);
      reconcile(view);
    }
    if (followed) continue;
    // A reader does not recover from a failure.
    if (auto reopened = control_state_ ? stream::ControlLog::open(client()) : base::Failure(followed.error()))
      control_state_->control = *std::move(reopened);
    if (std::exchange(last_error, followed.error().text()) != followed.error().text()) {
      base::log_warn("cannot follow pipelines and pauses: {}", last_error);
    }
    base::sleep_for(stop, kRetryPause);
  }
}

void Supervisor::refresh_specs(const WorkerRegistry::View& view) {
  const stream::ControlLog& control = *control_state_->control;
  std::string other_files;
  for (const auto& [node, received] : view.reports) {
    if (node != options_.node) other_files += encode_outline(received.body->files).dump();
  }
  std::unique_lock lock(mutex_);
  if (!files_changed_ && control_state_->refreshed_to == control.end() && control_state_->other_files == other_files)
    return;
  files_changed_ = false;
  const ComponentSpecs files = files_;
  lock.unlock();
  control_state_->refreshed_to = control.end();
  control_state_->other_files = std::move(other_files);

  const PipelineStore pipeline_store = options_.node ? read_pipeline_store(control) : PipelineStore();
  ComponentSpecs specs;
  int64_t revision = -1;
  for (const auto& [name, applied] : pipeline_store) {
    revision = std::max(revision, applied.offset);
    // If two conflicting pipelines were applied at once, the later one is about to be rolled back.
    if (applied.outline.empty() || !check_source_names(applied.outline, applied_before(pipeline_store, applied.offset)))
      continue;
    auto& [offset, parsed] = control_state_->applied[name];
    if (parsed.empty() || offset != applied.offset) {
      offset = applied.offset;
      parsed = specs_of_applied(applied, [this](Source& source) { configure(source); });
      for (const ComponentSpec& spec : parsed) {
        if (!spec.config_error || !options_.is_worker) continue;
        base::log_error("this node cannot run {} {}: {}", spec.component.kind(), spec.component.id(),
                        spec.config_error->text());
      }
      if (has_pipeline(files, name))
        base::log_warn("pipeline {} runs as it was applied to the cluster, and not from this process's file", name);
    }
    specs.insert(specs.end(), parsed.begin(), parsed.end());
  }
  const auto add_pipelines = [&](ComponentSpecs more) {
    std::erase_if(more, [&](const ComponentSpec& spec) { return has_pipeline(specs, spec.component.spec.pipeline); });
    std::ranges::move(more, std::back_inserter(specs));
  };
  add_pipelines(files);
  for (const auto& [node, received] : view.reports) {
    ComponentSpecs theirs;
    for (const Component& component : received.body->files) {
      const bool is_obsolete = pipeline_store.contains(component.spec.pipeline) && !received.is_fresh();
      if (node != options_.node && !is_obsolete) theirs.push_back({component, Origin::kOtherNode});
    }
    add_pipelines(std::move(theirs));
  }
  for (ComponentSpec& spec : specs) {
    const stream::ControlRecord* record = control.find(pause_key(spec.component));
    spec.is_paused = record != nullptr && record->body["paused"].boolean();
  }
  lock.lock();
  specs_ = std::make_shared<ComponentSpecs>(std::move(specs));
  if (std::exchange(revision_, revision) != revision) revised_at_ = base::now();
  refreshed_.notify_all();
}

int32_t Supervisor::instances_here(const ComponentSpec& spec, const WorkerRegistry::Assignment& assignment) const {
  if ((!spec.source && !spec.sink) || spec.is_left_out) return 0;
  const int32_t all =
      spec.component.placement() == sinks::PlacementClass::kManyPerNode ? spec.component.summary.workers : 1;
  if (spec.origin == Origin::kFile) return all;
  if (!options_.is_worker) return 0;
  if (options_.is_alone) return all;
  const auto assigned = assignment.placement.find(spec.component.id());
  if (assigned == assignment.placement.end()) {
    // A component that was started by `waltide run` keeps running until the assignment includes it.
    const auto task_set = task_sets_.find(spec.component.id());
    return task_set == task_sets_.end() ? 0 : std::min(all, task_set->second.instances());
  }
  const auto own = assigned->second.find(*options_.node);
  return own == assigned->second.end() ? 0 : std::min(all, own->second);
}

bool Supervisor::is_standby_here(const ComponentSpec& spec, const WorkerRegistry::View& view) const {
  const std::string id = spec.component.id();
  if (!spec.source || spec.origin != Origin::kApplied || !options_.is_worker || !view.assignment.placement.contains(id))
    return false;
  std::error_code ignored;
  if (std::filesystem::exists(spec.source->store_folder, ignored)) return true;
  const auto comes_first = [&](const auto& entry) {
    const auto& [node, received] = entry;
    return node != options_.node && received.is_fresh() && !received.body->unfit.contains(id) &&
           (node < options_.node || std::ranges::count(received.body->row_stores, spec.component.spec.name) > 0);
  };
  return spec.source->spec.complete_rows && std::ranges::count_if(view.reports, comes_first) < kRowStoreNodes;
}

void Supervisor::reconcile(const WorkerRegistry::View& view) {
  const std::scoped_lock lock(mutex_);
  if (stopping_) return;
  bool changed = std::exchange(reconciled_to_, control_state_->refreshed_to) != control_state_->refreshed_to;
  control_state_->is_handing_over = false;
  std::set<std::string> known;
  for (const ComponentSpec& spec : *specs_) {
    const std::string id = spec.component.id();
    known.insert(id);
    const int32_t instances = instances_here(spec, view.assignment);
    const bool stands_by = instances == 0 && is_standby_here(spec, view);
    if (instances == 0 && !stands_by && !task_sets_.contains(id)) continue;
    TaskSet& task_set = task_sets_.try_emplace(id, spec.component).first->second;
    task_set.set_standby(spec, stands_by, client());
    changed |= task_set.reconcile(spec, instances, control_state_->refreshed_to, client());
    control_state_->is_handing_over |= task_set.is_handing_over();
  }
  for (auto task_set = task_sets_.begin(); task_set != task_sets_.end();) {
    if (known.contains(task_set->first) || !task_set->second.stop_all()) {
      ++task_set;
      continue;
    }
    base::log_info("{} {}: removed", task_set->second.component().kind(), task_set->second.component().spec.name);
    task_set = task_sets_.erase(task_set);
    changed = true;
  }
  if (changed && view.topic == Topic::kFollowed) wake();
}

void Supervisor::wake() {
  if (registry_) registry_->wake();
}

NodeReport Supervisor::report() const {
  const std::scoped_lock lock(mutex_);
  NodeReport report{.revision = revision_.value_or(-1)};
  for (const auto& [id, task_set] : task_sets_) report.tasks[id] = task_set.report();
  for (const ComponentSpec& spec : *specs_) {
    if (spec.origin == Origin::kFile && !spec.is_left_out) report.files.push_back(spec.component);
    if (spec.config_error) report.unfit[spec.component.id()] = *spec.config_error;
    std::error_code ignored;
    if (spec.source && std::filesystem::exists(spec.source->store_folder, ignored))
      report.row_stores.push_back(spec.component.spec.name);
  }
  return report;
}

std::optional<WorkerRegistry::Assignment> Supervisor::compute_assignment(
    const WorkerRegistry::View& view, const FailureDetector::Liveness& liveness) const {
  const std::scoped_lock lock(mutex_);
  if (stopping_ || !revision_ || *revision_ < view.assignment.revision) return std::nullopt;
  // A worker has to have read a new pipeline to say whether it can run it.
  for (const int32_t node : liveness.present) {
    const bool is_behind = view.reports.at(node).body->revision < *revision_;
    if (is_behind && base::now() - revised_at_ < kRefreshTimeout) return std::nullopt;
  }
  return WorkerRegistry::Assignment{compute_placement(*specs_, view, liveness), *revision_};
}

Supervisor::Snapshot Supervisor::snapshot() {
  Snapshot snapshot;
  if (registry_) {
    registry_->refresh_topic();
    snapshot.registry = registry_->view();
  }
  std::unique_lock lock(mutex_);
  const bool has_pipelines = snapshot.registry.topic == Topic::kFollowed;
  if (has_pipelines && files_.empty())
    refreshed_.wait_for(lock, kRefreshTimeout, [&] { return revision_.has_value(); });
  snapshot.is_complete = !registry_ || snapshot.registry.topic == Topic::kAbsent || (has_pipelines && revision_);
  snapshot.is_worker = options_.is_worker;
  snapshot.applied_offset = reconciled_to_;
  snapshot.specs = specs_;
  for (const auto& [id, task_set] : task_sets_) snapshot.tasks[id] = task_set.report();
  return snapshot;
}

std::vector<std::pair<Component, uint64_t>> Supervisor::records() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::pair<Component, uint64_t>> records;
  records.reserve(task_sets_.size());
  for (const auto& [id, task_set] : task_sets_) records.emplace_back(task_set.component(), task_set.events());
  return records;
}

}  // namespace app
