#include "app/runtime/status/health_rules.h"

#include <algorithm>
#include <map>

#include "app/runtime/status/end_to_end_lag.h"
#include "base/text/command_text.h"
#include "base/text/duration_text.h"
#include "sinks/hook/consume/gaps.h"

namespace app {
namespace {

using base::WorkerState;
using enum HealthLevel;

constexpr double kLosingGroundSeconds = 15;
constexpr double kBehindSeconds = 60;
constexpr double kStalledSeconds = 300;

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// Collects problems, each with the label that it gives its source or sink if it is the worst.
class Findings {
 public:
  void add(HealthLevel level, std::string kind, std::string label, const base::Error& error) {
    found_.emplace(level, std::pair(Problem{level, std::move(kind), error.message, error.fix}, std::move(label)));
  }

  /// `text` is as Error::text() gives it.
  void add_warning(const std::string& text, HealthLevel level = kWarning) {
    constexpr std::string_view kFix = ". Fix: ";
    const size_t fix = text.find(kFix);
    add(level, "warning", "warning",
        {.message = text.substr(0, fix), .fix = fix == std::string::npos ? "" : text.substr(fix + kFix.size())});
  }

  /// `level` and `label` hold unless a problem is worse.
  [[nodiscard]] Health health(HealthLevel level, std::string label) const {
    Health health{level, std::move(label)};
    if (!found_.empty() && found_.begin()->first > level)
      health = {found_.begin()->first, found_.begin()->second.second};
    for (const auto& [rank, finding] : found_) health.problems.push_back(finding.first);
    return health;
  }

 private:
  std::multimap<HealthLevel, std::pair<Problem, std::string>, std::greater<>> found_;
};

Health health_of(const ComponentStatus& component, const Findings& findings) {
  const base::WorkerStatus& worker = component.worker;
  if (component.is_paused) return findings.health(kIdle, "paused");
  if (worker.standby) return findings.health(kIdle, "standing by");
  return findings.health(worker.state == WorkerState::kStreaming ? kOk : kBusy, std::string(component.state_name()));
}

void find_errors(const ComponentStatus& component, Findings& findings) {
  const base::WorkerStatus& worker = component.worker;
  if (component.is_paused) return;
  if (worker.error && worker.state >= WorkerState::kRetrying) {
    const std::string state(base::state_name(worker.state));
    findings.add(kCritical, state, state, *worker.error);
  }
  std::optional<base::Error> first;
  int64_t count = 0;
  for (const base::TableStatus& table : worker.tables) {
    if (!table.error || (worker.error && worker.error->message == table.error->message)) continue;
    if (count++ == 0) first = table.error;
  }
  if (count > 1) first->message += fmt::format(" (and {})", counted(count - 1, "more table"));
  if (first) findings.add(kCritical, "table", counted(count, "table") + " failed", *first);
}

/// `allowance` is the lag that its settings ask for.
void find_lag(const ComponentStatus& component, double lag, double allowance, Findings& findings) {
  const double excess = lag - allowance;
  // Its error says why.
  if (component.worker.state >= WorkerState::kRetrying) return;
  if (component.is_paused || excess < (component.is_losing_ground ? kLosingGroundSeconds : kBehindSeconds)) return;
  // A copy is read faster than most targets take it, so its rows queue up in the log.
  const bool is_copying = component.worker.state == WorkerState::kCopying;
  if (is_copying && excess < kStalledSeconds) return;
  const bool is_stalled = component.is_losing_ground && excess >= kStalledSeconds && !is_copying;
  const std::string amount = base::duration_text(lag);
  base::Error error{
      .message = fmt::format("it is {} behind{}", amount, component.is_losing_ground ? ", and losing ground" : ""),
      .fix = "no single wait explains it, so see whether a machine is short of processor time or disk speed"};
  if (!component.worker.delays.empty()) {
    error.message += ": " + component.worker.delays.front().message;
    error.fix = component.worker.delays.front().fix;
  }
  findings.add(is_stalled ? kCritical : kWarning, "behind", amount + " behind", error);
}

Health judge_source(const SourceEntry& source) {
  Findings findings;
  const base::WorkerStatus& worker = source.worker;
  find_errors(source, findings);
  if (worker.error && worker.state < WorkerState::kRetrying) findings.add(kCritical, "failed", "failed", *worker.error);
  if (const std::optional<double> lag = source.details().lag_seconds) {
    find_lag(source, *lag, 0, findings);
  } else if (!source.is_paused && !worker.standby && worker.state == WorkerState::kStreaming) {
    findings.add(kUnknown, "lag_unknown", "lag unknown",
                 {.message = "its lag is not known, because its database has not answered lately"});
  }
  if (source.is_paused && source.details().is_slot_lost) {
    findings.add(kCritical, "slot_lost", "slot lost",
                 {.message = "its replication slot was dropped or has lost its WAL, so changes are being lost",
                  .fix = fmt::format("run `{}`, which makes a new slot and copies the tables again",
                                     base::waltide_command("resume {}", source.id()))});
  }
  for (const base::Error& delay : worker.delays) {
    if (delay.kind != base::ErrorKind::kTransient) findings.add(kWarning, "blocked", "blocked", delay);
  }
  for (const std::string& warning : source.warnings) findings.add_warning(warning);
  return health_of(source, findings);
}

void find_source_wait(const SourceWait& wait, Findings& findings) {
  const auto add = [&](HealthLevel level, std::string why, std::string fix) {
    findings.add(level, "waiting", "waiting for " + wait.source,
                 {.message = fmt::format("it is waiting for source {}, {}", wait.source, why), .fix = std::move(fix)});
  };
  const auto add_unknown = [&](std::string_view why) {
    findings.add(kUnknown, "lag_unknown", "lag unknown",
                 {.message = fmt::format("how far it is behind source {} is not known, because {}", wait.source, why)});
  };
  const std::string look = fmt::format("see `{}`", base::waltide_command("status {}", wait.id));
  switch (wait.cause) {
    case SourceWait::Cause::kNotHere:
      return add_unknown("another process runs that");
    case SourceWait::Cause::kLagUnknown:
      return add_unknown("that source's own lag is not");
    case SourceWait::Cause::kPaused:
      return add(kIdle, "which is paused", fmt::format("run `{}`", base::waltide_command("resume {}", wait.id)));
    case SourceWait::Cause::kNotReady:
      return add(kBusy, "which is starting", "");
    case SourceWait::Cause::kFailing:
      return add(kWarning, "which has an error", look);
    case SourceWait::Cause::kTableFailing:
      return add(kWarning, fmt::format("which cannot capture table {}", wait.table), look);
  }
}

/// A hook shows a gap or a missing table as its error while it has no other, so this reports them in its place.
void find_hook_problems(const SinkEntry& sink, const sinks::hook::HookStatus& hook, Findings& findings) {
  if (!hook.gaps.empty()) {
    base::Error error = sinks::hook::gap_error(hook.gaps, {sink.pipeline, sink.name});
    if (hook.is_stopped_by_gap) error.message += ". With `on_gap: stop`, it sends nothing until that is accepted";
    findings.add(kCritical, "gap", "has a gap", error);
  }
  if (hook.missing_table) findings.add(kCritical, "missing_table", "table missing", *hook.missing_table);
}

Health judge_sink(SinkEntry sink, const std::vector<SourceEntry>& sources) {
  Findings findings;
  const auto* hook = sink.worker.details_as<sinks::hook::HookStatus>();
  const bool has_hook_problem = hook != nullptr && (!hook->gaps.empty() || hook->missing_table);
  if (has_hook_problem && hook->is_stopped_by_gap) sink.worker.error.reset();
  find_errors(sink, findings);
  if (has_hook_problem) {
    find_hook_problems(sink, *hook, findings);
  } else if (sink.worker.error && sink.worker.state < WorkerState::kRetrying) {
    findings.add(kCritical, "failed", "failed", *sink.worker.error);
  }
  if (sink.lag_seconds) find_lag(sink, *sink.lag_seconds, hook == nullptr ? 0 : hook->batch_wait_seconds, findings);
  if (!sink.lag_events) {
    findings.add(kUnknown, "lag_unknown", "lag unknown", {.message = "its lag is not known: " + sink.why_unmeasured});
  }
  const std::vector<SourceWait> waits = sink.is_paused ? std::vector<SourceWait>() : source_waits(sink, sources);
  for (const SourceWait& wait : waits) find_source_wait(wait, findings);
  if (const int64_t letters = sink.dead_letters.value_or(0); letters > 0) {
    findings.add(kWarning, "dead_letters", counted(letters, "dead letter"),
                 {.message = fmt::format("it has {} in its dead letters, to retry or drop", letters),
                  .fix = fmt::format("`{}` shows them", base::waltide_command("dead list {}", sink.id()))});
  }
  for (const std::string& warning : sink.warnings) findings.add_warning(warning);
  // It is not busy with a copy whose source is paused.
  const bool is_held = std::ranges::count(waits, SourceWait::Cause::kPaused, &SourceWait::cause) > 0;
  if (is_held && sink.worker.state == WorkerState::kPreparing) return findings.health(kOk, "");
  return health_of(sink, findings);
}

std::string overall_label(const ClusterStatus& status, const std::vector<const ComponentStatus*>& components) {
  const HealthLevel level = status.health.level;
  const auto count = [&](const auto& matches) { return std::ranges::count_if(components, matches); };
  const auto ailing = count([](const ComponentStatus* each) { return each->health.level >= kWarning; });
  const std::vector<Problem>& own = status.health.problems;
  if (!own.empty() && own.front().level == kCritical && own.front().kind == "cluster") return "Cluster failing";
  if (ailing > 0) return fmt::format("{} {} attention", ailing, ailing == 1 ? "needs" : "need");
  if (level == kUnknown || status.lacks_pipelines) return "Not known";
  if (!own.empty()) return own.front().kind == "cluster" ? "Cluster degraded" : counted(std::ssize(own), "warning");
  if (components.empty()) return "No pipeline";
  if (level == kBusy) {
    const auto is_in = [](WorkerState state) {
      return [state](const ComponentStatus* each) { return !each->is_paused && each->worker.state == state; };
    };
    if (count(is_in(WorkerState::kCopying)) > 0) return "Copying";
    return count(is_in(WorkerState::kPreparing)) > 0 ? "Preparing" : "Starting";
  }
  const auto paused = count([](const ComponentStatus* each) { return each->is_paused; });
  if (level == kIdle) return paused > 0 ? fmt::format("{} paused", paused) : "Standing by";
  return "Healthy";
}

}  // namespace

std::vector<Problem> cluster_problems(const base::Json& cluster) {
  const auto problem = [](HealthLevel level, std::string message) {
    return Problem{level, "cluster", std::move(message),
                   fmt::format("see `{}`", base::waltide_command("cluster status"))};
  };
  if (cluster["leader"].is_null())
    return {problem(kCritical, "this node hears no controller leader, so it cannot tell how the cluster is")};
  std::vector<Problem> problems;
  const auto add = [&](HealthLevel level, int64_t count, std::string_view noun, std::string_view what) {
    if (count > 0) problems.push_back(problem(level, fmt::format("{} {}", counted(count, noun), what)));
  };
  const base::Json& partitions = cluster["partitions"];
  add(kCritical, partitions["offline"].integer(), "partition", "without a leader");
  add(kCritical, partitions["below_minimum"].integer(), "partition", "with too few replicas in sync to take writes");
  add(kWarning, partitions["under_replicated"].integer(), "partition", "under-replicated");
  const auto is_down = [](const base::Json& node) {
    return node["state"].text() != "live" && node["state"].text() != "decommissioned";
  };
  add(kWarning, std::ranges::count_if(cluster["nodes"].items(), is_down), "node", "down");
  return problems;
}

void judge_health(ClusterStatus& status, std::vector<Problem> of_cluster) {
  std::vector<const ComponentStatus*> components;
  components.reserve(status.sources.size() + status.sinks.size());
  for (SourceEntry& source : status.sources) {
    source.health = judge_source(source);
    components.push_back(&source);
  }
  for (SinkEntry& sink : status.sinks) {
    sink.health = judge_sink(sink, status.sources);
    components.push_back(&sink);
  }
  Findings findings;
  for (Problem& problem : of_cluster)
    findings.add(problem.level, problem.kind, "",
                 {.message = std::move(problem.message), .fix = std::move(problem.fix)});
  for (const std::string& warning : status.warnings)
    findings.add_warning(warning, status.lacks_pipelines ? kCritical : kWarning);
  HealthLevel level = components.empty() ? kIdle : kOk;
  for (const ComponentStatus* component : components) level = std::max(level, component->health.level);
  status.health = findings.health(level, "");
  status.health.label = overall_label(status, components);
}

}  // namespace app
