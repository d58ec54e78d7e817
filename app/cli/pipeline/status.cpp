#include "sinks/hook/status.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <set>

#include "app/cli/common/node_client.h"
#include "app/cli/common/output.h"
#include "app/cli/common/progress.h"
#include "app/cli/pipeline/commands.h"
#include "app/node/signals.h"
#include "app/runtime/report/cluster_status.h"
#include "base/config/units.h"
#include "base/tasks/worker.h"
#include "base/text/json.h"
#include "base/text/time_text.h"

namespace app {
namespace {

using base::Json;
using Rows = std::vector<std::vector<std::string>>;

constexpr std::string_view kClearScreen = "\033[H\033[2J";
constexpr base::Millis kRecent = std::chrono::hours(1);

std::string rate_text(double rate) { return fmt::format("{:.{}f}/s", rate, rate > 0 && rate < 10 ? 1 : 0); }

std::string with_fix(const std::string& message, const std::string& fix) {
  return fix.empty() ? message : message + "\n  Fix: " + fix;
}

std::string backlog_text(const connectors::SourceStatus& source) {
  if (!source.wal_held_bytes) return "";
  return fmt::format("{}{} of WAL held{}", source.lag_seconds ? fmt::format("{} s, ", *source.lag_seconds) : "",
                     base::size_text(*source.wal_held_bytes),
                     source.row_store_bytes ? ", row store " + base::size_text(*source.row_store_bytes) : "");
}

std::string backlog_text(const SinkEntry& sink) {
  if (!sink.lag_events || !sink.lag_seconds) return "unknown";
  return *sink.lag_events == 0 ? "caught up" : fmt::format("{} events, {} s", *sink.lag_events, *sink.lag_seconds);
}

/// A table with a row for each source and sink, and remarks below it.
class StatusPage {
 public:
  explicit StatusPage(const ClusterStatus& status) {
    for (const SourceEntry& source : status.sources) pipelines_.insert(source.pipeline);
    for (const SinkEntry& sink : status.sinks) pipelines_.insert(sink.pipeline);
    for (const SourceEntry& source : status.sources) add_source(source);
    for (const SinkEntry& sink : status.sinks) add_sink(sink);
    for (const std::string& warning : status.warnings) remarks_ += "\n\nwarning: " + warning;
  }

  [[nodiscard]] std::string text() const {
    const char* none = "There are no sources or sinks here. `waltide apply FILE` hands a cluster a pipeline.";
    return printable((rows_.size() == 1 ? none : format_table(rows_)) + remarks_);
  }

 private:
  void add_source(const SourceEntry& source) {
    add_component("source", source, backlog_text(source.details()));
    if (const auto& copy = source.details().copy)
      remarks_ += fmt::format("\n\n{} has copied {}", subject_, copy_text(*copy, ::isatty(STDOUT_FILENO) != 0));
    for (const base::TableStatus& table : source.worker.tables) {
      const SourceEntry::TopicStats figures = source.stats_of(table);
      add_table(table, rate_text(figures.rate),
                table.state == base::WorkerState::kCopying ? std::to_string(table.rows_copied) : "",
                figures.lag_events > 0 ? fmt::format("{} events", *figures.lag_events) : "");
    }
  }

  void add_sink(const SinkEntry& sink) {
    add_component("sink", sink, backlog_text(sink));
    if (sink.dead_letters > 0)
      remark(fmt::format("{} in its dead letters; see: waltide dead list {}", *sink.dead_letters, sink.name));
    for (const base::TableStatus& table : sink.worker.tables) {
      if (table.error) add_table(table, "", "", "");
    }
  }

  void add_component(std::string_view kind, const ComponentStatus& component, const std::string& backlog) {
    const base::WorkerStatus& worker = component.worker;
    subject_ = fmt::format("{} {}", kind, pipelines_.size() > 1 ? component.id() : component.name);
    rows_.push_back({subject_, std::string(worker.standby ? "standing by" : component.state_name()),
                     component.nodes.empty() ? "-" : fmt::format("{}", fmt::join(component.nodes, ",")),
                     rate_text(component.rate), std::to_string(worker.events), backlog});
    if (worker.error) {
      remark(with_fix(worker.error->message, worker.error->fix));
      const auto* hook = worker.details_as<sinks::hook::HookStatus>();
      if (hook != nullptr && hook->next_attempt) remarks_ += "\n  Next attempt: " + *hook->next_attempt;
    } else if (!worker.recent_errors.empty() && base::unix_ms() - worker.recent_errors[0].time_ms < kRecent.count()) {
      const base::RecentError& last = worker.recent_errors[0];
      remark(fmt::format("last error, at {}: {}", base::time_text(last.time_ms), with_fix(last.message, last.fix)));
    }
    if (const auto* source = worker.details_as<connectors::SourceStatus>()) {
      for (const connectors::BackfillStatus& backfill : source->backfills) {
        if (!backfill.is_finished || !backfill.error.empty())
          remark(fmt::format("for sink {}, {}", backfill.sink, backfill.text()));
      }
    }
    for (const std::string& warning : component.warnings) remark("warning: " + warning);
  }

  void add_table(const base::TableStatus& table, const std::string& rate, const std::string& rows,
                 const std::string& lag) {
    rows_.push_back({"  " + table.name, std::string(base::state_name(table.state)), "", rate, rows,
                     table.rows_expected ? fmt::format("of about {} rows", *table.rows_expected) : lag});
    if (table.error) remark(with_fix(table.error->message, table.error->fix));
  }

  void remark(const std::string& text) { remarks_ += fmt::format("\n\n{}: {}", subject_, text); }

  std::set<std::string> pipelines_;
  Rows rows_ = {{"NAME", "STATE", "NODES", "RATE", "EVENTS", "LAG"}};
  std::string subject_;  ///< The source or sink that was added last.
  std::string remarks_;
};

base::Result<std::string> fetch(const StatusArguments& arguments) {
  WT_ASSIGN(const std::string body, http_get(arguments.server, "/v1/status"));
  const base::Result<Json> status = Json::parse(body);
  if (!status || !status->has("sources"))
    return base::fail("{} is not a Waltide node", arguments.server).fix("check --server");
  return arguments.json ? status->dump() : StatusPage(ClusterStatus::from_json(*status)).text();
}

}  // namespace

base::Result<> status_command(const StatusArguments& arguments) {
  WT_ASSIGN(std::string text, fetch(arguments));
  if (!arguments.watch) {
    print_line(text);
    return {};
  }
  const std::stop_token stop = stop_on_signal();
  const bool redraws = !arguments.json && ::isatty(STDOUT_FILENO) != 0;
  while (print_line(fmt::format("{}{}", redraws ? kClearScreen : "", text)) &&
         base::sleep_for(stop, base::Seconds(1))) {
    // A node that restarts is worth waiting for.
    const base::Result<std::string> next = fetch(arguments);
    text = next ? *next : arguments.json ? Json::object({{"error", next.error().text()}}).dump() : next.error().text();
  }
  return {};
}

}  // namespace app
