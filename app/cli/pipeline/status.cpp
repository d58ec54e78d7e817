#include <unistd.h>

#include <set>

#include "app/cli/common/node_client.h"
#include "app/cli/common/output.h"
#include "app/cli/common/progress.h"
#include "app/cli/pipeline/commands.h"
#include "app/node/signals.h"
#include "base/config/units.h"
#include "base/tasks/worker.h"
#include "base/text/json.h"
#include "base/text/text.h"
#include "base/text/time_text.h"

namespace app {
namespace {

using base::Json;
using Rows = std::vector<std::vector<std::string>>;

constexpr std::string_view kClearScreen = "\033[H\033[2J";
constexpr base::Millis kRecent = std::chrono::hours(1);

std::string rate_text(const Json& rate) {
  const double value = base::parse_number<double>(rate.text()).value_or(0);
  return fmt::format("{:.{}f}/s", value, value > 0 && value < 10 ? 1 : 0);
}

std::string backlog_text(const Json& worker) {
  if (worker.has("wal_held_bytes")) {
    if (worker["wal_held_bytes"].is_null()) return "";
    const Json& store = worker["row_store_bytes"];
    const Json& late = worker["lag_seconds"];
    return fmt::format("{}{} of WAL held{}", late.is_null() ? "" : late.text() + " s, ",
                       base::size_text(worker["wal_held_bytes"].unsigned_integer()),
                       store.is_null() ? "" : ", row store " + base::size_text(store.unsigned_integer()));
  }
  if (worker["lag_events"].is_null()) return "unknown";
  if (worker["lag_events"].integer() == 0) return "caught up";
  return fmt::format("{} events, {} s", worker["lag_events"].text(), worker["lag_seconds"].text());
}

std::string table_backlog_text(const Json& table) {
  if (table.has("rows_expected")) return fmt::format("of about {} rows", table["rows_expected"].text());
  return table["lag_events"].integer() > 0 ? table["lag_events"].text() + " events" : "";
}

/// What there is to say below the table.
std::vector<std::string> remarks_on(const Json& entry) {
  std::vector<std::string> remarks;
  if (!entry["error"].is_null()) {
    std::string& remark = remarks.emplace_back(entry[entry.has("message") ? "message" : "error"].text());
    if (!entry["fix"].is_null()) remark += "\n  Fix: " + entry["fix"].text();
    if (!entry["next_attempt"].is_null()) remark += "\n  Next attempt: " + entry["next_attempt"].text();
  } else if (!entry["recent_errors"].items().empty()) {
    const Json& last = entry["recent_errors"].items().front();
    if (base::unix_ms() - last["time_ms"].integer() < kRecent.count()) {
      remarks.push_back(fmt::format("last error, at {}: {}{}", base::time_text(last["time_ms"].integer()),
                                    last["message"].text(),
                                    last["fix"].is_null() ? "" : "\n  Fix: " + last["fix"].text()));
    }
  }
  for (const Json& warning : entry["warnings"].items()) remarks.push_back("warning: " + warning.text());
  if (const int64_t count = entry["dead_letters"].integer(); count > 0) {
    remarks.push_back(fmt::format("{} in its dead letters; see: waltide dead list {}", count, entry["name"].text()));
  }
  return remarks;
}

std::string render_status(const Json& status) {
  std::set<std::string> pipelines;
  for (const char* kind : {"sources", "sinks"}) {
    for (const Json& worker : status[kind].items()) pipelines.insert(worker["pipeline"].text());
  }
  Rows rows = {{"NAME", "STATE", "NODES", "RATE", "EVENTS", "LAG"}};
  std::string errors;
  const auto note_error = [&](const std::string& subject, const Json& entry) {
    for (const std::string& remark : remarks_on(entry)) errors += fmt::format("\n\n{}: {}", subject, remark);
  };
  for (const std::string kind : {"source", "sink"}) {
    for (const Json& worker : status[kind + "s"].items()) {
      const std::string subject = fmt::format(
          "{} {}{}", kind, pipelines.size() > 1 ? worker["pipeline"].text() + "." : "", worker["name"].text());
      const std::string nodes = base::join(worker["nodes"].texts(), ",");
      rows.push_back({subject, worker["standby"].boolean() ? "standing by" : worker["state"].text(),
                      nodes.empty() ? "-" : nodes, rate_text(worker["rate"]), worker["events"].text(),
                      backlog_text(worker)});
      note_error(subject, worker);
      if (!worker["copy"].is_null())
        errors += fmt::format("\n\n{} has copied {}", subject, copy_text(worker["copy"], ::isatty(STDOUT_FILENO) != 0));
      for (const Json& table : worker["tables"].items()) {
        if (kind == "sink" && table["error"].is_null()) continue;
        rows.push_back({"  " + table["name"].text(), table["state"].text(), "",
                        table.has("rate") ? rate_text(table["rate"]) : "", table["rows_copied"].text(),
                        table_backlog_text(table)});
        note_error(subject, table);
      }
    }
  }
  for (const Json& warning : status["warnings"].items()) errors += "\n\nwarning: " + warning.text();
  const char* none = "There are no sources or sinks here. `waltide apply FILE` hands a cluster a pipeline.";
  return printable((rows.size() == 1 ? none : format_table(rows)) + errors);
}

base::Result<std::string> fetch(const StatusArguments& arguments) {
  WT_ASSIGN(const std::string body, http_get(arguments.server, "/v1/status"));
  const base::Result<Json> status = Json::parse(body);
  if (!status || !status->has("sources"))
    return base::fail("{} is not a Waltide node", arguments.server).fix("check --server");
  return arguments.json ? status->dump() : render_status(*status);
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
