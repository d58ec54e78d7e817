#include "app/api/topics/topics.h"

#include <algorithm>

namespace app {
namespace {

using base::Json;
using base::Result;
using stream::Metadata;

Json partition_json(int32_t index, const Metadata::Partition& partition) {
  return Json::object({{"partition", index},
                       {"leader", partition.leader ? Json(*partition.leader) : Json()},
                       {"replicas", Json::array_of(partition.replicas)},
                       {"in_sync", Json::array_of(partition.in_sync)}});
}

Json summary_of(const std::string& name, const std::vector<Metadata::Partition>& partitions, const OffsetRanges& held) {
  int64_t offline = 0;
  int64_t under_replicated = 0;
  int64_t records = 0;
  int64_t written = 0;
  bool counted = true;
  for (int32_t index = 0; index < std::ssize(partitions); ++index) {
    offline += partitions[index].leader ? 0 : 1;
    under_replicated += partitions[index].in_sync.size() < partitions[index].replicas.size() ? 1 : 0;
    const auto range = held.find({name, index});
    counted &= range != held.end();
    if (!counted) continue;
    records += range->second.end - range->second.first;
    written += range->second.end;
  }
  return Json::object({{"name", name},
                       {"internal", name.starts_with('_')},
                       {"partitions", partitions.size()},
                       {"replicas", partitions.empty() ? 0 : partitions.front().replicas.size()},
                       {"offline", offline},
                       {"under_replicated", under_replicated},
                       {"records", counted ? Json(records) : Json()},
                       {"written", counted ? Json(written) : Json()}});
}

Json table_json(const schemas::TableSchema& table) {
  Json columns = Json::array();
  for (size_t at = 0; at < table.columns.size(); ++at) {
    const schemas::Column& column = table.columns[at];
    columns.push(
        Json::object({{"name", column.name}, {"type", column.type}, {"key", std::ranges::count(table.key, at) > 0}}));
  }
  return Json::object({{"name", table.name.text()}, {"version", table.version}, {"columns", columns}});
}

}  // namespace

Result<Json> list_topics(const stream::Client& client) {
  WT_ASSIGN(const Metadata metadata, client.metadata());
  // While a leader is failing over, the list is worth having without its counts.
  const OffsetRanges held = offset_ranges(client, metadata).value_or(OffsetRanges());
  Json topics = Json::array();
  for (const auto& [name, partitions] : metadata.topics) topics.push(summary_of(name, partitions, held));
  Json answer = Json::object({{"at_ms", base::unix_ms()}});
  answer.set("topics", std::move(topics));
  return answer;
}

Result<Json> describe_topic(const stream::Client& client, const Json& request) {
  const std::string& name = request["name"].text();
  WT_ASSIGN(const Metadata metadata, metadata_of(client, name));
  const OffsetRanges held = offset_ranges(client, metadata).value_or(OffsetRanges());
  Json partitions = Json::array();
  for (int32_t index = 0; const Metadata::Partition& partition : metadata.topics.at(name)) {
    Json json = partition_json(index, partition);
    const auto range = held.find({name, index++});
    json.set("first_offset", range == held.end() ? Json() : Json(range->second.first));
    json.set("end_offset", range == held.end() ? Json() : Json(range->second.end));
    partitions.push(std::move(json));
  }
  WT_ASSIGN(auto own, client.topic_settings(std::span(&name, 1)));
  Json settings = Json::object();
  for (const auto& [key, value] : own[name]) settings.set(key, value);
  WT_ASSIGN(const std::vector<schemas::TableSchema> versions, schema_versions(client, name));
  return Json::object({{"name", name},
                       {"partitions", partitions},
                       {"settings", settings},
                       {"table", versions.empty() ? Json() : table_json(versions.front())}});
}

Result<Json> map_partitions(const stream::Client& client) {
  WT_ASSIGN(const Metadata metadata, client.metadata());
  Json brokers = Json::array();
  for (const auto& [id, address] : metadata.brokers) brokers.push(Json::object({{"id", id}, {"address", address}}));
  Json topics = Json::array();
  for (const auto& [name, partitions] : metadata.topics) {
    Json list = Json::array();
    for (int32_t index = 0; index < std::ssize(partitions); ++index)
      list.push(partition_json(index, partitions[index]));
    topics.push(Json::object({{"name", name}, {"partitions", list}}));
  }
  Json answer = Json::object({{"brokers", brokers}});
  answer.set("topics", std::move(topics));
  return answer;
}

}  // namespace app
