#include "app/api/topics/topics.h"

#include <algorithm>

#include "stream/leader_offsets.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using stream::Metadata;

/// Nothing fails over without a controller, so a leader that is slow to answer is not worth the usual wait.
constexpr base::Millis kStaleTimeout{500};

/// What is known of some topics' partitions beyond their metadata.
struct Survey {
  Freshness freshness = Freshness::kCurrent;
  stream::LeaderOffsets offsets;

  [[nodiscard]] bool is_stale(const stream::TopicPartition& place) const {
    return freshness == Freshness::kStale || offsets.unanswered.contains(place);
  }
  [[nodiscard]] const stream::OffsetRange* range_of(const stream::TopicPartition& place) const {
    const auto found = offsets.ranges.find(place);
    return found == offsets.ranges.end() ? nullptr : &found->second;
  }
};

Result<Survey> survey_of(const stream::Client& client, const Metadata& metadata, Freshness freshness) {
  const stream::Client asking = freshness == Freshness::kStale ? client.with_timeout(kStaleTimeout) : client;
  WT_ASSIGN(stream::LeaderOffsets offsets, stream::read_leader_offsets(asking, metadata));
  return Survey{freshness, std::move(offsets)};
}

Json partition_json(const stream::TopicPartition& place, const Metadata::Partition& partition, const Survey& survey) {
  return Json::object({{"partition", place.partition},
                       {"leader", partition.leader ? Json(*partition.leader) : Json()},
                       {"replicas", Json::array_of(partition.replicas)},
                       {"in_sync", Json::array_of(partition.in_sync)},
                       {"stale", survey.is_stale(place)}});
}

Json summary_of(const std::string& name, const std::vector<Metadata::Partition>& partitions, const Survey& survey) {
  int64_t offline = 0;
  int64_t under_replicated = 0;
  int64_t records = 0;
  int64_t written = 0;
  bool stale = false;
  bool whole = true;
  for (int32_t index = 0; index < std::ssize(partitions); ++index) {
    offline += partitions[index].leader ? 0 : 1;
    under_replicated += partitions[index].in_sync.size() < partitions[index].replicas.size() ? 1 : 0;
    stale |= survey.is_stale({name, index});
    const stream::OffsetRange* range = survey.range_of({name, index});
    whole &= range != nullptr;
    if (range == nullptr) continue;
    records += range->end - range->first;
    written += range->end;
  }
  return Json::object({{"name", name},
                       {"internal", name.starts_with('_')},
                       {"partitions", partitions.size()},
                       {"replicas", partitions.empty() ? 0 : partitions.front().replicas.size()},
                       {"offline", offline},
                       {"under_replicated", under_replicated},
                       {"stale", stale},
                       {"records", whole ? Json(records) : Json()},
                       {"records_at_least", records},
                       {"written", whole ? Json(written) : Json()}});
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

Result<Json> list_topics(const stream::Client& client, Freshness freshness) {
  WT_ASSIGN(const Metadata metadata, client.metadata());
  WT_ASSIGN(const Survey survey, survey_of(client, metadata, freshness));
  Json topics = Json::array();
  for (const auto& [name, partitions] : metadata.topics) topics.push(summary_of(name, partitions, survey));
  Json answer = Json::object({{"at_ms", base::unix_ms()}});
  answer.set("topics", std::move(topics));
  return answer;
}

Result<Json> describe_topic(const stream::Client& client, Freshness freshness, const Json& request) {
  const std::string& name = request["name"].text();
  WT_ASSIGN(const Metadata metadata, metadata_of(client, name));
  WT_ASSIGN(const Survey survey, survey_of(client, metadata, freshness));
  Json partitions = Json::array();
  for (int32_t index = 0; const Metadata::Partition& partition : metadata.topics.at(name)) {
    const stream::TopicPartition place{name, index++};
    Json json = partition_json(place, partition, survey);
    const stream::OffsetRange* range = survey.range_of(place);
    json.set("first_offset", range == nullptr ? Json() : Json(range->first));
    json.set("end_offset", range == nullptr ? Json() : Json(range->end));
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

Result<Json> map_partitions(const stream::Client& client, Freshness freshness) {
  WT_ASSIGN(const Metadata metadata, client.metadata());
  WT_ASSIGN(const Survey survey, survey_of(client, metadata, freshness));
  Json brokers = Json::array();
  for (const auto& [id, address] : metadata.brokers) brokers.push(Json::object({{"id", id}, {"address", address}}));
  Json topics = Json::array();
  for (const auto& [name, partitions] : metadata.topics) {
    Json list = Json::array();
    for (int32_t index = 0; index < std::ssize(partitions); ++index)
      list.push(partition_json({name, index}, partitions[index], survey));
    topics.push(Json::object({{"name", name}, {"partitions", list}}));
  }
  Json answer = Json::object({{"brokers", brokers}});
  answer.set("topics", std::move(topics));
  return answer;
}

}  // namespace app
