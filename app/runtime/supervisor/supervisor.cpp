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
constexpr base::Millis kNoteWait{200};
constexpr base::Millis kRetryPause{500};
constexpr base::Millis kMusterPatience{2500};
constexpr base::Seconds kRereadInterval{2};

/// The sinks that read a source which is not left out.
Outline sinks_to_start(const ComponentSpecs& members) {
  Outline starting;
  for (const ComponentSpec& sink : members) {
    const auto feeds_it = [&](const ComponentSpec& source) {
      return source.source && !source.is_left_out && source.part.spec.pipeline == sink.part.spec.pipeline &&
             std::ranges::count(sink.part.spec.sources(), source.part.spec.name) > 0;
    };
    if (std::ranges::any_of(members, feeds_it)) starting.push_back(sink.part);
  }
  return starting;
}

bool has_pipeline(const ComponentSpecs& members, const std::string& name) {
  return std::ranges::any_of(members, [&](const ComponentSpec& member) { return member.part.spec.pipeline == name; });
}

}  // namespace

/// The control topic, and what has been made of it.
struct Supervisor::Notes {
  std::string cluster_id;
  std::optional<stream::ControlLog> control;
  int64_t mustered_to = -1;
  std::string other_files;
  std::map<std::string, std::pair<int64_t, ComponentSpecs>> applied;  ///< By name, with the offset of its note.
  base::Instant reread_at;
};

std::string pause_key(const Component& part) { return "pause/" + part.spec.group(); }

Result<> establish_starts(const stream::Client& client, const Outline& parts, const std::vector<Source>& sources) {
  const auto present = [&](const std::string& name) -> std::optional<schemas::Position> {
    const auto source = std::ranges::find(sources, name, [](const Source& each) { return each.spec.name; });
    return source == sources.end() ? std::nullopt : connectors::postgres::find_current_position(client, *source);
  };
  for (const Component& part : parts) {
    if (part.sink_kind() == nullptr) continue;
    const Result<> established = part.sink_kind()->establish_start(client, part.spec, part.summary, present);
    if (!established) return base::within(established.error(), "sink {}", part.spec.name);
  }
  return {};
}

Supervisor::Supervisor(Options options) : options_(std::move(options)) {
  if (!options_.node) return;
  WorkerRegistry::Options registry{*options_.node, options_.is_alone, options_.client, options_.fenced};
  if (options_.is_worker) registry.report = [this] { return report(); };
  registry.plan = [this](const WorkerRegistry::View& view, const FailureDetector::Liveness& call) {
    return plan(view, call);
  };
  registry_ = std::make_unique<WorkerRegistry>(std::move(registry));
}

Supervisor::~Supervisor() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    for (auto& [id, post] : task_sets_) post.wind_down();
  }
  thread_ = {};
  // The worker registry goes on reporting meanwhile, so that nobody takes over from a worker that is still finishing.
  for (bool idle = false; !idle; std::this_thread::sleep_for(base::Millis(2))) {
    const std::scoped_lock lock(mutex_);
    idle = std::ranges::all_of(task_sets_, [](auto& entry) { return entry.second.wind_down(); });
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
    std::ranges::move(members_of_file(revision, only_), std::back_inserter(files_));
  if (!revision_) members_ = std::make_shared<ComponentSpecs>(files_);
  files_changed_ = true;
}

void Supervisor::settle(Source& source) const {
  options_.settle(source);
  source.owner.cluster_id = notes_->cluster_id;
}

void Supervisor::reread_variables() {
  if (base::now() < notes_->reread_at) return;
  notes_->reread_at = base::now() + kRereadInterval;
  const std::scoped_lock lock(mutex_);
  std::set<std::string> troubled;
  for (const auto& [id, post] : task_sets_) {
    if (post.report().status.error) troubled.insert(post.part().spec.pipeline);
  }
  for (Revision& revision : revisions_) {
    if (!troubled.contains(revision.pipeline.name) || revision.variables.empty()) continue;
    Result<Revision> next = Revision::parse(revision.text, revision.file, base::process_environment);
    if (!next || next->variables == revision.variables || next->pipeline.name != revision.pipeline.name) continue;
    base::log_info("pipeline {}: a variable's file has changed", revision.pipeline.name);
    for (Source& source : next->pipeline.sources) settle(source);
    revision = *std::move(next);
    take_files();
  }
  if (troubled.empty() || notes_->applied.empty()) return;
  for (const auto& [name, applied] : read_pipeline_store(*notes_->control)) {
    const auto known = notes_->applied.find(name);
    if (!troubled.contains(name) || known == notes_->applied.end() || known->second.first != applied.offset) continue;
    ComponentSpecs next = members_of_applied(applied, [this](Source& source) { settle(source); });
    const auto unfit = [](const ComponentSpecs& members) {
      return std::ranges::count_if(members, [](const ComponentSpec& member) { return member.why_unfit.has_value(); });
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

Result<> Supervisor::reload(const Revision& revision, const std::vector<std::string>& only) {
  WT_TRY(establish_starts(client(), sinks_to_start(members_of_file(revision, only)), revision.pipeline.sources));
  set_files({revision}, only);
  // Whoever hears of the reload must be sure that no worker still runs with the old settings.
  const ComponentSpecs wanted = members_of_file(revision, only);
  const auto has_followed = [&](const ComponentSpec& member) {
    const auto known =
        std::ranges::find(*members_, member.part.id(), [](const ComponentSpec& each) { return each.part.id(); });
    if (known == members_->end() || known->digest != member.digest) return false;
    const auto post = task_sets_.find(member.part.id());
    if (post == task_sets_.end()) return true;
    post->second.steer(*known, share_of(*known, {}), steered_to_, client());
    return post->second.report().instances == post->second.instances();
  };
  for (const base::Instant deadline = base::now() + base::Seconds(20); base::now() < deadline;) {
    std::this_thread::sleep_for(kStep);
    const std::scoped_lock lock(mutex_);
    if (std::ranges::all_of(wanted, has_followed)) return {};
  }
  base::log_warn("a worker with the old settings is slow to stop");
  return {};
}

Result<> Supervisor::start() {
  // Only this thread changes them so far.
  if (!files_.empty()) {
    WT_TRY(open_notes());
    const PipelineStore pipeline_store = options_.node ? read_pipeline_store(*notes_->control) : PipelineStore();
    Outline starting = sinks_to_start(files_);
    std::erase_if(starting, [&](const Component& sink) {
      return pipeline_store.contains(sink.spec.pipeline) && !pipeline_store.at(sink.spec.pipeline).outline.empty();
    });
    std::vector<Source> sources;
    for (const ComponentSpec& member : files_) {
      if (member.source) sources.push_back(*member.source);
    }
    WT_TRY(establish_starts(client(), starting, sources));
    // Through it the other nodes learn of this pipeline.
    if (options_.node && !options_.is_alone) WT_TRY(create_workers_topic(client()));
    muster({});
    steer({});
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  return {};
}

Result<> Supervisor::open_notes() {
  WT_ASSIGN(std::string id, client().cluster_id());
  WT_ASSIGN(stream::ControlLog control, stream::ControlLog::open(client()));
  notes_ = std::make_unique<Notes>(Notes{std::move(id), std::move(control)});
  return {};
}

void Supervisor::run(const std::stop_token& stop) {
  for (std::string complaint; !stop.stop_requested();) {
    if (!notes_ && (!registry_ || registry_->view().topic != Topic::kFollowed)) {
      base::sleep_for(stop, kStep);
      continue;
    }
    Result<> followed = notes_ ? Result<>() : open_notes();
    if (notes_) {
      if (const Result<bool> arrived = notes_->control->refresh(kNoteWait); !arrived)
        followed = base::Failure(arrived.error());
      const WorkerRegistry::View view = registry_ ? registry_->view() : WorkerRegistry::View();
      reread_variables();
      muster(view);
      steer(view);
    }
    if (followed) continue;
    // A reader that has failed stays so.
    if (auto reopened = notes_ ? stream::ControlLog::open(client()) : base::Failure(followed.error()))
      notes_->control = *std::move(reopened);
    if (std::exchange(complaint, followed.error().text()) != followed.error().text()) {
      base::log_warn("cannot follow pipelines and pauses: {}", complaint);
    }
    base::sleep_for(stop, kRetryPause);
  }
}

void Supervisor::muster(const WorkerRegistry::View& view) {
  const stream::ControlLog& control = *notes_->control;
  std::string other_files;
  for (const auto& [node, heard] : view.reports) {
    if (node != options_.node) other_files += encode_outline(heard.body->files).dump();
  }
  std::unique_lock lock(mutex_);
  if (!files_changed_ && notes_->mustered_to == control.end() && notes_->other_files == other_files) return;
  files_changed_ = false;
  const ComponentSpecs files = files_;
  lock.unlock();
  notes_->mustered_to = control.end();
  notes_->other_files = std::move(other_files);

  const PipelineStore pipeline_store = options_.node ? read_pipeline_store(control) : PipelineStore();
  ComponentSpecs members;
  int64_t revision = -1;
  for (const auto& [name, applied] : pipeline_store) {
    revision = std::max(revision, applied.offset);
    // Of two that were applied at once, the later is about to be taken back.
    if (applied.outline.empty() || !check_source_names(applied.outline, applied_before(pipeline_store, applied.offset)))
      continue;
    auto& [offset, parsed] = notes_->applied[name];
    if (parsed.empty() || offset != applied.offset) {
      offset = applied.offset;
      parsed = members_of_applied(applied, [this](Source& source) { settle(source); });
      for (const ComponentSpec& member : parsed) {
        if (!member.why_unfit || !options_.is_worker) continue;
        base::log_error("this node cannot run {} {}: {}", member.part.kind(), member.part.id(),
                        member.why_unfit->text());
      }
      if (has_pipeline(files, name))
        base::log_warn("pipeline {} runs as it was applied to the cluster, and not from this process's file", name);
    }
    members.insert(members.end(), parsed.begin(), parsed.end());
  }
  const auto add_pipelines = [&](ComponentSpecs more) {
    std::erase_if(more, [&](const ComponentSpec& member) { return has_pipeline(members, member.part.spec.pipeline); });
    std::ranges::move(more, std::back_inserter(members));
  };
  add_pipelines(files);
  for (const auto& [node, heard] : view.reports) {
    ComponentSpecs theirs;
    for (const Component& part : heard.body->files) {
      const bool is_obsolete = pipeline_store.contains(part.spec.pipeline) && !heard.is_fresh();
      if (node != options_.node && !is_obsolete) theirs.push_back({part, Origin::kOtherNode});
    }
    add_pipelines(std::move(theirs));
  }
  for (ComponentSpec& member : members) {
    const stream::ControlRecord* note = control.find(pause_key(member.part));
    member.is_paused = note != nullptr && note->body["paused"].boolean();
  }
  lock.lock();
  members_ = std::make_shared<ComponentSpecs>(std::move(members));
  if (std::exchange(revision_, revision) != revision) revised_at_ = base::now();
  mustered_.notify_all();
}

int32_t Supervisor::share_of(const ComponentSpec& member, const WorkerRegistry::Plan& plan) const {
  if ((!member.source && !member.sink) || member.is_left_out) return 0;
  const int32_t all = member.part.placement() == sinks::PlacementClass::kManyPerNode ? member.part.summary.workers : 1;
  if (member.origin == Origin::kFile) return all;
  if (!options_.is_worker) return 0;
  if (options_.is_alone) return all;
  const auto planned = plan.placement.find(member.part.id());
  if (planned == plan.placement.end()) {
    // What began under `run` goes on until the plan has it.
    const auto post = task_sets_.find(member.part.id());
    return post == task_sets_.end() ? 0 : std::min(all, post->second.instances());
  }
  const auto own = planned->second.find(*options_.node);
  return own == planned->second.end() ? 0 : std::min(all, own->second);
}

void Supervisor::steer(const WorkerRegistry::View& view) {
  const std::scoped_lock lock(mutex_);
  if (stopping_) return;
  bool changed = std::exchange(steered_to_, notes_->mustered_to) != notes_->mustered_to;
  std::set<std::string> known;
  for (const ComponentSpec& member : *members_) {
    const std::string id = member.part.id();
    known.insert(id);
    const int32_t share = share_of(member, view.plan);
    if (share == 0 && !task_sets_.contains(id)) continue;
    changed |=
        task_sets_.try_emplace(id, member.part).first->second.steer(member, share, notes_->mustered_to, client());
  }
  for (auto post = task_sets_.begin(); post != task_sets_.end();) {
    if (known.contains(post->first) || !post->second.wind_down()) {
      ++post;
      continue;
    }
    base::log_info("{} {}: removed", post->second.part().kind(), post->second.part().spec.name);
    post = task_sets_.erase(post);
    changed = true;
  }
  if (changed && view.topic == Topic::kFollowed) poke();
}

void Supervisor::poke() {
  if (registry_) registry_->poke();
}

NodeReport Supervisor::report() const {
  const std::scoped_lock lock(mutex_);
  NodeReport report{.revision = revision_.value_or(-1)};
  for (const auto& [id, post] : task_sets_) report.tasks[id] = post.report();
  for (const ComponentSpec& member : *members_) {
    if (member.origin == Origin::kFile && !member.is_left_out) report.files.push_back(member.part);
    if (member.why_unfit) report.unfit[member.part.id()] = *member.why_unfit;
    std::error_code ignored;
    if (member.source && std::filesystem::exists(member.source->store_folder, ignored))
      report.row_stores.push_back(member.part.spec.name);
  }
  return report;
}

std::optional<WorkerRegistry::Plan> Supervisor::plan(const WorkerRegistry::View& view,
                                                     const FailureDetector::Liveness& call) const {
  const std::scoped_lock lock(mutex_);
  if (stopping_ || !revision_ || *revision_ < view.plan.revision) return std::nullopt;
  // A worker has to have read a new pipeline to say whether it can run it.
  for (const int32_t node : call.present) {
    const bool is_behind = view.reports.at(node).body->revision < *revision_;
    if (is_behind && base::now() - revised_at_ < kMusterPatience) return std::nullopt;
  }
  return WorkerRegistry::Plan{plan_placement(*members_, view, call), *revision_};
}

Supervisor::Snapshot Supervisor::snapshot() {
  Snapshot snapshot;
  if (registry_) {
    registry_->look();
    snapshot.registry = registry_->view();
  }
  std::unique_lock lock(mutex_);
  const bool has_pipelines = snapshot.registry.topic == Topic::kFollowed;
  if (has_pipelines && files_.empty()) mustered_.wait_for(lock, kMusterPatience, [&] { return revision_.has_value(); });
  snapshot.is_complete = !registry_ || snapshot.registry.topic == Topic::kAbsent || (has_pipelines && revision_);
  snapshot.is_worker = options_.is_worker;
  snapshot.notes_end = steered_to_;
  snapshot.members = members_;
  for (const auto& [id, post] : task_sets_) snapshot.tasks[id] = post.report();
  return snapshot;
}

std::vector<std::pair<Component, uint64_t>> Supervisor::records() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::pair<Component, uint64_t>> records;
  records.reserve(task_sets_.size());
  for (const auto& [id, post] : task_sets_) records.emplace_back(post.part(), post.events());
  return records;
}

}  // namespace app
