#include <unistd.h>

#include "app/cli/common/node_client.h"
#include "app/cli/common/output.h"
#include "app/cli/pipeline/commands.h"
#include "app/cli/pipeline/status_text.h"
#include "app/node/signals.h"
#include "base/tasks/worker.h"
#include "base/text/spelling.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::Json;

constexpr std::string_view kClearScreen = "\033[H\033[2J";

/// The entry of the source or sink called NAME or PIPELINE.NAME.
base::Result<Json> find_entry(const Json& status, const std::string& name) {
  std::vector<std::string> names;
  std::vector<std::string> ids;
  Json found;
  for (const char* list : {"sources", "sinks"}) {
    for (const Json& entry : status[list].items()) {
      const std::string id = entry["pipeline"].text() + "." + names.emplace_back(entry["name"].text());
      if (names.back() != name && id != name) continue;
      ids.push_back(id);
      found = entry;
    }
  }
  if (ids.size() == 1) return found;
  if (!ids.empty())
    return base::bad_usage("several pipelines have a '{}'", name).fix("write {}", base::join(ids, " or "));
  return base::bad_usage("there is no source or sink '{}'", name).fix("{}", base::spelling_advice(name, names));
}

base::Result<std::string> fetch(const StatusArguments& arguments) {
  WT_ASSIGN(const std::string body, http_get(arguments.server, "/v1/status"));
  const base::Result<Json> json = Json::parse(body);
  if (!json || !json->has("sources"))
    return base::fail("{} is not a Waltide node", arguments.server).fix("check --server");
  const bool has_terminal = ::isatty(STDOUT_FILENO) != 0;
  if (arguments.name.empty())
    return arguments.json ? json->dump() : status_overview(ClusterStatus::from_json(*json), has_terminal);
  WT_ASSIGN(const Json entry, find_entry(*json, arguments.name));
  if (arguments.json) return entry.dump();
  return entry.has("target") ? status_detail(SinkEntry::from_json(entry))
                             : status_detail(SourceEntry::from_json(entry), has_terminal);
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
