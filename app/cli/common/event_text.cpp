#include "app/cli/common/event_text.h"

#include <map>

#include "app/cli/common/output.h"
#include "base/text/json.h"
#include "base/text/text.h"
#include "base/text/time_text.h"

namespace app {
namespace {

using base::Json;

constexpr size_t kLongestValue = 400;
constexpr std::string_view kBold = "\033[1m";
constexpr std::string_view kRed = "\033[31m";
constexpr std::string_view kGreen = "\033[32m";
constexpr std::string_view kPlain = "\033[0m";

/// Debezium's format can have the event, or the key, beside its schema.
Json payload_of(const Json& json) { return json.has("schema") && json.has("payload") ? json["payload"] : json; }

/// A name without its quotes, and on one line.
std::string name_text(const std::string& name) {
  const std::string quoted = Json(name).dump();
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace

std::string event_text(std::string_view topic, std::string_view key, std::string_view value, bool coloured) {
  static const std::map<std::string, std::string_view> kVerbs = {
      {"r", "copy"}, {"c", "insert"}, {"u", "update"}, {"d", "delete"}, {"t", "truncate"}};
  const Json parsed = Json::parse(value).value_or(Json());
  const Json& event = payload_of(parsed);
  const auto verb = kVerbs.find(event["op"].text());
  if (verb == kVerbs.end() || !event.has("source")) return printable(value);
  const auto paint = [&](std::string_view colour, const std::string& text) {
    return coloured ? fmt::format("{}{}{}", colour, printable(text), kPlain) : printable(text);
  };

  std::string heading =
      fmt::format("{} {} {}", base::time_text(event["source"]["ts_ms"].integer()), verb->second, topic);
  const Json parsed_key = Json::parse(key).value_or(Json());
  const Json& identity = payload_of(parsed_key);
  for (const std::string& column : identity.keys()) {
    heading += fmt::format(" {}={}", name_text(column), base::abbreviate(identity[column].dump(), kLongestValue));
  }
  std::string text = paint(kBold, heading + (event["resync"].boolean() ? " (resync)" : ""));

  const Json& before = event["before"];
  const Json& after = event["after"];
  const bool is_update = verb->first == "u";
  const auto add = [&](char sign, const std::string& column, const Json& cell) {
    // Two long values that were cut could look the same.
    const std::string shown = is_update ? cell.dump() : base::abbreviate(cell.dump(), kLongestValue);
    const std::string line = fmt::format("  {} {}: {}", sign, name_text(column), shown);
    text += "\n" + (sign == '?' ? printable(line) : paint(sign == '-' ? kRed : kGreen, line));
  };
  if (after.is_null()) {
    for (const std::string& column : before.keys()) add('-', column, before[column]);
    return text;
  }
  const size_t heading_size = text.size();
  for (const std::string& column : after.keys()) {
    if (is_update && before.has(column) && before[column] == after[column]) continue;
    if (is_update && before.has(column)) add('-', column, before[column]);
    add(is_update && !before.has(column) ? '?' : '+', column, after[column]);
  }
  return text.size() == heading_size ? text + "\n  (no column changed)" : text;
}

}  // namespace app
