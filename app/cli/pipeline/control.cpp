#include "app/cli/pipeline/control.h"

#include "app/cli/common/node_client.h"
#include "app/cli/common/output.h"
#include "app/runtime/report/cluster_status.h"
#include "base/tasks/worker.h"
#include "base/text/text.h"
#include "base/text/time_text.h"

namespace app {
namespace {

using base::Json;
using base::Result;

Result<Json> ask(const ControlArguments& arguments, const std::string& path, Json request = Json::object()) {
  request.set("name", arguments.name);
  return http_act(arguments.server, path, request);
}

Result<> say(const ControlArguments& arguments, const Json& answer, const std::string& text) {
  print_line(arguments.json ? answer.dump() : text);
  return {};
}

Result<> resolve_dead_letters(const ControlArguments& arguments, const std::string& path, std::string_view done) {
  WT_ASSIGN(const Json answer, ask(arguments, path, Json::object({{"ids", Json::array_of(arguments.ids)}})));
  return say(
      arguments, answer,
      fmt::format("{} {} of sink {}.", done, count_of(answer["count"].integer(), "dead letter"), arguments.name));
}

/// How far the source has come with one table of a backfill's reply. Null if status does not show it yet.
const connectors::BackfillStatus* find_backfill(const ClusterStatus& status, const Json& answer, const Json& table) {
  const connectors::BackfillStatus* found = nullptr;
  for (const SourceEntry& source : status.sources) {
    for (const connectors::BackfillStatus& each : source.details().backfills) {
      // A later request can take the place of ours.
      const bool is_ours = source.name == table["source"].text() && each.sink == answer["sink"].text() &&
                           each.request >= table["request"].integer() &&
                           (each.table == table["table"].text() || each.request == table["request"].integer());
      if (is_ours && (found == nullptr || each.request < found->request)) found = &each;
    }
  }
  return found;
}

/// Prints the progress until the sources have written all rows.
Result<> await_backfill(const ControlArguments& arguments, const Json& answer) {
  constexpr base::Millis kPollInterval{500};
  for (std::string shown;; base::sleep_for({}, kPollInterval)) {
    WT_ASSIGN(const std::string body, http_get(arguments.server, "/v1/status"));
    WT_ASSIGN(const Json json, Json::parse(body));
    const ClusterStatus status = ClusterStatus::from_json(json);
    std::string line;
    for (const Json& table : answer["tables"].items()) {
      const connectors::BackfillStatus* progress = find_backfill(status, answer, table);
      if (progress != nullptr && !progress->error.empty())
        return base::fail("the backfill of table {} has failed: {}", progress->table, progress->error);
      if (!line.empty() || (progress != nullptr && progress->is_finished)) continue;
      line = progress == nullptr ? fmt::format("Waiting for source {}, which must be running.", table["source"].text())
                                 : progress->text();
    }
    if (line.empty()) return {};
    if (std::exchange(shown, line) != line && !arguments.json) print_line(line);
  }
}

}  // namespace

Result<> backfill_command(const ControlArguments& arguments) {
  WT_ASSIGN(const Json answer,
            ask(arguments, "/v1/backfill",
                Json::object({{"tables", Json::array_of(arguments.tables)}, {"where", arguments.where}})));
  std::vector<std::string> names;
  for (const Json& table : answer["tables"].items()) names.push_back(table["table"].text());
  const std::string tables = base::abbreviate(base::join(names, ", "), 400);
  if (!arguments.wait)
    return say(arguments, answer,
               fmt::format("Backfilling {} for sink {}. `waltide status` shows the progress.", tables, arguments.name));
  WT_TRY(await_backfill(arguments, answer));
  return say(arguments, answer,
             fmt::format("The rows of {} are in the log for sink {}. Its lag shows how many it has yet to deliver.",
                         tables, arguments.name));
}

Result<> resync_command(const ControlArguments& arguments) {
  WT_ASSIGN(const Json answer,
            ask(arguments, "/v1/resync", Json::object({{"tables", Json::array_of(arguments.tables)}})));
  const std::string tables = base::abbreviate(base::join(answer["tables"].texts(), ", "), 400);
  return say(arguments, answer,
             answer["begun"].boolean()
                 ? fmt::format("Copying {} again. `waltide status` shows the progress.", tables)
                 : fmt::format("Source {} will copy {} again as soon as it can.", arguments.name, tables));
}

Result<> pause_command(const ControlArguments& arguments) {
  WT_ASSIGN(const Json answer, ask(arguments, "/v1/pause"));
  const std::string& kind = answer["kind"].text();
  return say(arguments, answer,
             fmt::format("Paused {} {}.{}", kind, arguments.name,
                         kind == "source" ? " Its database keeps WAL for it until it is resumed." : ""));
}

Result<> resume_command(const ControlArguments& arguments) {
  WT_ASSIGN(const Json answer, ask(arguments, "/v1/resume", Json::object({{"accept_gap", arguments.accept_gap}})));
  std::string text = fmt::format("Resumed {} {}.", answer["kind"].text(), arguments.name);
  if (arguments.accept_gap && answer["accepted_gaps"].items().empty()) text += " It has no gap to accept.";
  for (const Json& gap : answer["accepted_gaps"].items()) text += "\nAccepted that it has missed " + gap["text"].text();
  for (const Json& gap : answer["open_gaps"].items()) {
    text += fmt::format("\nIt has missed {}. Accept that with --accept-gap.", gap["text"].text());
  }
  return say(arguments, answer, text);
}

Result<> replay_command(const ControlArguments& arguments) {
  WT_ASSIGN(Json count, ask(arguments, "/v1/replay/count", Json::object({{"since", arguments.since}})));
  const int64_t since_ms = count["since_ms"].integer();
  if (!arguments.json) {
    print_line(fmt::format("Sink {} {} send {}{} again, from {}.", arguments.name, arguments.dry_run ? "would" : "will",
                           count["exact"].boolean() ? "" : "up to ", count_of(count["events"].integer(), "event"),
                           since_ms > 0 ? base::time_text(since_ms) : "the start of the log"));
  }
  if (!arguments.dry_run) WT_TRY(ask(arguments, "/v1/replay", Json::object({{"since", since_ms}})));
  count.set("rewound", !arguments.dry_run);
  return say(arguments, count, arguments.dry_run ? "Nothing was changed." : "Rewound.");
}

Result<> dead_list_command(const ControlArguments& arguments) {
  WT_ASSIGN(const Json answer, ask(arguments, "/v1/dead/list", Json::object({{"limit", arguments.limit}})));
  const std::vector<Json>& letters = answer["letters"].items();
  std::vector<std::vector<std::string>> rows = {{"ID", "TIME", "TOPIC", "ATTEMPTS", "ERROR"}};
  for (const Json& letter : letters) {
    rows.push_back({letter["id"].text(), base::time_text(letter["ts_ms"].integer()), letter["topic"].text(),
                    letter["attempts"].text(), letter["error"].text()});
  }
  const int64_t total = answer["total"].integer();
  if (total > std::ssize(letters)) rows.push_back({fmt::format("and {} more; raise --limit", total - letters.size())});
  return say(arguments, answer,
             total == 0 ? fmt::format("Sink {} has no dead letters.", arguments.name) : format_table(rows));
}

Result<> dead_retry_command(const ControlArguments& arguments) {
  return resolve_dead_letters(arguments, "/v1/dead/retry", "Retrying");
}

Result<> dead_drop_command(const ControlArguments& arguments) {
  return resolve_dead_letters(arguments, "/v1/dead/drop", "Dropped");
}

}  // namespace app
