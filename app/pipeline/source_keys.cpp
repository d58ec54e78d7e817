#include "app/pipeline/source_keys.h"

#include <algorithm>

#include "app/pipeline/format_keys.h"
#include "app/pipeline/routing_keys.h"
#include "base/config/units.h"
#include "base/postgres/connection.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::bad_usage;
using base::Result;
using base::Setting;
using connectors::ColumnRule;

constexpr int64_t kMaxPartitions = 1024;
constexpr int64_t kMaxCopyWorkers = 32;
constexpr size_t kLeastHashKeyBytes = 8;

Result<std::vector<std::string>> read_patterns(const Setting& setting) {
  WT_ASSIGN(const std::vector<Setting> items, setting.items());
  std::vector<std::string> patterns;
  for (const Setting& item : items) {
    WT_ASSIGN(const std::string text, item.text());
    patterns.push_back(schemas::table_pattern(text));
  }
  return patterns;
}

Result<> read_retention(const Setting& retention, connectors::SourceSpec& spec) {
  WT_TRY(retention.expect_keys({"time", "size"}));
  if (const Setting time = retention["time"]; time.present()) {
    WT_ASSIGN(const base::Millis duration,
              time.text().value_or("") == "forever" ? base::Millis(-1) : time.parsed(base::parse_duration));
    if (duration.count() == 0) return time.refuse(bad_usage("events would be deleted before they are delivered"));
    spec.retention_ms = duration.count();
  }
  if (retention["size"].present()) {
    WT_ASSIGN(spec.retention_bytes, retention["size"].parsed(base::parse_size));
  }
  return {};
}

Result<std::string> read_slot_name(const Setting& setting, std::string fallback) {
  if (!setting.present()) return fallback;
  WT_ASSIGN(std::string name, setting.text());
  if (is_valid_slot_name(name)) return name;
  return setting.refuse(
      bad_usage("'{}' cannot be a slot's name", name).fix("use up to 63 lower-case letters, digits and underscores"));
}

Result<std::string> column_pattern(std::string_view text) {
  const auto dots = std::ranges::count(text, '.');
  if (dots == 0)
    return bad_usage("'{}' names no table", text).fix("write schema.table.{0}, or *.{0} for every table", text);
  return fmt::format("{}{}", dots == 1 && !text.starts_with("*.") ? "public." : "", text);
}

Result<ColumnRule> read_mask(const Setting& mask) {
  Result<std::string> pattern = column_pattern(mask.key());
  if (!pattern) return mask.refuse(pattern.error());
  if (!mask.present() || base::to_lower(mask.text().value_or("")) == "null")
    return ColumnRule{*pattern, ColumnRule::Action::kNull};
  if (mask.is_mapping()) WT_TRY(mask.expect_keys({"text", "hash"}));
  if (mask["text"].present() == mask["hash"].present()) {
    return mask.refuse(
        bad_usage("this is not a mask").fix(R"(write null, {{text: "***"}} or {{hash: "${{MASK_KEY}}"}})"));
  }
  const bool hashes = mask["hash"].present();
  WT_ASSIGN(std::string argument, mask[hashes ? "hash" : "text"].text());
  if (hashes && argument.size() < kLeastHashKeyBytes) {
    return mask["hash"].refuse(bad_usage("the key is so short that the values could be guessed")
                                   .fix("make one with: openssl rand -base64 32"));
  }
  return ColumnRule{*pattern, hashes ? ColumnRule::Action::kHash : ColumnRule::Action::kText, std::move(argument)};
}

Result<> read_column_rules(const Setting& source, std::vector<ColumnRule>& rules) {
  if (source["exclude_columns"].present()) {
    WT_ASSIGN(const std::vector<Setting> items, source["exclude_columns"].items());
    for (const Setting& item : items) {
      WT_ASSIGN(rules.emplace_back().pattern, item.parsed(column_pattern));
    }
  }
  WT_ASSIGN(const std::vector<Setting> masks, source["mask_columns"].entries());
  for (const Setting& mask : masks) {
    WT_ASSIGN(rules.emplace_back(), read_mask(mask));
  }
  return {};
}

Result<> read_allowed_unmatched(const Setting& setting, connectors::SourceSpec& spec) {
  if (!setting.present()) return {};
  WT_ASSIGN(const std::vector<Setting> items, setting.items());
  for (const Setting& item : items) {
    WT_ASSIGN(const std::string text, item.text());
    const std::string as_column = column_pattern(text).value_or("");
    const bool is_for_tables = std::ranges::count(spec.exclude_tables, schemas::table_pattern(text)) > 0;
    if (!is_for_tables && std::ranges::count(spec.column_rules, as_column, &ColumnRule::pattern) == 0) {
      return item.refuse(bad_usage("'{}' is in none of exclude_tables, exclude_columns and mask_columns", text)
                             .fix("spell it as it stands there"));
    }
    spec.allow_unmatched.push_back(is_for_tables ? schemas::table_pattern(text) : as_column);
  }
  return {};
}

Result<> read_copy(const Setting& copy, connectors::CopySettings& settings) {
  WT_TRY(copy.expect_keys({"workers", "rate_limit"}));
  if (copy["workers"].present()) {
    WT_ASSIGN(settings.workers, copy["workers"].integer(1, kMaxCopyWorkers));
  }
  if (!copy["rate_limit"].present()) return {};
  WT_ASSIGN(std::string text, copy["rate_limit"].text());
  if (text.ends_with("/s")) text.resize(text.size() - 2);
  if (const auto rows = base::parse_number<uint64_t>(base::trim(text.substr(0, text.rfind("rows"))))) {
    settings.rows_per_second = *rows;
  } else {
    settings.bytes_per_second = base::parse_size(text).value_or(0);
  }
  if (settings.rows_per_second > 0 || settings.bytes_per_second > 0) return {};
  return copy["rate_limit"].refuse(
      bad_usage("this is not a rate above zero").fix("write rows a second, as in 5000, or a size, as in 20MB/s"));
}

}  // namespace

Result<Source> read_source(const Setting& setting, const std::string& pipeline) {
  Setting::Keys keys = {"postgres",        "tables",       "exclude_tables", "partitions", "retention",
                        "snapshot",        "before",       "format",         "slot",       "publication",
                        "exclude_columns", "mask_columns", "copy",           "catch_up",   "allow_unmatched",
                        "outbox",          "messages",     "transactions",   "encoding",   "registry"};
  for (std::string& key : format_block_keys()) keys.push_back(std::move(key));
  WT_TRY(setting.expect_keys(keys));
  Source source{.spec = {.pipeline = pipeline, .name = setting.key()}};
  connectors::SourceSpec& spec = source.spec;
  WT_TRY(setting["postgres"].parsed(base::pg::describe_url));
  WT_ASSIGN(source.url, setting["postgres"].text());
  WT_TRY(read_tables(setting["tables"], spec));
  if (setting["exclude_tables"].present()) {
    WT_ASSIGN(spec.exclude_tables, read_patterns(setting["exclude_tables"]));
  }
  WT_TRY(read_routing(setting, spec));
  if (setting["partitions"].present()) {
    WT_ASSIGN(spec.partitions, setting["partitions"].integer(1, kMaxPartitions));
  }
  WT_TRY(read_retention(setting["retention"], spec));
  if (setting["snapshot"].present()) {
    WT_ASSIGN(const size_t snapshot, setting["snapshot"].choice({"initial", "never"}));
    spec.copy_at_first_start = snapshot == 0;
  }
  WT_TRY(read_column_rules(setting, spec.column_rules));
  WT_TRY(read_allowed_unmatched(setting["allow_unmatched"], spec));
  WT_TRY(read_copy(setting["copy"], spec.copy));
  if (const Setting catch_up = setting["catch_up"]; catch_up.present()) {
    WT_ASSIGN(spec.catch_up_bytes, catch_up.text().value_or("") == "never" ? 0 : catch_up.parsed(base::parse_size));
  }
  if (setting["before"].present()) {
    WT_ASSIGN(const size_t before, setting["before"].choice({"complete", "keys"}));
    spec.complete_rows = before == 0;
  }
  WT_TRY(read_format(setting, spec));
  const std::string fallback = default_slot_name(pipeline, spec.name);
  WT_ASSIGN(source.slot, read_slot_name(setting["slot"], fallback));
  WT_ASSIGN(source.publication, setting["publication"].present() ? setting["publication"].text() : fallback);
  return source;
}

}  // namespace app
