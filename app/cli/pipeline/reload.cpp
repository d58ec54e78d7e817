#include "app/cli/pipeline/reload.h"

#include <algorithm>
#include <set>

#include "app/checks/change_validation.h"
#include "app/pipeline/slot_reminder.h"
#include "base/logging/log.h"
#include "base/text/command_text.h"
#include "base/text/spelling.h"
#include "base/text/text.h"
#include "rules/node.h"

namespace app {
namespace {

using base::Result;

constexpr base::Millis kReloadPollInterval{300};

Result<> check_reloadable(const Revision& running, const Revision& next) {
  if (next.pipeline.name != running.pipeline.name) {
    return base::fail("the pipeline's name has changed").fix("give it back the name {}", running.pipeline.name);
  }
  if (next.written["kafka"] != running.written["kafka"] ||
      next.values_in(next.written["kafka"]) != running.values_in(next.written["kafka"])) {
    return base::fail("`kafka` has changed, which is read only at the start").fix("restart the process");
  }
  return {};
}

std::vector<std::string> warnings_of(const std::vector<Finding>& findings, const Pipeline& before,
                                     const Pipeline& after) {
  std::vector<std::string> warnings(findings.size());
  std::ranges::transform(findings, warnings.begin(),
                         [](const Finding& each) { return each.subject + ": " + each.error.text(); });
  for (const Source& source : before.sources) {
    const auto is_same = [&](const Source& other) { return other.spec.name == source.spec.name; };
    if (std::ranges::none_of(after.sources, is_same)) warnings.push_back(slot_reminder(source));
  }
  return warnings;
}

}  // namespace

Result<> check_only(const Pipeline& pipeline, const std::vector<std::string>& only) {
  std::vector<std::string> names;
  names.reserve(pipeline.sources.size() + pipeline.sinks.size());
  for (const Source& source : pipeline.sources) names.push_back(source.spec.name);
  for (const Sink& sink : pipeline.sinks) names.push_back(sink.spec.name);
  for (const std::string& name : only) {
    if (std::ranges::count(names, name) > 0) continue;
    return base::bad_usage("--only: there is no source or sink '{}'", name)
        .fix("{}", base::spelling_advice(name, names));
  }
  return {};
}

bool runs_as_applied(Host& host, const std::string& pipeline) {
  const Supervisor::Snapshot snapshot = host.supervisor().snapshot();
  return std::ranges::any_of(*snapshot.specs, [&](const ComponentSpec& spec) {
    return spec.origin == ComponentSpec::Origin::kApplied && spec.component.spec.pipeline == pipeline;
  });
}

void Reloader::attach(Host& host, std::stop_token stop) {
  const std::scoped_lock lock(mutex_);
  host_ = &host;
  stop_ = std::move(stop);
  running_ = host.files().front();
}

Result<base::Json> Reloader::reload() {
  if (arguments_.file.empty()) {
    return base::fail("this process runs `waltide replicate`, which has no file to read again")
        .fix("stop it, and start it with the new arguments. It goes on where it was");
  }
  const std::scoped_lock lock(mutex_);
  if (host_ == nullptr || stop_.stop_requested())
    return base::transient("the pipeline is {}", host_ == nullptr ? "still starting" : "stopping")
        .fix("try again once it runs");
  if (runs_as_applied(*host_, running_.pipeline.name)) {
    const base::Error refusal =
        base::fail("pipeline {} has been applied to the cluster, and no longer runs from its file",
                   running_.pipeline.name)
            .fix("change it with `{}`", base::waltide_command("apply {}", canonical_folder(arguments_.file)))
            .error();
    base::log_error("{}", refusal.text());
    return base::Failure(refusal);
  }
  Result<base::Json> answer = take_file();
  if (!answer) answer = base::within(answer.error(), "the pipeline runs as before, since its file was not reloaded");
  host_->status_reporter().set_warning(answer ? "" : rules::without_excerpt(answer.error()).text());
  if (!answer) base::log_error("{}", answer.error().text());
  return answer;
}

Result<base::Json> Reloader::take_file() {
  WT_ASSIGN(Revision next, Revision::load(arguments_.file));
  WT_TRY(check_reloadable(running_, next));
  WT_TRY(check_only(next.pipeline, arguments_.only));
  host_->configure(next.pipeline);
  const std::vector<Change> changes = changes_between(outline_of(running_.pipeline), running_.written, next, &running_);
  Outline known;
  const Supervisor::Snapshot snapshot = host_->supervisor().snapshot();
  for (const ComponentSpec& spec : *snapshot.specs) known.push_back(spec.component);
  WT_TRY(check_source_names(outline_of(next.pipeline), known));
  for (Source& source : next.pipeline.sources) WT_TRY(load_source_history(host_->client(), source));
  WT_ASSIGN(const std::vector<Finding> findings, check_changes(next.pipeline, changes, true, stop_));

  WT_ASSIGN(const bool has_followed, host_->supervisor().reload(next, arguments_.only));
  const std::vector<std::string> warnings = warnings_of(findings, running_.pipeline, next.pipeline);
  running_ = std::move(next);
  for (const std::string& warning : warnings) base::log_warn("{}", warning);
  if (!has_followed) base::log_warn("a worker with the old settings is slow to stop");
  std::vector<std::string> texts(changes.size());
  std::ranges::transform(changes, texts.begin(), &Change::text);
  base::log_info("reloaded {}: {}", arguments_.file, texts.empty() ? "nothing has changed" : base::join(texts, ", "));
  base::Json listed = base::Json::array();
  for (const Change& change : changes) listed.push(change.json());
  return base::Json::object({{"name", running_.pipeline.name},
                             {"file", canonical_folder(arguments_.file)},
                             {"changes", listed},
                             {"warnings", base::Json::array_of(warnings)},
                             {"running", has_followed}});
}

void Reloader::reload_on_request(std::atomic<bool>& requested) {
  while (base::sleep_for(stop_, kReloadPollInterval)) {
    if (!requested.exchange(false)) continue;
    AuditEntry entry = host_->audit_log().begin({.action = "reload",
                                                 .subject = host_->files().front().pipeline.name,
                                                 .details = base::Json::object({{"signal", "SIGHUP"}})});
    host_->audit_log().finish(std::move(entry), json_reply(reload()));
  }
}

}  // namespace app
