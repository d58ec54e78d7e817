#include "schemas/formats/debezium/keys.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <ranges>

#include "base/config/json_schema.h"

namespace schemas::debezium {
namespace {

using base::bad_usage;
using base::Result;
using base::Setting;

Result<std::string> check_prefix(const std::string& prefix) {
  constexpr size_t kLongest = 120;
  const auto is_legal = [](char letter) {
    return (letter > 0 && std::isalnum(letter) != 0) || std::string_view("._-").contains(letter);
  };
  if (!prefix.empty() && prefix.size() <= kLongest && std::ranges::all_of(prefix, is_legal)) return prefix;
  return bad_usage("'{}' cannot start a topic's name", prefix)
      .fix("use up to {} letters, digits, dots, hyphens and underscores", kLongest);
}

}  // namespace

const std::vector<ChoiceKey>& choice_keys() {
  static const std::vector<ChoiceKey> kChoices = {
      {"key.converter.schemas.enable", "Whether keys have Kafka Connect's schema around them.", {"false", "true"}},
      {"value.converter.schemas.enable", "Whether values have Kafka Connect's schema around them.", {"false", "true"}},
      {"decimal.handling.mode", "How numeric and money are written.", {"precise", "double", "string"}},
      {"time.precision.mode",
       "How dates and times are written.",
       {"adaptive", "adaptive_time_microseconds", "connect", "isostring", "microseconds", "nanoseconds"}},
      {"binary.handling.mode", "How bytea is written.", {"bytes", "base64", "base64-url-safe", "hex"}},
      {"interval.handling.mode", "How intervals are written.", {"numeric", "string"}},
      {"hstore.handling.mode", "How hstore is written.", {"json", "map"}},
      {"include.unknown.datatypes",
       "Whether columns of types that Debezium does not know are written, as bytes.",
       {"false", "true"}},
      {"tombstones.on.delete", "Whether a record without a value follows each delete.", {"true", "false"}},
      {"skipped.operations", "t leaves out truncates, and none writes them.", {"t", "none"}},
      {"schema.name.adjustment.mode", "How Avro's records are named after tables.", {"avro", "avro_unicode"}},
      {"field.name.adjustment.mode", "How Avro's fields are named after columns.", {"avro", "avro_unicode"}},
  };
  return kChoices;
}

base::Json settings_schema() {
  namespace json_schema = base::json_schema;
  using base::Json;
  Json keys = json_schema::properties(
      {{"continue_topics", "Whether to write into topics that hold Debezium's records.", json_schema::boolean()}});
  for (const ChoiceKey& choice : std::views::reverse(choice_keys())) {
    // An editor reads true and false as booleans, unless they are in quotes.
    const Json values = std::ranges::count(choice.words, "true") > 0 ? Json::array({true, false, "true", "false"})
                                                                     : Json::array_of(choice.words);
    keys = json_schema::properties(
        {{choice.key, choice.description, json_schema::or_variable(Json::object({{"enum", values}}))}}, keys);
  }
  keys = json_schema::properties(
      {{"topic.prefix", "Starts the topics' names. The default is the source's name.",
        json_schema::or_variable(Json::object({{"type", "string"}, {"pattern", "^[A-Za-z0-9._-]{1,120}$"}}))}},
      keys);
  return json_schema::properties(
      {{"debezium", "Settings for `format: debezium`, under Debezium's own names.", json_schema::object(keys)}});
}

Result<> check_encoding(const Setting& block, bool writes_avro) {
  for (const char* key : {"key.converter.schemas.enable", "value.converter.schemas.enable"}) {
    if (writes_avro && block[key].boolean().value_or(false))
      return block[key].refuse(
          bad_usage("Avro has its schemas in the registry, and not in each record").fix("remove it"));
  }
  for (const char* key : {"schema.name.adjustment.mode", "field.name.adjustment.mode"}) {
    if (!writes_avro && block[key].present())
      return block[key].refuse(bad_usage("this setting needs `encoding: avro`").fix("add that, or remove the setting"));
  }
  return {};
}

Result<Format> read_settings(const Setting& block, const std::string& source) {
  Setting::Keys keys = {"topic.prefix", "continue_topics"};
  for (const auto& choice : choice_keys()) keys.push_back(choice.key);
  WT_TRY(block.expect_keys(keys));
  std::map<std::string, size_t> chosen;
  for (const auto& [key, description, words] : choice_keys()) {
    WT_ASSIGN(chosen[key], block[key].present() ? block[key].choice(words) : Result<size_t>(0));
  }
  Format format{.topic_prefix = source,
                .decimals = static_cast<Format::Decimals>(chosen.at("decimal.handling.mode")),
                .times = static_cast<Format::Times>(chosen.at("time.precision.mode")),
                .binaries = static_cast<Format::Binaries>(chosen.at("binary.handling.mode")),
                .intervals = static_cast<Format::Intervals>(chosen.at("interval.handling.mode")),
                .hstores = static_cast<Format::Hstores>(chosen.at("hstore.handling.mode")),
                .unknown_types = chosen.at("include.unknown.datatypes") == 1,
                .key_schemas = chosen.at("key.converter.schemas.enable") == 1,
                .value_schemas = chosen.at("value.converter.schemas.enable") == 1,
                .tombstones = chosen.at("tombstones.on.delete") == 0,
                .truncates = chosen.at("skipped.operations") == 1,
                .schema_names = static_cast<Format::Names>(chosen.at("schema.name.adjustment.mode")),
                .field_names = static_cast<Format::Names>(chosen.at("field.name.adjustment.mode"))};
  if (block["topic.prefix"].present()) {
    WT_ASSIGN(format.topic_prefix, block["topic.prefix"].parsed(check_prefix));
  }
  if (block["continue_topics"].present()) {
    WT_ASSIGN(format.continue_topics, block["continue_topics"].boolean());
  }
  return format;
}

}  // namespace schemas::debezium
