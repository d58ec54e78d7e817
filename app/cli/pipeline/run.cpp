#include <algorithm>

#include "app/checks/change_validation.h"
#include "app/cli/common/output.h"
#include "app/cli/common/progress.h"
#include "app/cli/pipeline/commands.h"
#include "app/cli/pipeline/reload.h"
#include "app/node/shutdown.h"
#include "app/node/signals.h"
#include "base/logging/json_log.h"
#include "base/logging/log.h"
#include "base/postgres/connection.h"

namespace app {
namespace {

using base::Result;
using Severity = Finding::Severity;

/// A pipeline that has never run is refused if it cannot work. One that has run waits for its databases to come back,
/// and is refused only for a rule that would leak data.
Result<> check_start(const Host& host, const RunArguments& arguments, bool with_targets, const std::stop_token& stop) {
  const Pipeline& pipeline = host.files().front().pipeline;
  for (Source source : pipeline.sources) {
    WT_ASSIGN(const bool has_run, load_source_history(host.client(), source));
    if (!arguments.only.empty() && std::ranges::count(arguments.only, source.spec.name) == 0) continue;
    if (has_run) {
      WT_TRY(check_hiding_rules(pipeline, source, stop));
      continue;
    }
    const std::vector<Finding> findings = check_source(pipeline, source, with_targets, stop, true);
    WT_TRY(first_blocking_error(findings, with_targets));
    for (const Finding& finding : findings) {
      if (finding.severity == Severity::kFine && finding.subject.starts_with("source"))
        base::log_info("{}: {}", finding.subject, finding.error.text());
      // The source itself reports the tables that it cannot capture.
      if (finding.severity != Severity::kFine && !finding.about_table)
        base::log_warn("{}: {}", finding.subject, finding.error.text());
    }
  }
  return {};
}

void remind_of_slots(const RunArguments& arguments, const Pipeline& pipeline, const std::string& dropping) {
  const bool has_source = arguments.only.empty() || std::ranges::any_of(pipeline.sources, [&](const Source& source) {
                            return std::ranges::count(arguments.only, source.spec.name) > 0;
                          });
  if (!has_source) return;
  const std::string text = fmt::format(
      "The source keeps its WAL for this pipeline until it runs again. If it never will, free that disk with:\n  {}",
      dropping);
  base::logs_are_json() ? base::log_warn("{}", text) : fmt::print(stderr, "{}\n", text);
}

Result<> run_pipeline(RunArguments arguments, Revision revision, bool with_targets, const std::string& dropping) {
  const Pipeline& pipeline = revision.pipeline;
  WT_TRY(check_only(pipeline, arguments.only));
  for (Source& source : revision.pipeline.sources) source.take_over = arguments.take_over;
  const auto hung_up = std::make_shared<std::atomic<bool>>();
  const std::function<void()> on_hang_up = [hung_up] { *hung_up = true; };
  Shutdown ending(stop_on_signal(arguments.file.empty() ? nullptr : on_hang_up), arguments.host);
  const std::stop_token stop = ending.token();
  Reloader reloader(arguments);
  arguments.host.reload = [&reloader] { return reloader.reload(); };
  bool is_applied = false;
  {
    WT_ASSIGN(const auto host, Host::open(arguments.host, {revision}, arguments.only, stop));
    const Result<> checked = stop.stop_requested() ? Result<>() : check_start(*host, arguments, with_targets, stop);
    if (stop.stop_requested()) return ending.finish();
    WT_TRY(checked);
    WT_TRY(host->start());
    reloader.attach(*host, stop);
    base::log_info("running pipeline {}, with brokers at {} and the console at {}", pipeline.name, host->brokers(),
                   host->console_url());
    const std::jthread hang_ups([&] { reloader.reload_on_request(*hung_up); });
    show_progress([&] { return host->status_reporter().status(); }, arguments.file.empty(), stop);
    is_applied = runs_as_applied(*host, pipeline.name);
    WT_TRY(ending.finish());
  }
  if (!is_applied) remind_of_slots(arguments, pipeline, dropping);
  return {};
}

}  // namespace

Result<> run_command(const RunArguments& arguments) {
  WT_ASSIGN(Revision revision, Revision::load(arguments.file));
  // One dead target must not keep the other sinks from starting.
  return run_pipeline(arguments, std::move(revision), false,
                      base::waltide_command("drop {}", canonical_folder(arguments.file)));
}

Result<> replicate_command(const ReplicateArguments& arguments) {
  using sinks::database::Existing;
  const Existing existing = arguments.existing == "refuse"  ? Existing::kRefuse
                            : arguments.existing == "merge" ? Existing::kMerge
                                                            : Existing::kReplace;
  WT_ASSIGN(Pipeline pipeline, replication_pipeline(arguments.source, arguments.target,
                                                    {arguments.tables, existing, arguments.publication, arguments.slot,
                                                     arguments.schema == "full"}));
  const std::string url = base::pg::public_url(arguments.source);
  // Given only the source, `drop` knows a slot by its name, or by the comment on Waltide's own publication.
  return run_pipeline(arguments.run, {std::move(pipeline)}, true,
                      arguments.slot.empty() ? base::waltide_command("drop {}", url)
                                             : base::waltide_command("drop {} --slot {}", url, arguments.slot));
}

}  // namespace app
