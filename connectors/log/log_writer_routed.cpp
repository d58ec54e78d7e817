/// The part of LogWriter that writes routed topics. Others may write to those too, or delete them.

#include "connectors/log/log_writer.h"
#include "connectors/log/table_topics.h"
#include "stream/control_records.h"

namespace connectors {

base::Result<std::vector<schemas::TableSchema>> LogWriter::routed_topics() {
  std::vector<schemas::TableSchema> topics;
  const std::vector<stream::RoutedTopic> listed = stream::find_routed_topics(*control_, spec_.name);
  if (listed.empty()) return topics;
  WT_ASSIGN(const auto existing, client_.topics());
  for (const auto& [topic, starts] : listed) {
    const auto found = existing.find(topic);
    const auto partitions = static_cast<int32_t>(starts.size());
    if (found != existing.end() && found->second.partitions >= partitions && schemas_->latest(topic) == nullptr)
      topics.push_back({.topic = topic, .partitions = partitions, .starts = starts});
  }
  return topics;
}

base::Result<TableLog*> LogWriter::routed_log(const std::string& topic, int32_t partitions) {
  if (const auto known = tables_.find(topic); known != tables_.end())
    return known->second.is_routed ? &known->second : nullptr;
  WT_ASSIGN(const std::vector<int64_t> ends, create_routed_topic(client_, spec_, topic, partitions));
  WT_TRY(stream::list_routed_topic(client_, spec_.name, {topic, ends}));
  TableLog& log = register_log(topic, {ends, std::vector<schemas::Position>(ends.size())}, ends);
  log.is_routed = true;
  return &log;
}

base::Result<schemas::AvroEncoding> LogWriter::routed_encoding(const TableLog& log,
                                                               const schemas::AvroSchemas& wanted) {
  WT_ASSIGN(const std::optional<int32_t> key_id, inspect_last_records(client_, spec_, log.topic, log.tail.ends));
  return AvroRegistrar(spec_, *registry_).routed_encoding(log.topic, wanted, key_id);
}

base::Result<> LogWriter::write_routed(TableLog& log, const schemas::Event& event, schemas::Record record) {
  if (event.stamp.position <= log.tail.highest[record.partition] &&
      event.stamp.schema_version == log.tail.versions[record.partition])
    return {};
  schemas::Stamp stamp = event.stamp;
  stamp.epoch = epoch_;
  const std::string xid = std::to_string(event.xid);
  routed_headers_.assign(record.headers.begin(), record.headers.end());
  routed_headers_.insert(routed_headers_.end(), {{schemas::kLogHeader, log_id_}, {schemas::kXidHeader, xid}});
  record.headers = routed_headers_;
  record.keeps_empty = true;
  return write_record(log, stamp, record);
}

}  // namespace connectors
