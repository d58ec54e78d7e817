#include "app/pipeline/from_debezium/from_debezium.h"

#include <algorithm>
#include <map>

#include "app/pipeline/from_debezium/avro_converter.h"
#include "app/pipeline/from_debezium/outbox_router.h"
#include "app/pipeline/from_debezium/regex_globs.h"
#include "app/pipeline/pipeline.h"
#include "base/text/json.h"
#include "base/text/text.h"
#include "schemas/formats/debezium/keys.h"

namespace app {
namespace {

using base::bad_usage;
using base::Json;
using Texts = std::vector<std::string>;

constexpr std::string_view kConnector = "PostgresConnector";
constexpr std::string_view kJsonConverter = "org.apache.kafka.connect.json.JsonConverter";

/// Settings, and the value under which Debezium does what Waltide does.
constexpr std::pair<std::string_view, std::string_view> kImpliedSettings[] = {
    {"topic.transaction", "transaction"},
    {"slot.drop.on.stop", "false"},
    {"schema.name.adjustment.mode", "none"},
    {"field.name.adjustment.mode", "none"},
    {"money.fraction.digits", "2"},
    {"topic.delimiter", "."},
    {"topic.naming.strategy", "io.debezium.schema.schematopicnamingstrategy"},
    {"heartbeat.interval.ms", "0"},
    {"publish.via.partition.root", "true"},
    {"skip.messages.without.change", "false"},
    {"*.converter.replace.null.with.default", "false"},
    {"*.converter.decimal.format", "base64"},
    {"extended.headers.enabled", "true"},
    {"unavailable.value.placeholder", "__debezium_unavailable_value"},
};

/// Settings that change the connector's records or topics from Waltide's, unless they have the values above.
constexpr std::string_view kChangeRecords[] = {"transforms",
                                               "converters",
                                               "post.processors",
                                               "topic.transaction",
                                               "transaction.metadata.factory",
                                               "topic.naming.strategy",
                                               "topic.delimiter",
                                               "field.name.adjustment.mode",
                                               "money.fraction.digits",
                                               "*.converter.decimal.format",
                                               "unavailable.value.placeholder"};

constexpr std::string_view kTuning = "not needed: it tunes Kafka Connect or Debezium, and changes no event";

/// Why the settings that match a pattern are left out. The first match counts.
constexpr std::pair<std::string_view, std::string_view> kReasons[] = {
    {"tasks.max", kTuning},
    {"max.*", kTuning},
    {"poll.interval.ms", kTuning},
    {"status.update.interval.ms", kTuning},
    {"*.fetch.size", kTuning},
    {"errors.*", kTuning},
    {"retriable.*", kTuning},
    {"slot.*retr*", kTuning},
    {"database.tcpKeepAlive", kTuning},
    {"publication.autocreate.mode", "not needed: Waltide reads a publication that exists and never changes it"},
    {"heartbeat.*", "not translated: Waltide moves an idle slot on by itself, and writes no heartbeat topic"},
    {"signal.*", "not translated: `waltide resync` copies a table again"},
    {"incremental.snapshot.*", "not translated: `waltide resync` copies a table again"},
    {"transforms*", "not needed: the connector does not run that transform"},
    {"predicates*", "not needed: no transform that the connector runs has that predicate"},
    {"message.prefix.*", "not translated: list the prefixes to capture in `messages`"},
    {"replica.identity.autoset.values", "not translated: `before: complete` gives whole rows and alters no table"},
    {"publish.via.partition.root", "not translated: a partition's changes go to the topic of its root table"},
    {"*.converter.replace.null.with.default", "not translated: NULL is always written as null"},
    {"producer.override.*", "not translated: put librdkafka's equivalent under `kafka:`"},
    {"topic.creation.*", "not translated: new topics get the source's `partitions` and `retention`"},
    {"database.sslpassword", "not translated: add sslpassword=${VARIABLE} to `postgres`"},
    {"*", "not translated: Waltide has no such setting"},
};

std::string libpq_value(const std::string& text) {
  if (!text.empty() && text.find_first_of(" \t'\\") == std::string::npos) return text;
  std::string quoted = "'";
  for (const char letter : text)
    quoted += letter == '\'' || letter == '\\' ? std::string{'\\', letter} : std::string{letter};
  return quoted + "'";
}

class Translator : ConnectorSettings {
 public:
  using ConnectorSettings::ConnectorSettings;

  base::Result<Translation> run(const std::string& outer_name) && {
    if (!take("connector.class").value_or("").ends_with(kConnector)) {
      return bad_usage("connector.class is not Debezium's {}", kConnector)
          .fix("give the JSON that Kafka Connect answers to GET /connectors/NAME for a PostgreSQL connector");
    }
    const std::optional<std::string> old_prefix = take("database.server.name");
    const std::string prefix = take("topic.prefix").value_or(old_prefix.value_or(""));
    if (prefix.empty()) return bad_usage("the connector has no topic.prefix").fix("add the start of its topics' names");
    const std::string name = take("name").value_or(outer_name);

    text_ = fmt::format("name: {}\n\nsources:\n  {}:\n", yaml_value(to_valid_name(name.empty() ? prefix : name)),
                        yaml_value(to_valid_name(prefix)));
    add_connection();
    add_slot();
    const Texts tables = add_tables();
    add_routing(prefix, tables);
    add_columns();
    add_sizes();
    add_format(prefix);
    add_the_rest();
    if (!incompatible.empty()) {
      return base::fail("the connector has {}, so Waltide's records would not be those that its consumers read",
                        base::join(incompatible, ", "))
          .fix("to write Debezium's plain JSON to new topics, remove that from the file and change its topic.prefix");
    }
    std::ranges::sort(remarks);
    if (!remarks.empty()) text_ += "\n# Of the connector's settings:\n";
    for (const std::string& remark : remarks) text_ += fmt::format("#   {}\n", remark);
    return Translation{std::move(text_), std::move(remarks)};
  }

 private:
  void line(std::string_view entry, std::string_view comment = "") {
    text_ += fmt::format("    {}{}{}\n", entry, comment.empty() ? "" : "  # ", comment);
  }

  void list(std::string_view key, Texts items) {
    std::ranges::transform(items, items.begin(), yaml_value);
    if (!items.empty()) line(fmt::format("{}: [{}]", key, base::join(items, ", ")));
  }

  void add_connection() {
    constexpr std::pair<std::string_view, std::string_view> kParts[] = {
        {"hostname", "host"},   {"port", "port"},       {"user", "user"},     {"dbname", "dbname"},
        {"sslmode", "sslmode"}, {"sslcert", "sslcert"}, {"sslkey", "sslkey"}, {"sslrootcert", "sslrootcert"}};
    Texts parts;
    for (const auto& [theirs, ours] : kParts) {
      const std::string key = fmt::format("database.{}", theirs);
      std::optional<std::string> value = take(key);
      if (value && value->contains("${") && !value->contains("${env:")) {
        value = stand_in(key, "its value comes from one of Connect's config providers");
      }
      if (value) parts.push_back(fmt::format("{}={}", ours, libpq_value(*value)));
    }
    line("postgres: " + yaml_value(base::join(parts, " ")));
    if (take("database.password")) remark("database.password", "left out: set PGPASSWORD, or use ~/.pgpass");
  }

  void add_slot() {
    const std::optional<std::string> slot = take("slot.name");
    const std::optional<std::string> publication = take("publication.name");
    const std::string mode = base::to_lower(take("snapshot.mode").value_or("initial"));
    const bool copies = mode != "never" && mode != "no_data";
    if (copies && mode != "initial" && mode != "when_needed") {
      remark("snapshot.mode", "not translated: Waltide copies a table once, and again only to repair it");
    }
    if (take("plugin.name") != "pgoutput") {
      remark("plugin.name", "not translated: only a pgoutput slot can be taken over, so Waltide makes its own");
      return line(copies ? "snapshot: initial" : "snapshot: never");
    }
    line("slot: " + yaml_value(slot.value_or("debezium")));
    line("publication: " + yaml_value(publication.value_or("dbz_publication")));
    takes_over_ = true;
    line("snapshot: never",
         copies ? "goes on from the slot; write initial if the connector has not finished its snapshot" : "");
  }

  /// The patterns of a list of names of `parts` parts, such as schema.table.
  Texts patterns(const std::string& key, int parts) {
    const std::optional<std::string> regexes = take(key);
    if (!regexes) return {};
    std::optional<Texts> globs = globs_of_regexes(*regexes);
    if (!globs || regexes->contains("${")) return {stand_in(key, "a pattern can have only * in it")};
    for (std::string& glob : *globs) {
      // Waltide would take a shorter name to be in schema public.
      const bool is_short = std::ranges::count(glob, '.') < parts - 1;
      if (is_short && glob != "*" && !(parts == 3 && glob.starts_with("*."))) {
        if (parts != 2 || !glob.ends_with('*') || std::ranges::count(glob, '*') > 1) {
          return {stand_in(key, "a pattern does not name both schema and table")};
        }
        glob += ".*";
      }
    }
    return *globs;
  }

  /// Gives the patterns of those that the connector captures, or none if that is all.
  Texts add_tables() {
    Texts tables = patterns("table.include.list", 2);
    if (const Texts schemas = patterns("schema.include.list", 1); !schemas.empty()) {
      Texts both;
      for (const std::string& table : tables.empty() || tables == Texts{"*"} ? Texts{"*.*"} : tables) {
        const size_t dot = table.find('.');
        if (dot == std::string::npos) both.push_back(table);
        for (const std::string& schema : dot == std::string::npos ? Texts() : schemas) {
          if (schema.starts_with('$') || base::matches_glob(table.substr(0, dot), schema)) {
            both.push_back(schema + table.substr(dot));
          } else if (base::matches_glob(schema, table.substr(0, dot))) {
            both.push_back(table);
          }
        }
      }
      tables = both.empty() ? Texts{stand_in("schema.include.list", "it leaves none of the listed tables")} : both;
    }
    list_tables(tables);
    Texts excluded = patterns("table.exclude.list", 2);
    for (const std::string& schema : patterns("schema.exclude.list", 1)) excluded.push_back(schema + ".*");
    list("exclude_tables", excluded);
    return tables;
  }

  /// With the keys that message.key.columns gives some of them.
  void list_tables(const Texts& tables) {
    const std::string setting = "message.key.columns";
    const std::string keys = take(setting).value_or("");
    if (keys.empty()) return list("tables", tables);
    line("tables:");
    for (const std::string_view entry : base::split(keys, ';')) {
      if (base::trim(entry).empty()) continue;
      const size_t colon = entry.rfind(':');
      const std::optional<Texts> keyed = globs_of_regexes(entry.substr(0, colon));
      std::optional<Texts> columns = globs_of_regexes(entry.substr(colon + 1));
      if (colon == std::string_view::npos || !keyed || !columns || base::join(*columns, "").contains('*'))
        return incompatible.push_back(setting + " that does not spell out its columns");
      // Debezium puts a key's columns in the order of this list too.
      std::ranges::transform(*columns, columns->begin(), yaml_value);
      for (const std::string& pattern : *keyed) {
        // An entry of `tables` also selects, so it must not name more than the connector captures.
        for (const std::string& table : tables.empty() ? Texts{"*"} : tables) {
          const bool is_within = base::matches_glob(table, pattern);
          if (!is_within && !base::matches_glob(pattern, table)) continue;
          line(fmt::format("  - {}: {{key: [{}]}}", yaml_value(is_within ? pattern : table),
                           base::join(*columns, ", ")));
        }
      }
    }
    for (const std::string& table : tables.empty() ? Texts{"*"} : tables) line("  - " + yaml_value(table));
  }

  void add_routing(const std::string& prefix, const Texts& tables) {
    const std::optional<OutboxTranslation> outbox = translate_outbox_router(*this, prefix, tables);
    has_only_outboxes_ = outbox && outbox->covers_all;
    for (const std::string& entry : outbox ? outbox->lines : Texts()) line(entry);
    list("messages", patterns("message.prefix.include.list", 1));
    if (base::to_lower(take("provide.transaction.metadata").value_or("")) == "true") line("transactions: true");
  }

  /// A column that the connector hides in any way stays hidden.
  void add_columns() {
    constexpr size_t kLongestMask = 1000;
    Texts excluded = patterns("column.exclude.list", 3);
    if (take("column.include.list")) {
      excluded.push_back(stand_in("column.include.list", "list the other columns in exclude_columns"));
    }
    Texts masks;
    for (const auto& [key, value] : std::map(left)) {
      if (!key.starts_with("column.mask.") && !key.starts_with("column.truncate.")) continue;
      const std::vector<std::string_view> words = base::split(key, '.');
      const size_t stars = base::matches_glob("column.mask.with.*.chars", key)
                               ? base::parse_number<size_t>(words[3]).value_or(SIZE_MAX)
                               : SIZE_MAX;
      if (stars > kLongestMask) remark(key, "not translated: its columns are in exclude_columns; see mask_columns");
      for (const std::string& column : patterns(key, 3)) {
        stars > kLongestMask || column.starts_with('$')
            ? excluded.push_back(column)
            : masks.push_back(fmt::format(R"(  {}: {{text: "{}"}})", Json(column).dump(), std::string(stars, '*')));
      }
    }
    list("exclude_columns", excluded);
    if (!masks.empty()) line("mask_columns:");
    for (const std::string& mask : masks) line(mask);
  }

  /// A value that is not a number stays unhandled, and so gets a remark.
  std::optional<int64_t> take_number(const std::string& key) {
    const auto found = left.find(key);
    const auto number = found == left.end() ? std::nullopt : base::parse_number<int64_t>(found->second);
    if (number) left.erase(found);
    return number;
  }

  void add_sizes() {
    const int64_t partitions = take_number("topic.creation.default.partitions").value_or(1);
    line(fmt::format("partitions: {}", std::max<int64_t>(partitions, 1)), "of new topics");
    if (const auto time = take_number("topic.creation.default.retention.ms")) {
      line(fmt::format("retention: {{time: {}}}", *time < 0 ? "forever" : fmt::format("{}ms", *time)));
    }
    if (const auto threads = take_number("snapshot.max.threads")) line(fmt::format("copy: {{workers: {}}}", *threads));
  }

  void take_json_converters() {
    for (const std::string converter : {"key.converter", "value.converter"}) {
      const std::optional<std::string> name = take(converter);
      if (name && name != kJsonConverter && !has_only_outboxes_)
        incompatible.push_back(converter + " other than JSON, or than Confluent's Avro for both keys and values");
      if (!name) remark(converter, "not set, so the worker's applies: check schemas.enable against that");
      // Connect ignores the settings of a converter that the connector does not name.
      if (!name) left.erase(converter + ".schemas.enable");
      left.try_emplace(converter + ".schemas.enable", "true");
    }
  }

  void add_format(const std::string& prefix) {
    line("format: debezium");
    const Texts avro = translate_avro_converter(*this);
    for (const std::string& entry : avro) line(entry);
    line("debezium:");
    line("  topic.prefix: " + yaml_value(prefix));
    line("  continue_topics: true", takes_over_ ? "stop the connector first" : "");
    if (avro.empty()) take_json_converters();
    for (const auto& [key, description, words] : schemas::debezium::choice_keys()) {
      // Only Avro's names are adjusted. With `none`, the converter fails on a name that needs it.
      const auto given = left.find(key);
      if (key.ends_with(".adjustment.mode") && given != left.end() &&
          (avro.empty() || base::to_lower(given->second) == "none"))
        continue;
      const std::optional<std::string> value = take(key);
      if (!value) continue;
      const std::string word = base::to_lower(*value);
      if (std::ranges::count(words, word) > 0) {
        line(fmt::format("  {}: {}", key, word));
      } else {
        incompatible.push_back(fmt::format("{} other than ({})", key, base::join(words, ", ")));
      }
    }
  }

  void add_the_rest() {
    for (const auto& [key, value] : left) {
      const auto holds = [&](const auto& entry) {
        return base::matches_glob(entry.first, key) && base::to_lower(value) == entry.second;
      };
      if (std::ranges::any_of(kImpliedSettings, holds)) continue;
      const auto names_it = [&](std::string_view pattern) { return base::matches_glob(pattern, key); };
      if (!value.empty() && std::ranges::any_of(kChangeRecords, names_it)) incompatible.push_back(key);
      const auto fits = [&](const auto& entry) { return base::matches_glob(entry.first, key); };
      remark(key, std::ranges::find_if(kReasons, fits)->second);
    }
  }

  std::string text_;
  bool takes_over_ = false;
  bool has_only_outboxes_ = false;
};

}  // namespace

base::Result<Translation> translate_connector(std::string_view json) {
  const base::Result<Json> root = Json::parse(json);
  if (!root || root->type() != Json::Type::kObject) {
    return bad_usage("it is not a JSON object").fix("save what Kafka Connect answers to GET /connectors/NAME");
  }
  return Translator(root->has("config") ? (*root)["config"] : *root).run((*root)["name"].text());
}

}  // namespace app
