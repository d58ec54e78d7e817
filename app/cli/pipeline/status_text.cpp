#include "app/cli/pipeline/status_text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "app/cli/common/output.h"
#include "app/cli/common/progress.h"
#include "base/config/units.h"
#include "base/text/command_text.h"
#include "base/text/duration_text.h"
#include "base/text/text.h"
#include "base/text/time_text.h"
#include "sinks/hook/status.h"

namespace app {
namespace {

using base::duration_text;
using sinks::hook::HookStatus;
using Rows = std::vector<std::vector<std::string>>;
using Remarks = std::vector<std::string>;

constexpr base::Millis kRecent = std::chrono::hours(1);

std::string rate_text(double rate) { return fmt::format("{:.{}f}/s", rate, rate > 0 && rate < 10 ? 1 : 0); }

std::string with_fix(const std::string& message, const std::string& fix) {
  return fix.empty() ? message : message + "\n  Fix: " + fix;
}

std::string nodes_text(const ComponentStatus& component) {
  return component.nodes.empty() ? "-" : fmt::format("{}", fmt::join(component.nodes, ","));
}

std::string lag_text(const SourceEntry& source) {
  const connectors::SourceStatus& details = source.details();
  std::string text = details.lag_seconds ? duration_text(*details.lag_seconds) : "unknown";
  if (details.wal_held_bytes) text += fmt::format(", {} of WAL held", base::size_text(*details.wal_held_bytes));
  if (details.row_store_bytes) text += ", row store " + base::size_text(*details.row_store_bytes);
  return text;
}

std::string lag_text(const SinkEntry& sink) {
  if (!sink.lag_events || !sink.lag_seconds) return "unknown";
  if (*sink.lag_events > 0)
    return fmt::format("{}, {}", count_of(*sink.lag_events, "event"), duration_text(*sink.lag_seconds));
  if (*sink.lag_seconds > 0) return duration_text(*sink.lag_seconds) + ", at the source";
  const base::WorkerState state = sink.worker.state;
  return state == base::WorkerState::kCopying || state == base::WorkerState::kPreparing ? "the rest of a copy"
                                                                                        : "caught up";
}

std::string problem_text(const Problem& problem) {
  return with_fix((problem.level == HealthLevel::kWarning ? "warning: " : "") + problem.message, problem.fix);
}

/// Its problems, with a failing hook's last reply and next attempt.
Remarks problem_remarks(const ComponentStatus& component) {
  Remarks remarks;
  const auto* hook = component.worker.details_as<HookStatus>();
  for (const Problem& problem : component.health.problems) {
    std::string& text = remarks.emplace_back(problem_text(problem));
    if (hook == nullptr || (problem.kind != "retrying" && problem.kind != "failed")) continue;
    if (hook->reply) text += "\n  Its reply began: " + base::Json(*hook->reply).dump();
    if (hook->next_attempt) text += "\n  Next attempt: " + *hook->next_attempt;
  }
  return remarks;
}

Remarks copy_remarks(const SourceEntry& source, bool has_terminal) {
  const connectors::SourceStatus& details = source.details();
  Remarks remarks;
  for (const connectors::CopyGroup& group : details.copies)
    remarks.push_back((source.is_paused ? "it was " : "") + group.text());
  if (details.copy) remarks.push_back("has copied " + copy_text(*details.copy, has_terminal));
  for (const connectors::BackfillStatus& backfill : details.backfills) {
    if (!backfill.is_finished || !backfill.error.empty())
      remarks.push_back(fmt::format("for sink {}, {}", backfill.sink, backfill.text()));
  }
  return remarks;
}

std::vector<std::string> table_row(const SourceEntry& source, const base::TableStatus& table) {
  const SourceEntry::TopicStats figures = source.stats_of(table);
  const std::string lag = figures.lag_events > 0 ? count_of(*figures.lag_events, "event") : "";
  return {"  " + table.name,
          std::string(source.state_name(table)),
          "",
          "",
          rate_text(figures.rate),
          table.state == base::WorkerState::kCopying || table.rows_copied > 0 || table.rows_expected
              ? std::to_string(table.rows_copied)
              : "",
          table.rows_expected ? "of about " + count_of(static_cast<int64_t>(*table.rows_expected), "row") : lag};
}

class Overview {
 public:
  Overview(const ClusterStatus& status, bool has_terminal) : health_(status.health) {
    for (const SourceEntry& source : status.sources) pipelines_.insert(source.pipeline);
    for (const SinkEntry& sink : status.sinks) pipelines_.insert(sink.pipeline);
    for (const SourceEntry& source : status.sources) {
      add_component("source", source, lag_text(source));
      for (const std::string& text : copy_remarks(source, has_terminal)) remark(text);
      for (const base::TableStatus& table : source.worker.tables) rows_.push_back(table_row(source, table));
    }
    for (const SinkEntry& sink : status.sinks) {
      add_component("sink", sink, lag_text(sink));
      for (const base::TableStatus& table : sink.worker.tables) {
        if (table.error) rows_.push_back({"  " + table.name, std::string(sink.state_name(table))});
      }
    }
    for (const Problem& problem : health_.problems) remarks_ += "\n\n" + problem_text(problem);
  }

  [[nodiscard]] std::string text() const {
    if (rows_.size() == 1)
      return fmt::format("There are no sources or sinks here. `{}` hands a cluster a pipeline.{}",
                         base::waltide_command("apply FILE"), remarks_);
    return fmt::format("{}{}\n\nHealth: {} ({})", format_table(rows_), remarks_, health_.label,
                       level_name(health_.level));
  }

 private:
  void add_component(std::string_view kind, const ComponentStatus& component, const std::string& lag) {
    const base::WorkerStatus& worker = component.worker;
    const std::string state(worker.standby && !worker.error ? "standing by" : component.state_name());
    const Health& health = component.health;
    subject_ = fmt::format("{} {}", kind, pipelines_.size() > 1 ? component.id() : component.name);
    rows_.push_back({subject_, state, health.label == state ? std::string(level_name(health.level)) : health.label,
                     nodes_text(component), rate_text(component.rate), std::to_string(worker.events), lag});
    for (const std::string& text : problem_remarks(component)) remark(text);
    // A problem names only the first table that has failed.
    for (size_t failed = 0; const base::TableStatus& table : worker.tables) {
      if (table.error && failed++ > 0) remark(with_fix(table.error->message, table.error->fix));
    }
    if (worker.error || worker.recent_errors.empty()) return;
    if (const base::RecentError& last = worker.recent_errors[0]; base::unix_ms() - last.time_ms < kRecent.count())
      remark(fmt::format("last error, at {}: {}", base::time_text(last.time_ms), with_fix(last.message, last.fix)));
  }

  void remark(const std::string& text) { remarks_ += fmt::format("\n\n{}: {}", subject_, text); }

  const Health health_;
  std::set<std::string> pipelines_;
  Rows rows_ = {{"NAME", "STATE", "HEALTH", "NODES", "RATE", "EVENTS", "LAG"}};
  std::string subject_;  ///< The source or sink that was added last.
  std::string remarks_;
};

std::string section(std::string_view title, const Remarks& remarks) {
  return remarks.empty() ? "" : fmt::format("\n\n{}:\n- {}", title, base::join(remarks, "\n- "));
}

Rows common_facts(std::string_view kind, const ComponentStatus& component, const std::string& lag) {
  return {{std::string(kind), component.id()},
          {"Health", fmt::format("{} ({})", component.health.label, level_name(component.health.level))},
          {"State", std::string(component.state_name())},
          {"Nodes", nodes_text(component)},
          {"Events", fmt::format("{}, now {}", component.worker.events, rate_text(component.rate))},
          {"Lag", lag}};
}

std::string common_sections(const ComponentStatus& component) {
  Remarks delays(component.worker.delays.size());
  std::ranges::transform(component.worker.delays, delays.begin(),
                         [](const base::Error& delay) { return with_fix(delay.message, delay.fix); });
  Remarks tables;
  for (const base::TableStatus& table : component.worker.tables) {
    if (table.error) tables.push_back(with_fix(table.error->message, table.error->fix));
  }
  Remarks errors(component.worker.recent_errors.size());
  std::ranges::transform(component.worker.recent_errors, errors.begin(), [](const base::RecentError& error) {
    return fmt::format("{}  {}", base::time_text(error.time_ms), error.message);
  });
  return section("Problems", problem_remarks(component)) + section("Where the time goes", delays) +
         section("Failed tables", tables.size() > 1 ? tables : Remarks()) + section("Recent errors", errors);
}

}  // namespace

std::string status_overview(const ClusterStatus& status, bool has_terminal) {
  return printable(Overview(status, has_terminal).text());
}

std::string status_detail(const SourceEntry& source, bool has_terminal) {
  Rows facts = common_facts("Source", source, lag_text(source));
  facts.push_back({"Tables", std::to_string(source.worker.tables.size())});
  return printable(format_table(facts) + section("Copies", copy_remarks(source, has_terminal)) +
                   common_sections(source));
}

std::string status_detail(const SinkEntry& sink) {
  Rows facts = common_facts("Sink", sink, lag_text(sink));
  if (const auto* hook = sink.worker.details_as<HookStatus>(); hook != nullptr && hook->requests) {
    const sinks::hook::RequestTimes& times = *hook->requests;
    facts.push_back({"Requests", fmt::format("median {}, 99th percentile {}; {} of the last {} failed",
                                             duration_text(times.median_seconds), duration_text(times.p99_seconds),
                                             times.failed, times.count)});
  }
  if (sink.dead_letters) facts.push_back({"Dead letters", std::to_string(*sink.dead_letters)});
  return printable(format_table(facts) + common_sections(sink));
}

}  // namespace app
