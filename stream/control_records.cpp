#include "stream/control_records.h"

#include <algorithm>

#include "stream/topics.h"

namespace stream {
namespace {

using base::Json;

std::string resync_key(std::string_view source, const schemas::TableName& table) {
  return "resync/" + table_topic(source, table);
}

std::string gap_prefix(std::string_view source) { return fmt::format("gap/{}/", source); }

std::string routed_prefix(std::string_view source) { return fmt::format("routed/{}/", source); }
std::string inventory_key(std::string_view source) { return fmt::format("census/{}", source); }

Gap decode_gap(const ControlRecord& record) {
  const Json& body = record.body;
  Gap gap{{},
          body["from_ms"].integer(),
          body["to_ms"].integer(),
          body["reason"].text(),
          record.offset,
          body["ops"].text(),
          body["only_old_rows"].boolean(),
          body["only_transactions"].boolean(),
          body["topics"].texts()};
  for (const Json& table : body["tables"].items()) {
    if (const std::vector<std::string> parts = table.texts(); parts.size() == 2)
      gap.tables.push_back({parts[0], parts[1]});
  }
  return gap;
}

}  // namespace

void Gap::add(const schemas::TableSchema& table) {
  for (const auto& names : {std::vector{table.name}, table.ancestors, table.former_names}) {
    std::ranges::copy_if(names, std::back_inserter(tables),
                         [&](const schemas::TableName& name) { return std::ranges::count(tables, name) == 0; });
  }
}

base::Result<int64_t> request_resync(const Client& client, std::string_view source,
                                     std::span<const schemas::TableName> tables, std::string_view reason) {
  std::vector<Json::Member> records;
  for (const schemas::TableName& table : tables)
    records.emplace_back(resync_key(source, table), Json::object({{"reason", reason}}));
  return write_control_records(client, records);
}

const ControlRecord* find_resync(const ControlLog& control, std::string_view source, const schemas::TableName& table) {
  return control.find(resync_key(source, table));
}

base::Result<> write_gap(const Client& client, std::string_view source, std::string_view id, const Gap& gap) {
  Json tables = Json::array();
  for (const schemas::TableName& table : gap.tables) tables.push(Json::array({table.schema, table.table}));
  const Json::Member record[] = {
      {gap_prefix(source).append(id), Json::object({{"tables", tables},
                                                    {"from_ms", gap.from_ms},
                                                    {"to_ms", gap.to_ms},
                                                    {"reason", gap.reason},
                                                    {"ops", gap.ops},
                                                    {"only_old_rows", gap.only_old_rows},
                                                    {"only_transactions", gap.only_transactions},
                                                    {"topics", Json::array_of(gap.topics)}})}};
  WT_TRY(write_control_records(client, record));
  return {};
}

std::optional<Gap> find_gap(const ControlLog& control, std::string_view source, std::string_view id) {
  const ControlRecord* record = control.find(gap_prefix(source).append(id));
  return record == nullptr ? std::nullopt : std::optional(decode_gap(*record));
}

std::vector<Gap> find_gaps(const ControlLog& control, std::string_view source) {
  std::vector<Gap> gaps;
  for (const auto& [key, record] : control.with_prefix(source.empty() ? "gap/" : gap_prefix(source)))
    gaps.push_back(decode_gap(record));
  std::ranges::sort(gaps, {}, &Gap::offset);
  return gaps;
}

base::Result<> list_routed_topic(const Client& client, std::string_view source, const RoutedTopic& topic) {
  const Json::Member record[] = {
      {routed_prefix(source) + topic.topic, Json::object({{"starts", Json::array_of(topic.starts)}})}};
  WT_TRY(write_control_records(client, record));
  return {};
}

std::vector<RoutedTopic> find_routed_topics(const ControlLog& control, std::string_view source) {
  const std::string prefix = routed_prefix(source);
  std::vector<RoutedTopic> topics;
  for (const auto& [key, record] : control.with_prefix(prefix)) {
    RoutedTopic& topic = topics.emplace_back(RoutedTopic{key.substr(prefix.size())});
    for (const Json& start : record.body["starts"].items()) topic.starts.push_back(start.integer());
  }
  return topics;
}

base::Result<> write_inventory(const Client& client, std::string_view source, const TableInventory& inventory) {
  Json awaited = Json::object();
  for (const auto& [table, since_ms] : inventory.awaited) awaited.set(table, since_ms);
  Json renamed = Json::object();
  for (const auto& [former, present] : inventory.renamed) renamed.set(former, present);
  const Json::Member record[] = {
      {inventory_key(source), Json::object({{"tables", Json::array_of(inventory.tables)},
                                            {"awaited", awaited},
                                            {"renamed", renamed},
                                            {"selected", Json::array_of(inventory.selected)},
                                            {"excluded", Json::array_of(inventory.excluded)}})}};
  WT_TRY(write_control_records(client, record));
  return {};
}

std::optional<TableInventory> find_inventory(const ControlLog& control, std::string_view source) {
  const ControlRecord* record = control.find(inventory_key(source));
  if (record == nullptr) return std::nullopt;
  const Json& body = record->body;
  TableInventory inventory{.selected = body["selected"].texts(), .excluded = body["excluded"].texts()};
  for (const Json& table : body["tables"].items()) inventory.tables.insert(table.text());
  for (const std::string& table : body["awaited"].keys()) inventory.awaited[table] = body["awaited"][table].integer();
  for (const std::string& former : body["renamed"].keys()) inventory.renamed[former] = body["renamed"][former].text();
  return inventory;
}

}  // namespace stream
