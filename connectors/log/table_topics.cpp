#include "connectors/log/table_topics.h"

#include <ranges>

#include "base/logging/log.h"
#include "schemas/avro/binary.h"
#include "schemas/formats/avro/schema_fit.h"
#include "schemas/formats/registry.h"

namespace connectors {
namespace {

using base::Result;

constexpr std::string_view kRestoreFix = "restore that setting, or start a source with another name, slot and topics";

stream::Settings retention_of(const SourceSpec& spec) {
  return {{"retention.ms", std::to_string(spec.retention_ms)},
          {"retention.bytes", std::to_string(spec.retention_bytes)}};
}

stream::NewTopic new_topic(const SourceSpec& spec, const std::string& name, int32_t partitions) {
  stream::NewTopic topic{.name = name, .partitions = partitions, .config = retention_of(spec)};
  topic.config["max.message.bytes"] = std::to_string(stream::kMaxRecordBytes);
  return topic;
}

bool continues_topics(const SourceSpec& spec) { return !spec.format->traits().predecessor.empty(); }

/// Creates those that are missing, and gives the end of each partition.
Result<stream::Offsets> create_and_measure(const stream::Client& client, std::span<const stream::NewTopic> topics) {
  WT_TRY(client.create_topics(topics));
  WT_ASSIGN(const auto existing, client.topics());
  stream::Offsets latest;
  for (const stream::NewTopic& topic : topics) {
    const auto found = existing.find(topic.name);
    if (found == existing.end()) return base::transient("topic {} is not ready yet", topic.name);
    for (int32_t partition = 0; partition < found->second.partitions; ++partition)
      latest[{topic.name, partition}] = stream::kLatest;
  }
  return client.offsets_at(latest);
}

}  // namespace

Result<std::map<std::string, std::vector<int64_t>>> create_table_topics(const stream::Client& client,
                                                                        const SourceSpec& spec,
                                                                        std::span<const std::string> topics) {
  std::map<std::string, std::vector<int64_t>> partitions;
  if (topics.empty()) return partitions;
  std::vector<stream::NewTopic> wanted;
  for (const std::string& topic : topics) wanted.push_back(new_topic(spec, topic, spec.partitions));
  WT_ASSIGN(const stream::Offsets ends, create_and_measure(client, wanted));
  for (const auto& [place, end] : ends) {
    partitions[place.topic].push_back(end);
    if (end == 0 || continues_topics(spec)) continue;
    return base::fail("topic {} holds records that this source did not write", place.topic)
        .fix("{}", spec.format->traits().foreign_topic_fix);
  }
  return partitions;
}

Result<> create_side_topic(const stream::Client& client, const SourceSpec& spec, const std::string& topic,
                           int32_t partitions) {
  const stream::NewTopic wanted = new_topic(spec, topic, partitions);
  WT_TRY(client.create_topics({&wanted, 1}));
  return {};
}

Result<std::vector<int64_t>> create_routed_topic(const stream::Client& client, const SourceSpec& spec,
                                                 const std::string& topic, int32_t partitions) {
  const stream::NewTopic wanted = new_topic(spec, topic, partitions);
  WT_ASSIGN(const stream::Offsets ends, create_and_measure(client, {&wanted, 1}));
  const auto offsets = std::views::values(ends);
  return std::vector(offsets.begin(), offsets.end());
}

Result<> check_table_formats(const SourceSpec& spec, std::span<const schemas::TableSchema* const> tables) {
  for (const schemas::TableSchema* table : tables) {
    WT_ASSIGN(const schemas::FormatKind* logged, schemas::format_of(*table));
    if (logged != &spec.format->kind())
      return base::fail("topic {} has `format: {}`, which cannot change", table->topic, logged->name())
          .fix("{}", kRestoreFix);
    if (const Result<> continued = spec.format->check_logged(*table); !continued)
      return base::Failure(continued.error()).fix("{}", kRestoreFix);
  }
  return check_table_encodings(spec, tables);
}

Result<> check_table_encodings(const SourceSpec& spec, std::span<const schemas::TableSchema* const> tables) {
  namespace avro = schemas::avro;
  for (const schemas::TableSchema* table : tables) {
    if (table->avro.has_value() != spec.writes_avro) {
      return base::fail("topic {} has `encoding: {}`, which cannot change", table->topic, table->avro ? "avro" : "json")
          .fix("{}", kRestoreFix);
    }
    if (!table->avro) continue;
    WT_ASSIGN(const schemas::AvroSchemas wanted, spec.format->avro_schemas(*table, spec.name));
    const std::string text = wanted.value.dump();
    if (text == table->avro->value.text) continue;
    WT_ASSIGN(const avro::Schema held, avro::Schema::parse(table->avro->value.text, avro::Strictness::kLenient));
    WT_ASSIGN(const avro::Schema now, avro::Schema::parse(text, avro::Strictness::kLenient));
    if (avro::fit_of(held.root(), now.root()) == avro::Fit::kWhole) continue;
    return base::fail("a setting of the format would change the types in the Avro schema of topic {}", table->topic)
        .fix("{}", kRestoreFix);
  }
  return {};
}

Result<> update_table_topics(const stream::Client& client, const SourceSpec& spec,
                             std::span<const schemas::TableSchema* const> tables) {
  if (continues_topics(spec)) return {};
  std::vector<std::string> topics;
  for (const schemas::TableSchema* table : tables) {
    topics.push_back(table->topic);
    if (table->partitions == spec.partitions) continue;
    base::log_warn("source {}: topic {} keeps its {} partitions; `partitions` applies only to new topics", spec.name,
                   table->topic, table->partitions);
  }
  WT_ASSIGN(const auto current, client.topic_settings(topics));
  for (const auto& [topic, settings] : current) {
    stream::Settings wanted = retention_of(spec);
    wanted.insert(settings.begin(), settings.end());
    if (wanted != settings) WT_TRY(client.set_topic_settings(topic, wanted));
  }
  return {};
}

Result<std::optional<int32_t>> inspect_last_records(const stream::Client& client, const SourceSpec& spec,
                                                    const std::string& topic, std::span<const int64_t> ends) {
  // Some of them may be tombstones, or the markers of transactions.
  constexpr int64_t kLastRecords = 5;
  stream::Offsets earliest;
  stream::Offsets last;
  for (int32_t partition = 0; partition < std::ssize(ends); ++partition) {
    earliest[{topic, partition}] = stream::kEarliest;
    last[{topic, partition}] = ends[partition];
  }
  WT_ASSIGN(stream::Offsets first, client.offsets_at(earliest));
  for (auto& [partition, offset] : first) offset = std::max(offset, last.at(partition) - kLastRecords);
  std::optional<int32_t> key_id;
  int64_t newest_ms = INT64_MIN;
  WT_TRY(client.scan(first, last, [&](const stream::Message& record) -> Result<> {
    const auto fits = [&](std::string_view bytes) {
      return bytes.empty() || (spec.writes_avro ? schemas::avro::framed_id(bytes).has_value() : bytes.starts_with('{'));
    };
    if (!fits(record.key()) || !fits(record.value())) {
      return base::fail("topic {} holds records that are not {}, so its consumers could not read Waltide's", topic,
                        spec.writes_avro ? "Avro" : "JSON")
          .fix(
              "give the source the `encoding` that they have; or give it another topic.prefix, and move the consumers "
              "to those topics");
    }
    if (record.key().empty() || record.timestamp_ms() < newest_ms) return {};
    newest_ms = record.timestamp_ms();
    key_id = schemas::avro::framed_id(record.key());
    return {};
  }));
  return key_id;
}

}  // namespace connectors
