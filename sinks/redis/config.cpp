#include "sinks/redis/config.h"

#include <algorithm>

#include "base/config/json_schema.h"
#include "base/config/units.h"
#include "base/text/text.h"
#include "schemas/evolution.h"
#include "sinks/redis/redis_target.h"
#include "sinks/redis/settings.h"
#include "sinks/redis/uniqueness.h"

namespace sinks::redis {
namespace {

using base::Json;
using base::Result;
using base::Setting;
using schemas::TableSchema;

constexpr int64_t kMostEntries = 1'000'000'000'000;
constexpr size_t kBatchBytes = 4 << 20;

/// Whether the JSON of each row of `from` is right for `to` too, if a missing member counts as NULL.
bool keeps_values(const TableSchema& from, const TableSchema& to) {
  if (to.columns.size() < from.columns.size()) return false;
  const std::vector<std::optional<size_t>> origins = schemas::trace_columns(from, to);
  for (size_t column = 0; column < to.columns.size(); ++column) {
    if (column >= from.columns.size()) {
      if (to.has_identities() && to.identities[column].missing_value) return false;
    } else if (origins[column] != column || from.columns[column].name != to.columns[column].name ||
               from.columns[column].kind != to.columns[column].kind) {
      return false;
    }
  }
  return true;
}

class RedisConfig final : public keyed::TargetConfig {
 public:
  [[nodiscard]] keyed::Traits traits() const override { return {.batch_bytes = kBatchBytes, .builds_in_place = true}; }

  Result<keyed::Layout> lay_out(const std::string& source, const TableSchema& shape,
                                const schemas::TableName& name) const override {
    Settings settings = common;
    const Json* own = keyed::find_setting(table_keys, source, shape);
    if (const std::string& text = own != nullptr ? own->text() : key; !text.empty()) {
      WT_ASSIGN(const KeyTemplate parsed, KeyTemplate::parse(text));
      WT_ASSIGN(settings.pattern, parsed.bind(shape));
    } else {
      WT_ASSIGN(settings.pattern,
                NamePattern::by_default(keyed::flat_name(name),
                                        common.mode == Mode::kStream ? std::vector<size_t>() : shape.key));
    }
    return settings.layout(shape);
  }

  [[nodiscard]] bool can_alter(const keyed::Copy& from, const keyed::Copy& to) const override {
    if (Settings::of(from.layout).mode == Mode::kStream && Settings::of(to.layout).mode == Mode::kStream) return true;
    return from.layout == to.layout && keeps_values(from.shape, to.shape);
  }

  Result<> check_table(const TableSchema& shape, const keyed::Layout& layout) const override {
    const Settings settings = Settings::of(layout);
    if (settings.mode != Mode::kSet || settings.names_whole_key(shape) || !shape.objects) return {};
    if (has_unique_index(shape, settings.pattern.columns)) return {};
    std::vector<std::string> columns;
    columns.reserve(settings.pattern.columns.size());
    for (const size_t column : settings.pattern.columns) columns.push_back(shape.columns[column].name);
    return base::fail("two rows could get the same Redis key, since nothing makes ({}) unique",
                      base::join(columns, ", "))
        .fix("add a unique constraint, or put the primary key's columns in `key`");
  }

  [[nodiscard]] std::map<std::string, std::vector<keyed::TableSetting>> table_settings() const override {
    return {{"key", table_keys}};
  }

  Result<> check_verifiable() const override {
    if (common.mode != Mode::kSet) {
      return base::bad_usage("with `mode: {}`, Redis has no rows to compare",
                             kModeNames[static_cast<size_t>(common.mode)]);
    }
    if (common.expiry.count() > 0)
      return base::bad_usage(
          "with `expire`, a key that is missing from Redis may have expired, so it cannot be compared");
    return {};
  }

  Result<std::unique_ptr<keyed::Target>> connect(const Access& access) const override {
    return open_target(url, access);
  }

  Url url;
  Settings common;  ///< Without a pattern.
  std::string key;  ///< For all tables. Empty if there is none.
  std::vector<keyed::TableSetting> table_keys;
};

Result<Json> read_key(const Setting& key, Mode mode) {
  WT_ASSIGN(const KeyTemplate parsed, key.parsed(KeyTemplate::parse));
  if (mode == Mode::kStream && parsed.has_placeholders())
    return key.refuse(base::bad_usage("a table has one stream, so its key can have no placeholder"));
  if (mode != Mode::kStream && !parsed.has_placeholders())
    return key.refuse(base::bad_usage("all rows would get this one key").fix("add a column, as in user:{{{{ id }}}}"));
  WT_ASSIGN(std::string text, key.text());
  return Json(std::move(text));
}

Result<> read_limits(const Setting& value, Settings& settings) {
  if (const Setting expire = value["expire"]; expire.present()) {
    if (settings.mode != Mode::kSet) return expire.refuse(base::bad_usage("only `mode: set` has keys that expire"));
    WT_ASSIGN(settings.expiry, expire.parsed(base::parse_duration));
    if (settings.expiry.count() <= 0)
      return expire.refuse(base::bad_usage("keys would expire at once").fix("leave it out to keep them"));
  }
  if (const Setting length = value["max_length"]; length.present()) {
    if (settings.mode != Mode::kStream) return length.refuse(base::bad_usage("only `mode: stream` has a length"));
    WT_ASSIGN(settings.max_length, length.integer(1, kMostEntries));
  }
  return {};
}

}  // namespace

Json config_schema() {
  namespace schema = base::json_schema;
  const Json keys = schema::properties(
      {{"url", "The server's redis:// URL, or rediss:// for TLS.", schema::text()},
       {"key", "A template such as user:{{ id }}, or one for each table. The default is TABLE:KEY.",
        schema::any_of({schema::text(), schema::map_of(schema::text())})},
       {"mode", "Whether to store rows as JSON, only delete their keys, or append changes to a stream.",
        schema::choice(kModeNames)},
       {"expire", "How long a key lasts after its row was last written.", schema::duration()},
       {"max_length", "About how many entries a stream keeps. The default is all.", schema::integer(1, kMostEntries)}});
  return schema::any_of({schema::text(), schema::object(keys, {"url"})});
}

Result<std::shared_ptr<const keyed::TargetConfig>> read_config(const Setting& value,
                                                               std::span<const SourceSummary> sources) {
  auto config = std::make_shared<RedisConfig>();
  if (!value.is_mapping()) {
    WT_ASSIGN(config->url, value.parsed(Url::parse));
    return config;
  }
  WT_TRY(value.expect_keys({"url", "key", "mode", "expire", "max_length"}));
  WT_ASSIGN(config->url, value["url"].parsed(Url::parse));
  WT_ASSIGN(const size_t mode, value["mode"].present() ? value["mode"].choice(kModeNames) : 0);
  config->common.mode = static_cast<Mode>(mode);
  WT_TRY(read_limits(value, config->common));
  const auto read = [&](const Setting& key) { return read_key(key, config->common.mode); };
  if (const Setting key = value["key"]; key.is_mapping()) {
    WT_ASSIGN(config->table_keys, keyed::read_table_settings(key, sources, read));
  } else if (key.present()) {
    WT_ASSIGN(const Json text, read(key));
    config->key = text.text();
  }
  return config;
}

}  // namespace sinks::redis
