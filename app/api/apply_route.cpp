#include "app/api/apply_route.h"

#include <algorithm>
#include <filesystem>

#include "app/api/component_control.h"
#include "app/checks/change_validation.h"
#include "app/http/request_keys.h"
#include "app/pipeline/secrets.h"
#include "app/pipeline/slot_reminder.h"
#include "app/runtime/status/component_status.h"
#include "base/logging/log.h"
#include "base/text/command_text.h"
#include "base/text/text.h"
#include "stream/client/client.h"

namespace app {
namespace {

using base::Json;
using base::Result;

constexpr base::Millis kTakeOverWindow = std::chrono::minutes(1);

class ApplyOperation {
 public:
  ApplyOperation(Supervisor& supervisor, const Json& request)
      : supervisor_(supervisor), request_(request), client_(supervisor.client()) {}

  Result<Json> run() {
    const Supervisor::Snapshot snapshot = supervisor_.snapshot();
    if (!snapshot.is_complete) return pipelines_not_loaded();
    WT_ASSIGN(const bool has_control_topic, client_.has_topic(stream::kControlTopic));
    if (has_control_topic) {
      WT_ASSIGN(pipeline_store_, current_pipeline_store());
    }
    const bool removes = request_.has("remove");
    WT_TRY(removes ? name_for_removal() : read_file());
    Outline known = applied_before(pipeline_store_, INT64_MAX);
    for (const ComponentSpec& spec : *snapshot.specs) {
      if (spec.origin != ComponentSpec::Origin::kApplied) known.push_back(spec.component);
    }
    WT_TRY(compare(known));
    if (!removes) WT_TRY(check(known));
    remind_of_slots(*snapshot.specs);

    const std::vector<std::string> unconfirmed = unconfirmed_removals();
    const bool stores = !request_["dry_run"].boolean() && unconfirmed.empty() && (!changes_.empty() || takes_over());
    bool running = false;
    if (stores) {
      WT_ASSIGN(running, store());
    }
    Json changes = Json::array();
    for (const Change& change : changes_) changes.push(change.json());
    return Json::object({{"name", name()},
                         {"changes", changes},
                         {"warnings", Json::array_of(warnings_)},
                         {"unconfirmed", Json::array_of(unconfirmed)},
                         {"applied", stores},
                         {"running", running}});
  }

 private:
  [[nodiscard]] const std::string& name() const { return revision_.pipeline.name; }
  [[nodiscard]] bool takes_over() const { return request_["take_over"].boolean(); }

  Result<PipelineStore> current_pipeline_store() {
    WT_ASSIGN(const auto control, stream::ControlLog::open(client_));
    return read_pipeline_store(control);
  }

  Result<> name_for_removal() {
    revision_.pipeline.name = request_["remove"].text();
    std::vector<std::string> names;
    for (const auto& [other, applied] : pipeline_store_) {
      if (!applied.outline.empty()) names.push_back(other);
    }
    if (std::ranges::count(names, name()) > 0) return {};
    return base::fail("no pipeline {} has been applied to this cluster", name())
        .fix("{}", names.empty() ? "check --server" : "it has " + base::join(names, ", "));
  }

  Result<> read_file() {
    if (request_["text"].type() != Json::Type::kString)
      return base::bad_usage("the request has no `text` of a pipeline file");
    next_.file =
        request_.has("file") ? std::filesystem::path(request_["file"].text()).filename().string() : "main.yaml";
    next_.text = request_["text"].text();
    Result<Revision> revision = Revision::parse(next_.text, next_.file, base::process_environment);
    if (!revision && revision.error().fix.starts_with("export ")) {
      revision.error().fix =
          "a cluster's variables are those of its nodes, so set it on each worker and on the node "
          "that --server names";
    }
    WT_ASSIGN(revision_, std::move(revision));
    next_.outline = outline_of(revision_.pipeline);
    if (next_.outline.empty())
      return base::bad_usage("the file has no sources or sinks").fix("to remove a pipeline, use --remove");
    WT_ASSIGN(const std::string cluster_id, client_.cluster_id());
    for (Source& source : revision_.pipeline.sources) {
      supervisor_.options().configure(source);
      source.owner.cluster_id = cluster_id;
      source.take_over = takes_over();
    }
    return {};
  }

  Result<> compare(const Outline& known) {
    if (pipeline_store_.contains(name())) last_ = pipeline_store_.at(name());
    Json written;
    Outline before = last_.outline;
    if (!before.empty()) {
      WT_ASSIGN(written, written_form(last_.text, last_.file));
    } else {
      // An applied pipeline replaces one of the same name that a node runs from a file.
      std::ranges::copy_if(known, std::back_inserter(before),
                           [&](const Component& component) { return component.spec.pipeline == name(); });
    }
    changes_ = changes_between(before, written, revision_);
    next_.take_over_until_ms = takes_over() ? base::unix_ms() + kTakeOverWindow.count() : last_.take_over_until_ms;
    return {};
  }

  Result<> check(const Outline& known) {
    WT_TRY(check_source_names(next_.outline, known));
    for (Source& source : revision_.pipeline.sources) WT_TRY(load_source_history(client_, source));
    if (!request_["offline"].boolean()) {
      WT_ASSIGN(const std::vector<Finding> findings, check_changes(revision_.pipeline, changes_, true));
      for (const Finding& finding : findings) warnings_.push_back(finding.subject + ": " + finding.error.text());
    }
    if (const std::vector<std::string> secrets = plaintext_secrets(revision_.written);
        !secrets.empty() && !request_["store_secrets"].boolean()) {
      return base::bad_usage(
                 "the cluster would keep the file as it is, with the secret in {}, where Kafka clients "
                 "can read it",
                 base::join(secrets, ", "))
          .fix("write ${{NAME}} and set that variable on each worker, or pass --store-secrets");
    }
    for (const Component& component : next_.outline) {
      if (component.placement() != sinks::PlacementClass::kLocalFile || supervisor_.options().is_alone) continue;
      warnings_.push_back(
          fmt::format("sink {}: its file is on the node that runs it. If that node stops, another fills "
                      "a file of its own, and the first falls behind",
                      component.spec.name));
    }
    return {};
  }

  void remind_of_slots(const ComponentSpecs& specs) {
    for (const Change& change : changes_) {
      if (change.action != Change::Action::kRemove || change.kind != "source") continue;
      const auto spec = std::ranges::find(specs, name() + "." + change.name,
                                          [](const ComponentSpec& each) { return each.component.id(); });
      // This node may lack the variables that the source's settings need.
      const bool is_known = spec != specs.end() && spec->source;
      warnings_.push_back(
          is_known
              ? slot_reminder(*spec->source)
              : fmt::format(
                    "without source {}, its slot still keeps WAL. If it will never run again, free that disk with: {}",
                    change.name, base::waltide_command("drop SOURCE_URL")));
    }
  }

  [[nodiscard]] std::vector<std::string> unconfirmed_removals() const {
    const Json& confirmed = request_["confirm"];
    std::vector<std::string> names;
    for (const Change& change : changes_) {
      if (change.action != Change::Action::kRemove || confirmed.boolean()) continue;
      if (std::ranges::count(confirmed.texts(), change.name) == 0) names.push_back(change.name);
    }
    return names;
  }

  /// Returns whether the workers have applied the change.
  Result<bool> store() {
    WT_TRY(create_workers_topic(client_));
    supervisor_.wake();
    WT_TRY(commit_start_offsets(client_, next_.outline, revision_.pipeline.sources));
    WT_ASSIGN(PipelineStore pipeline_store, current_pipeline_store());
    if (pipeline_store[name()].offset != last_.offset) {
      return base::fail("someone else has changed pipeline {} meanwhile", name()).fix("apply it again");
    }
    const Json::Member record[] = {next_.record(name())};
    WT_ASSIGN(const int64_t offset, stream::write_control_records(client_, record));
    // Another node may have been given a source of the same name at the same time. The earlier record wins.
    WT_ASSIGN(pipeline_store, current_pipeline_store());
    if (Result<> unique = check_source_names(next_.outline, applied_before(pipeline_store, offset)); !unique) {
      const Json::Member undoing[] = {last_.record(name())};
      WT_TRY(stream::write_control_records(client_, undoing));
      return base::Failure(unique.error());
    }
    std::vector<std::string> removed;
    for (const Change& change : changes_) {
      base::log_info("pipeline {}: applied: {}", name(), change.text());
      const bool stays = std::ranges::any_of(
          next_.outline, [&](const Component& component) { return component.spec.name == change.name; });
      if (!stays) removed.push_back(name() + "." + change.name);
    }
    return await_applied(supervisor_, offset, next_.outline, removed);
  }

  Supervisor& supervisor_;
  const Json& request_;
  const stream::Client client_;
  PipelineStore pipeline_store_;
  Revision revision_;
  AppliedPipeline last_;
  AppliedPipeline next_;
  std::vector<Change> changes_;
  std::vector<std::string> warnings_;
};

}  // namespace

Result<Json> apply_pipeline(Supervisor& supervisor, const Json& request) {
  if (!supervisor.options().node) {
    return base::fail("this process only runs its own pipeline on other brokers")
        .fix("give --server the HTTP address of a node, or edit this process's file and run `{}`",
             base::waltide_command("reload"));
  }
  WT_TRY(expect_keys(request, {"text", "file", "remove", "confirm"},
                     {"dry_run", "offline", "take_over", "store_secrets"}));
  return ApplyOperation(supervisor, request).run();
}

}  // namespace app
