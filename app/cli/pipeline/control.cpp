#include "app/cli/pipeline/control.h"

#include <algorithm>

#include "app/cli/common/node_client.h"
#include "app/cli/common/output.h"
#include "app/pipeline/point_in_time.h"
#include "app/runtime/report/cluster_status.h"
#include "base/net/url.h"
#include "base/tasks/worker.h"
#include "base/text/command_text.h"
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

/// What the node says that the request waits for, as a sentence to append. Empty if it waits for nothing.
std::string waiting_note(const Json& answer) {
  return answer["waiting"].is_null() ? "" : fmt::format(" But {}.", answer["waiting"].text());
}

std::string accepted_gaps_text(const Json& gaps) {
  std::string text;
  for (const Json& gap : gaps.items())
    text += fmt::format("\nAccepted that it has missed {}. That was gap {}.", gap["text"].text(), gap["id"].text());
  return printable(text);
}

std::string open_gaps_text(const ControlArguments& arguments, const Json& gaps) {
  std::string text;
  std::vector<std::string> ids;
  for (const Json& gap : gaps.items())
    text += fmt::format("\nGap {}: it has missed {}.", ids.emplace_back(gap["id"].text()), gap["text"].text());
  if (ids.empty()) return "";
  return printable(text) +
         "\nTo accept that, run: " + base::waltide_command("gap accept {} {}", arguments.name, base::join(ids, ","));
}

/// Text from an event or an endpoint, on one line.
std::string letter_cell(const Json& value, size_t max_bytes) {
  if (value.is_null()) return "-";
  std::string text = printable(base::abbreviate(value.text(), max_bytes));
  std::ranges::replace_if(text, [](char each) { return each == '\n' || each == '\t'; }, ' ');
  return text;
}

std::vector<std::string> letter_cells(std::vector<std::string> first, const Json& letter) {
  constexpr size_t kKeyCellBytes = 60;
  constexpr size_t kErrorCellBytes = 1000;
  first.insert(first.end(), {letter["number"].text(), letter_cell(letter["operation"], kKeyCellBytes),
                             letter_cell(letter["key"], kKeyCellBytes), letter_cell(letter["error"], kErrorCellBytes)});
  return first;
}

/// It leaves out what was not given, since an empty part is refused.
Result<Json> letter_selection(const ControlArguments& arguments) {
  Json request = Json::object({{"ids", Json::array_of(arguments.ids)}});
  Json numbers = Json::array();
  for (const std::string& letter : arguments.letters) {
    const int64_t number = base::parse_number<int64_t>(letter).value_or(-1);
    if (number < 0) {
      return base::bad_usage("'{}' is not the number of a dead letter", letter)
          .fix("take it from the column LETTER of `{}`", base::waltide_command("dead list {}", arguments.name));
    }
    numbers.push(number);
  }
  if (!arguments.letters.empty()) request.set("numbers", std::move(numbers));
  if (arguments.has_filter) request.set("filter", arguments.filter);
  if (arguments.below) request.set("below", *arguments.below);
  if (arguments.count) request.set("count", *arguments.count);
  return request;
}

/// The letters that were retried or dropped, as lines to append.
std::string settled_letters_text(const Json& answer) {
  const std::vector<Json>& letters = answer["letters"].items();
  if (letters.empty()) return "";
  std::vector<std::vector<std::string>> rows = {{"ID", "TOPIC", "LETTER", "OPERATION", "KEY", "ERROR"}};
  rows.reserve(letters.size() + 1);
  for (const Json& letter : letters)
    rows.push_back(letter_cells({letter["id"].text(), letter["topic"].text()}, letter));
  const int64_t more = answer["count"].integer() - std::ssize(letters);
  return "\n" + format_table(rows) + (more > 0 ? fmt::format("\nand {} more", more) : "");
}

/// The time is read here, since one that names no zone is in the user's, which the node does not know.
Result<int64_t> replay_since(const std::string& text) {
  if (text == "start" || text == "earliest" || text == "beginning") return 0;
  Result<int64_t> moment = parse_point_in_time(text, base::unix_ms());
  if (!moment) moment.error().fix += ", or start";
  return moment;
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
  const bool waits = !answer["waiting"].is_null();
  const std::string begun =
      waits ? fmt::format("Asked for a backfill of {} for sink {}.{}", tables, arguments.name, waiting_note(answer))
            : fmt::format("Backfilling {} for sink {}. `{}` shows the progress.", tables, arguments.name,
                          base::waltide_command("status"));
  if (!arguments.wait) return say(arguments, answer, begun);
  if (waits && !arguments.json) print_line(begun);
  WT_TRY(await_backfill(arguments, answer));
  return say(arguments, answer,
             fmt::format("The rows of {} are in the log for sink {}. Its lag shows how many it has yet to deliver.",
                         tables, arguments.name));
}

Result<> resync_command(const ControlArguments& arguments) {
  WT_ASSIGN(const Json answer,
            ask(arguments, "/v1/resync", Json::object({{"tables", Json::array_of(arguments.tables)}})));
  const std::string tables = base::abbreviate(base::join(answer["tables"].texts(), ", "), 400);
  if (!answer["waiting"].is_null())
    return say(arguments, answer, fmt::format("Asked for a new copy of {}.{}", tables, waiting_note(answer)));
  return say(arguments, answer,
             answer["begun"].boolean()
                 ? fmt::format("Copying {} again. `{}` shows the progress.", tables, base::waltide_command("status"))
                 : fmt::format("Source {} will copy {} again as soon as it can.", arguments.name, tables));
}

Result<> pause_command(const ControlArguments& arguments) {
  WT_ASSIGN(const Json answer, ask(arguments, "/v1/pause"));
  const std::string& kind = answer["kind"].text();
  if (answer["was_paused"].boolean())
    return say(arguments, answer, fmt::format("Nothing changed: {} {} was paused already.", kind, arguments.name));
  return say(arguments, answer,
             fmt::format("Paused {} {}.{}", kind, arguments.name,
                         kind == "source" ? " Its database keeps WAL for it until it is resumed." : ""));
}

Result<> resume_command(const ControlArguments& arguments) {
  WT_ASSIGN(const Json answer, ask(arguments, "/v1/resume", Json::object({{"accept_gap", arguments.accept_gap}})));
  const std::string subject = answer["kind"].text() + " " + arguments.name;
  std::string text = answer["was_paused"] == Json(false)
                         ? fmt::format("There was no need to resume {}, which is not paused.", subject)
                         : fmt::format("Resumed {}.", subject);
  if (arguments.accept_gap && answer["accepted_gaps"].items().empty()) text += " It has no gap to accept.";
  return say(arguments, answer,
             text + accepted_gaps_text(answer["accepted_gaps"]) + open_gaps_text(arguments, answer["open_gaps"]));
}

Result<> gap_list_command(const ControlArguments& arguments) {
  std::string path = "/v1/gaps?name=";
  base::append_percent_encoded(path, arguments.name);
  WT_ASSIGN(const std::string body, http_get(arguments.server, path));
  WT_ASSIGN(const Json answer, Json::parse(body));
  const int64_t open = std::ssize(answer["gaps"].items());
  return say(arguments, answer,
             fmt::format("Sink {} has {}.{}", arguments.name, open == 0 ? "no open gap" : count_of(open, "open gap"),
                         open_gaps_text(arguments, answer["gaps"])));
}

Result<> gap_accept_command(const ControlArguments& arguments) {
  WT_ASSIGN(const Json answer,
            ask(arguments, "/v1/gaps/accept",
                arguments.ids.empty() ? Json::object() : Json::object({{"ids", Json::array_of(arguments.ids)}})));
  const int64_t accepted = std::ssize(answer["accepted_gaps"].items());
  const std::string outcome = accepted == 0
                                  ? fmt::format("Sink {} has no gap to accept.", arguments.name)
                                  : fmt::format("Accepted {} of sink {}.", count_of(accepted, "gap"), arguments.name);
  return say(arguments, answer,
             outcome + (answer["paused"].boolean() ? " It stays paused." : "") +
                 accepted_gaps_text(answer["accepted_gaps"]) + open_gaps_text(arguments, answer["open_gaps"]));
}

Result<> replay_command(const ControlArguments& arguments) {
  WT_ASSIGN(const int64_t since_ms, replay_since(arguments.since));
  const Json request = Json::object({{"since", since_ms}});
  WT_ASSIGN(Json count, ask(arguments, "/v1/replay/count", request));
  if (!arguments.json) {
    print_line(fmt::format("Sink {} {} send {}{} again, from {}.", arguments.name, arguments.dry_run ? "would" : "will",
                           count["exact"].boolean() ? "" : "up to ", count_of(count["events"].integer(), "event"),
                           since_ms > 0 ? base::time_text(since_ms) : "the start of the log"));
  }
  if (!arguments.dry_run) {
    WT_ASSIGN(const Json answer, ask(arguments, "/v1/replay", request));
    count.set("waiting", answer["waiting"]);
  }
  count.set("rewound", !arguments.dry_run);
  return say(arguments, count, arguments.dry_run ? "Nothing was changed." : "Rewound." + waiting_note(count));
}

Result<> dead_list_command(const ControlArguments& arguments) {
  Json request = Json::object({{"limit", arguments.limit}});
  if (arguments.skip > 0) request.set("skip", arguments.skip);
  const bool filters = !base::trim(arguments.filter).empty();
  if (filters) request.set("filter", arguments.filter);
  WT_ASSIGN(const Json answer, ask(arguments, "/v1/dead/list", request));
  const int64_t total = answer["total"].integer();
  if (total == 0) return say(arguments, answer, fmt::format("Sink {} has no dead letters.", arguments.name));

  const std::vector<Json>& letters = answer["letters"].items();
  std::vector<std::vector<std::string>> rows = {
      {"ID", "TIME", "TOPIC", "ATTEMPTS", "LETTER", "OPERATION", "KEY", "ERROR"}};
  rows.reserve(letters.size() + 1);
  for (const Json& letter : letters) {
    rows.push_back(letter_cells({letter["id"].text(), base::time_text(letter["ts_ms"].integer()),
                                 letter["topic"].text(), letter["attempts"].text()},
                                letter));
  }
  std::string text = format_table(rows);
  const int64_t matching = filters ? answer["matching"].integer() : total;
  if (const int64_t listed = arguments.skip + std::ssize(letters); matching > listed)
    text += fmt::format("\nand {} more; raise --limit, or add --skip {}", matching - listed, listed);
  if (filters) text += fmt::format("\nThe filter matches {} of {}.", matching, count_of(total, "dead letter"));
  if (filters && matching > 0) {
    text += " To retry just those, run: " + base::waltide_command("dead retry {} --filter {} --below {} --count {}",
                                                                  arguments.name, arguments.filter,
                                                                  answer["below"].text(), matching);
  }
  return say(arguments, answer, text);
}

Result<> dead_retry_command(const ControlArguments& arguments) {
  WT_ASSIGN(const Json selection, letter_selection(arguments));
  WT_ASSIGN(const Json answer, ask(arguments, "/v1/dead/retry", selection));
  const int64_t count = answer["count"].integer();
  const int64_t events = answer.has("events") ? answer["events"].integer() : count;
  return say(arguments, answer,
             fmt::format("{} {} of sink {}{}.{}{}", answer["waiting"].is_null() ? "Retrying" : "Queued",
                         count_of(count, "dead letter"), arguments.name,
                         events == count ? "" : ", which hold " + count_of(events, "event"), waiting_note(answer),
                         settled_letters_text(answer)));
}

Result<> dead_drop_command(const ControlArguments& arguments) {
  WT_ASSIGN(const Json selection, letter_selection(arguments));
  WT_ASSIGN(const Json answer, ask(arguments, "/v1/dead/drop", selection));
  return say(arguments, answer,
             fmt::format("Dropped {} of sink {}.{}", count_of(answer["count"].integer(), "dead letter"), arguments.name,
                         settled_letters_text(answer)));
}

}  // namespace app
