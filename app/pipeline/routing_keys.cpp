#include "app/pipeline/routing_keys.h"

#include <algorithm>

#include "base/text/text.h"

namespace app {
namespace {

using base::bad_usage;
using base::Result;
using base::Setting;
using connectors::OutboxSpec;

constexpr int64_t kMostOutboxTopics = 10000;
/// In the order of schemas::Converter.
const Setting::Keys kConverters = {"string", "json", "json_with_schema"};

Result<std::vector<std::string>> read_words(const Setting& setting) {
  WT_ASSIGN(const std::vector<Setting> items, setting.items());
  if (items.empty()) return setting.refuse(bad_usage("the list is empty").fix("add to it, or remove it"));
  std::vector<std::string> words;
  for (const Setting& item : items) {
    WT_ASSIGN(std::string word, item.text());
    if (word.contains(','))
      return item.refuse(bad_usage("'{}' has a comma", word).fix("write a list, as in [{}]", word));
    if (std::ranges::count(words, word) > 0) return item.refuse(bad_usage("'{}' is listed twice", word));
    words.push_back(std::move(word));
  }
  return words;
}

/// An entry such as `public.order_items: {key: order_id}`.
Result<> read_table_settings(const Setting& table, connectors::SourceSpec& spec) {
  if (table.present() && !table.is_mapping()) {
    return table.refuse(bad_usage("this is not a table with its settings")
                            .fix("write one as in `- public.order_items: {{key: order_id}}`"));
  }
  WT_TRY(table.expect_keys({"key"}));
  spec.tables.push_back(schemas::table_pattern(table.key()));
  if (!table["key"].present()) return {};
  WT_ASSIGN(std::vector<std::string> columns, read_words(table["key"]));
  spec.record_keys.push_back({spec.tables.back(), std::move(columns)});
  return {};
}

Result<> read_outbox_headers(const Setting& headers, OutboxSpec& outbox) {
  WT_ASSIGN(const std::vector<Setting> entries, headers.entries());
  for (const Setting& header : entries) {
    if (header.key() == schemas::kOutboxIdHeader || header.key().starts_with("waltide-"))
      return header.refuse(bad_usage("Waltide sets header {} itself", header.key()).fix("give it another name"));
    WT_ASSIGN(outbox.headers.emplace_back(header.key(), "").second, header.text());
  }
  return {};
}

Result<OutboxSpec> read_outbox(const Setting& setting) {
  OutboxSpec outbox;
  if (setting.is_mapping()) {
    WT_TRY(setting.expect_keys(
        {"table", "id", "key", "payload", "topic", "headers", "key_converter", "value_converter", "max_topics"}));
  }
  WT_ASSIGN(const std::string table, (setting.is_mapping() ? setting["table"] : setting).text());
  outbox.table = schemas::table_pattern(table);
  for (const auto& [key, column] : {std::pair("id", &outbox.id), {"key", &outbox.key}, {"payload", &outbox.payload}}) {
    WT_ASSIGN(*column, setting[key].present() ? setting[key].text() : *column);
  }
  for (const auto& [key, converter] :
       {std::pair("key_converter", &outbox.key_converter), {"value_converter", &outbox.value_converter}}) {
    WT_ASSIGN(const size_t chosen, setting[key].present() ? setting[key].choice(kConverters) : Result<size_t>(0));
    *converter = static_cast<schemas::Converter>(chosen);
  }
  if (setting["topic"].present()) {
    WT_ASSIGN(outbox.topic, setting["topic"].parsed(connectors::TopicTemplate::parse));
  }
  if (setting["max_topics"].present()) {
    WT_ASSIGN(outbox.max_topics, setting["max_topics"].integer(1, kMostOutboxTopics));
  }
  WT_TRY(read_outbox_headers(setting["headers"], outbox));
  return outbox;
}

Result<> add_outbox(const Setting& setting, connectors::SourceSpec& spec) {
  WT_ASSIGN(OutboxSpec outbox, read_outbox(setting));
  const auto covers_it = [&](const std::string& pattern) { return base::matches_glob(pattern, outbox.table); };
  if (std::ranges::any_of(spec.exclude_tables, covers_it))
    return setting.refuse(bad_usage("exclude_tables covers {}", outbox.table).fix("take it out there"));
  if (std::ranges::count(spec.outboxes, outbox.table, &OutboxSpec::table) > 0)
    return setting.refuse(bad_usage("{} is listed twice", outbox.table));
  if (std::ranges::none_of(spec.tables, covers_it)) spec.tables.push_back(outbox.table);
  spec.outboxes.push_back(std::move(outbox));
  return {};
}

}  // namespace

Result<> read_tables(const Setting& tables, connectors::SourceSpec& spec) {
  if (!tables.present()) return {};
  spec.tables.clear();
  WT_ASSIGN(const std::vector<Setting> items, tables.is_mapping() ? std::vector{tables} : tables.items());
  for (const Setting& item : items) {
    if (!item.is_mapping()) {
      WT_ASSIGN(const std::string text, item.text());
      spec.tables.push_back(schemas::table_pattern(text));
      continue;
    }
    WT_ASSIGN(const std::vector<Setting> entries, item.entries());
    for (const Setting& entry : entries) WT_TRY(read_table_settings(entry, spec));
  }
  if (spec.tables.empty()) return tables.refuse(bad_usage("the list is empty").fix("remove it to capture every table"));
  return {};
}

Result<> read_routing(const Setting& source, connectors::SourceSpec& spec) {
  for (const auto& [key, example] : {std::pair("outbox", "public.outbox"), {"messages", "[orders]"}}) {
    if (source[key].boolean())
      return source[key].refuse(
          bad_usage("this takes names, and not true or false").fix("write them as in `{}: {}`", key, example));
  }
  if (const Setting outbox = source["outbox"]; outbox.present()) {
    WT_ASSIGN(const std::vector<Setting> items, outbox.is_mapping() ? std::vector{outbox} : outbox.items());
    for (const Setting& item : items) WT_TRY(add_outbox(item, spec));
  }
  if (source["messages"].present()) {
    WT_ASSIGN(spec.message_prefixes, read_words(source["messages"]));
  }
  for (const std::string& prefix : spec.message_prefixes) {
    if (prefix.substr(0, prefix.find('.')) != "waltide") continue;
    return source["messages"].refuse(bad_usage("prefix {} is Waltide's own", prefix).fix("emit yours under another"));
  }
  if (source["transactions"].present()) {
    WT_ASSIGN(spec.writes_boundaries, source["transactions"].boolean());
  }
  return {};
}

}  // namespace app
