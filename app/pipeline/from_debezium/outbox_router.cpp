#include "app/pipeline/from_debezium/outbox_router.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/pipeline/from_debezium/regex_globs.h"
#include "base/text/text.h"

namespace app {
namespace {

class RouterTranslator {
 public:
  RouterTranslator(ConnectorSettings& settings, const std::string& name)
      : settings_(settings), start_(fmt::format("transforms.{}.", name)) {}

  OutboxTranslation run(const std::string& topic_prefix, std::span<const std::string> tables) && {
    for (const char* key : {"id", "key", "payload"}) {
      if (const auto column = take(fmt::format("table.field.event.{}", key))) add(key, yaml_value(*column));
    }
    add_topic();
    add_headers();
    const bool expands = base::to_lower(take("table.expand.json.payload").value_or("")) == "true";
    add_converter("key", false);
    add_converter("value", expands);
    OutboxTranslation translation{{"outbox:"}};
    for (const std::string& table : routed_tables(topic_prefix, tables, translation.covers_all)) {
      translation.lines.push_back("  - table: " + yaml_value(table));
      translation.lines.insert(translation.lines.end(), keys_.begin(), keys_.end());
    }
    take_the_rest();
    return translation;
  }

 private:
  std::optional<std::string> take(const std::string& key) { return settings_.take(start_ + key); }
  void add(std::string_view key, std::string_view value) { keys_.push_back(fmt::format("    {}: {}", key, value)); }
  void refuse(std::string_view what) { settings_.incompatible.push_back(fmt::format("{}{}", start_, what)); }

  /// The router applies to every table, unless a predicate picks some by their topics.
  std::vector<std::string> routed_tables(const std::string& topic_prefix, std::span<const std::string> tables,
                                         bool& covers_all) {
    const std::optional<std::string> predicate = take("predicate");
    covers_all = !predicate;
    if (!predicate && !tables.empty()) return {tables.begin(), tables.end()};
    if (!predicate) return {settings_.stand_in("outbox.table", "the connector does not list its outbox")};
    const std::string start = fmt::format("predicates.{}.", *predicate);
    const bool goes_by_topic = settings_.take(start + "type").value_or("").ends_with(".TopicNameMatches");
    const bool is_negated = base::to_lower(take("negate").value_or("")) == "true";
    std::vector<std::string> picked =
        globs_of_regexes(settings_.take(start + "pattern").value_or("")).value_or(std::vector<std::string>());
    settings_.take("predicates");
    for (std::string& topic : picked) {
      if (topic.starts_with(topic_prefix + ".")) topic.erase(0, topic_prefix.size() + 1);
      // A * may stand for the prefix, or for the schema too.
      if (topic.starts_with('*') && std::ranges::count(topic, '.') == 2) topic.erase(0, topic.find('.') + 1);
    }
    const auto names_a_table = [](const std::string& table) { return std::ranges::count(table, '.') == 1; };
    if (!goes_by_topic || is_negated || picked.empty() || !std::ranges::all_of(picked, names_a_table))
      return {settings_.stand_in("outbox.table", "the router's predicate does not spell out a table")};
    covers_all = std::ranges::is_permutation(picked, tables);
    return picked;
  }

  void add_topic() {
    constexpr std::string_view kValue = "${routedByValue}";
    if (take("route.topic.regex").value_or("(?<routedByValue>.*)") != "(?<routedByValue>.*)")
      refuse("route.topic.regex");
    const std::optional<std::string> column = take("route.by.field");
    const std::optional<std::string> given = take("route.topic.replacement");
    if (!column && !given) return;
    std::string topic = given.value_or(fmt::format("outbox.event.{}", kValue));
    // A connector's JSON may have doubled the dollar, to keep it from a shell or from Compose.
    if (const size_t at = topic.find(fmt::format("${}", kValue)); at != std::string::npos) topic.erase(at, 1);
    if (const size_t at = topic.find(kValue); at != std::string::npos)
      topic.replace(at, kValue.size(), fmt::format("{{{{ {} }}}}", column.value_or("aggregatetype")));
    add("topic", yaml_value(topic));
  }

  void add_headers() {
    const std::string placements = take("table.fields.additional.placement").value_or("");
    std::vector<std::string> headers;
    for (const std::string_view placement : base::split(placements, ',')) {
      const std::vector<std::string_view> parts = base::split(base::trim(placement), ':');
      if (base::trim(placement).empty()) continue;
      if (parts.size() < 2 || parts[1] != "header")
        return refuse("table.fields.additional.placement other than header");
      headers.push_back(fmt::format("{}: {}", yaml_value(parts[parts.size() > 2 ? 2 : 0]), yaml_value(parts[0])));
    }
    if (!headers.empty()) add("headers", fmt::format("{{{}}}", base::join(headers, ", ")));
  }

  void add_converter(const std::string& part, bool expands) {
    const auto value_of = [&](const std::string& key) {
      const auto found = settings_.left.find(key);
      return found == settings_.left.end() ? "" : found->second;
    };
    const std::string key = part + ".converter";
    const std::string name = value_of(key);
    const bool is_json = name.empty() || name.ends_with(".JsonConverter");
    const bool has_schema = name.empty() || base::to_lower(value_of(key + ".schemas.enable")) != "false";
    const bool is_raw = name.ends_with(".StringConverter") || name.ends_with(".ByteArrayConverter") ||
                        name.ends_with(".BinaryDataConverter");
    if (!is_json && !is_raw) return settings_.incompatible.push_back(key + " other than JSON, a string or bytes");
    if (expands && (is_raw || has_schema)) return refuse("table.expand.json.payload with other than plain JSON");
    if (expands) {
      settings_.remark(start_ + "table.expand.json.payload",
                       "the value is the payload as PostgreSQL prints it, with its spaces and its null members");
    }
    const bool has_tombstones =
        part == "value" && base::to_lower(take("route.tombstone.on.empty.payload").value_or("")) == "true";
    if (has_tombstones && is_json && !expands)
      return refuse("route.tombstone.on.empty.payload with a JSON string as the value");
    if (is_json && !expands) add(part + "_converter", has_schema ? "json_with_schema" : "json");
  }

  void take_the_rest() {
    take("type");
    if (take("table.field.event.timestamp"))
      settings_.remark(start_ + "table.field.event.timestamp", "not translated: a record has the time of its writing");
    for (const auto& [key, value] : std::map(settings_.left)) {
      if (!key.starts_with(start_)) continue;
      settings_.take(key);
      settings_.remark(key, "not translated: the outbox has no such setting");
    }
  }

  ConnectorSettings& settings_;
  const std::string start_;
  std::vector<std::string> keys_;
};

}  // namespace

std::optional<OutboxTranslation> translate_outbox_router(ConnectorSettings& settings, const std::string& topic_prefix,
                                                         std::span<const std::string> tables) {
  const auto transforms = settings.left.find("transforms");
  if (transforms == settings.left.end()) return std::nullopt;
  const std::string name = transforms->second;
  const auto type = settings.left.find(fmt::format("transforms.{}.type", name));
  if (type == settings.left.end() || type->second != "io.debezium.transforms.outbox.EventRouter") return std::nullopt;
  settings.take("transforms");
  return RouterTranslator(settings, name).run(topic_prefix, tables);
}

}  // namespace app
