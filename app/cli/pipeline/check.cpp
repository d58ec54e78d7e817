#include <algorithm>
#include <array>
#include <set>

#include "app/checks/checks.h"
#include "app/checks/cluster_check.h"
#include "app/checks/registry_check.h"
#include "app/cli/common/output.h"
#include "app/cli/pipeline/commands.h"
#include "app/node/host.h"
#include "app/pipeline/pipeline_file.h"
#include "base/postgres/connection.h"
#include "base/text/json.h"
#include "sinks/hook/kind/checks.h"
#include "sinks/hook/kind/kind.h"

namespace app {
namespace {

using base::Result;
using Severity = Finding::Severity;

std::string_view severity_name(Severity severity) {
  constexpr std::array kNames = {"ok", "warning", "error", "error"};
  return kNames.at(static_cast<size_t>(severity));
}

std::vector<Finding> check_databases(const Pipeline& pipeline) {
  std::vector<Finding> all;
  for (const Source& source : pipeline.sources)
    std::ranges::move(check_source(pipeline, source, true), std::back_inserter(all));
  for (const Sink& sink : pipeline.sinks) {
    const sinks::hook::HookConfig* hook = sinks::hook::HookConfig::of(sink);
    if (hook == nullptr || sink.spec.topics.empty()) continue;
    if (auto found = check_registry(hook->options().registry, "sink " + sink.spec.name, sink.spec.topics.front()))
      all.push_back(*std::move(found));
  }
  // The others are checked with their sources.
  for (const Sink& sink : pipeline.sinks) {
    const sinks::hook::HookConfig* hook = sinks::hook::HookConfig::of(sink);
    if (hook == nullptr || !sink.spec.from.empty()) continue;
    if (!hook->options().lookups.empty() && !pipeline.sources.empty()) continue;
    if (const Result<> reached = hook->check_endpoint({}); !reached)
      all.push_back({Severity::kProblem, "sink " + sink.spec.name, reached.error()});
    for (const sinks::Finding& finding : sinks::hook::check_lookups_alone(hook->options()))
      all.push_back({finding.severity, "sink " + sink.spec.name, finding.error});
  }
  return all;
}

Result<> apply_fix(const Finding& finding) {
  WT_ASSIGN(auto connection, base::pg::Connection::open(finding.source_url));
  // The application's statements queue behind a statement that waits for its lock.
  WT_TRY(connection.run("set local lock_timeout = '500ms'; " + finding.sql));
  return {};
}

/// Gives what it did and what it could not do, as findings.
std::vector<Finding> apply_fixes(const std::vector<Finding>& findings) {
  std::vector<Finding> outcomes;
  std::set<std::pair<std::string, std::string>> tried;
  for (const Finding& finding : findings) {
    if (finding.sql.empty() || !tried.emplace(finding.source_url, finding.sql).second) continue;
    const Result<> applied = apply_fix(finding);
    outcomes.push_back({applied ? Severity::kFine : Severity::kWarning, finding.subject,
                        applied ? base::fail("ran {}", finding.sql).error()
                                : base::within(applied.error(), "could not run {}", finding.sql).error()});
  }
  return outcomes;
}

void print(const std::vector<Finding>& findings, bool passed, bool json) {
  base::Json list = base::Json::array();
  for (const Finding& finding : findings) {
    const base::Error& error = finding.error;
    list.push(base::Json::object({{"severity", severity_name(finding.severity)},
                                  {"subject", finding.subject},
                                  {"message", error.message},
                                  {"fix", error.fix.empty() ? base::Json() : error.fix}}));
    if (json) continue;
    print_line(fmt::format("{:<8} {}: {}", severity_name(finding.severity), finding.subject, error.message));
    if (!error.fix.empty()) print_line("         Fix: " + error.fix);
  }
  if (json) print_line(base::Json::object({{"ok", passed}, {"findings", list}}).dump());
}

}  // namespace

Result<> check_command(const CheckArguments& arguments) {
  WT_ASSIGN(Pipeline pipeline, load_pipeline(arguments.file));
  for (Source& source : pipeline.sources) configure_source(source, arguments.host);
  std::vector<Finding> findings = {
      {Severity::kFine, "pipeline " + pipeline.name, base::fail("the file is valid").error()}};
  if (arguments.fix) std::ranges::move(apply_fixes(check_databases(pipeline)), std::back_inserter(findings));
  if (!arguments.offline) std::ranges::move(check_databases(pipeline), std::back_inserter(findings));
  if (!arguments.offline && !arguments.host.brokers.empty()) {
    std::ranges::move(check_cluster(pipeline, arguments.host.brokers), std::back_inserter(findings));
  }

  const auto problems =
      std::ranges::count_if(findings, [](const Finding& finding) { return finding.severity >= Severity::kProblem; });
  print(findings, problems == 0, arguments.json);
  if (problems == 0) return {};
  base::Error error = base::fail("found {} problem{}", problems, problems == 1 ? "" : "s").error();
  if (!arguments.fix && std::ranges::any_of(findings, [](const Finding& finding) { return !finding.sql.empty(); })) {
    error.fix = "--fix runs the SQL that fixes a source's tables";
  }
  return base::Failure(error);
}

}  // namespace app
