#include "app/cli/pipeline/reload.h"

#include <algorithm>
#include <set>

#include "app/checks/change_validation.h"
#include "base/logging/log.h"
#include "base/text/spelling.h"
#include "base/text/text.h"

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

Result<> reload(Host& host, const RunArguments& arguments, Revision& running, const std::stop_token& stop) {
  if (runs_as_applied(host, running.pipeline.name)) {
    return base::fail("the pipeline has been applied to the cluster").fix("change it with `waltide apply`");
  }
  WT_ASSIGN(Revision next, Revision::load(arguments.file));
  WT_TRY(check_reloadable(running, next));
  WT_TRY(check_only(next.pipeline, arguments.only));
  host.configure(next.pipeline);
  const std::vector<Change> changes = changes_between(outline_of(running.pipeline), running.written, next, &running);
  Outline known;
  const Supervisor::Snapshot snapshot = host.supervisor().snapshot();
  for (const ComponentSpec& spec : *snapshot.specs) known.push_back(spec.component);
  WT_TRY(check_source_names(outline_of(next.pipeline), known));
  for (Source& source : next.pipeline.sources) WT_TRY(load_source_history(host.client(), source));
  WT_ASSIGN(const std::vector<Finding> warnings, check_changes(next.pipeline, changes, true, stop));
  for (const Finding& finding : warnings) base::log_warn("{}: {}", finding.subject, finding.error.text());

  WT_TRY(host.supervisor().reload(next, arguments.only));
  running = std::move(next);
  std::vector<std::string> texts;
  for (const Change& change : changes) {
    texts.push_back(change.text());
    if (change.action != Change::Action::kRemove || change.kind != "source") continue;
    base::log_warn("the slot of source {} still keeps WAL. Free that disk with `waltide drop`", change.name);
  }
  base::log_info("reloaded {}: {}", arguments.file, texts.empty() ? "nothing has changed" : base::join(texts, ", "));
  return {};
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

void reload_on_request(Host& host, const RunArguments& arguments, std::atomic<bool>& requested,
                       const std::stop_token& stop) {
  Revision running = host.files().front();
  while (base::sleep_for(stop, kReloadPollInterval)) {
    if (!requested.exchange(false)) continue;
    const Result<> done = reload(host, arguments, running, stop);
    const std::string warning =
        done ? "" : "the pipeline runs as before, since its file was not reloaded: " + done.error().text();
    host.status_reporter().set_warning(warning);
    if (!done) base::log_error("{}", warning);
  }
}

}  // namespace app
