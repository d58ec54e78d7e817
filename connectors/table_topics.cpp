#include "connectors/table_topics.h"

#include "base/log.h"

namespace connectors {
namespace {

using base::Result;

base::kafka::Settings retention_of(const SourceSpec& spec) {
  return {{"retention.ms", std::to_string(spec.retention_ms)},
          {"retention.bytes", std::to_string(spec.retention_bytes)}};
}

}  // namespace

Result<std::map<std::string, int32_t>> create_table_topics(const base::kafka::Admin& admin, const SourceSpec& spec,
                                                           std::span<const std::string> topics) {
  std::map<std::string, int32_t> partitions;
  if (topics.empty()) return partitions;
  base::kafka::Settings settings = retention_of(spec);
  settings["max.message.bytes"] = std::to_string(base::kafka::kMaxRecordBytes);
  std::vector<base::kafka::NewTopic> wanted;
  for (const std::string& topic : topics)
    wanted.push_back({.name = topic, .partitions = spec.partitions, .config = settings});
  WT_TRY(admin.create_topics(wanted));

  WT_ASSIGN(const auto existing, admin.topics());
  base::kafka::Offsets latest;
  for (const std::string& topic : topics) {
    const auto found = existing.find(topic);
    if (found == existing.end()) return base::transient("topic {} is not ready yet", topic);
    partitions[topic] = found->second.partitions;
    for (int32_t partition = 0; partition < partitions[topic]; ++partition)
      latest[{topic, partition}] = base::kafka::kLatest;
  }
  WT_ASSIGN(const base::kafka::Offsets ends, admin.offsets_at(latest));
  for (const auto& [place, end] : ends) {
    if (end == 0) continue;
    return base::fail("topic {} holds records that this source did not write", place.topic)
        .fix("delete the topic, or give the source another name");
  }
  return partitions;
}

Result<> update_table_topics(const base::kafka::Admin& admin, const SourceSpec& spec,
                             std::span<const schemas::TableSchema* const> tables) {
  std::vector<std::string> topics;
  for (const schemas::TableSchema* table : tables) {
    topics.push_back(table->topic);
    if (table->partitions == spec.partitions) continue;
    base::log_warn("source {}: topic {} keeps its {} partitions; `partitions` applies only to new topics", spec.name,
                   table->topic, table->partitions);
  }
  WT_ASSIGN(const auto current, admin.topic_settings(topics));
  for (const auto& [topic, settings] : current) {
    base::kafka::Settings wanted = retention_of(spec);
    wanted.insert(settings.begin(), settings.end());
    if (wanted != settings) WT_TRY(admin.set_topic_settings(topic, wanted));
  }
  return {};
}

}  // namespace connectors
