#include "tests/support/records.h"

#include "tests/support/clients.h"
#include "tests/support/expect.h"

namespace support {

std::vector<RawRecord> read_raw_topic(const std::string& brokers, const std::string& topic) {
  const auto admin = support::rdkafka_client({brokers}).with_timeout(base::Seconds(30));
  stream::Offsets earliest;
  stream::Offsets latest;
  const int32_t partitions = must(admin.topics())[topic].partitions;
  if (partitions == 0) return {};
  for (int32_t partition = 0; partition < partitions; ++partition) {
    earliest[{topic, partition}] = stream::kEarliest;
    latest[{topic, partition}] = stream::kLatest;
  }
  std::vector<std::vector<RawRecord>> by_partition(partitions);
  const auto take = [&](const stream::Message& message) -> base::Result<> {
    const stream::ConsumerRecord& read = message.record();
    RawRecord record{read.partition, RawRecord::Bytes(read.key), RawRecord::Bytes(read.value)};
    for (const auto& [name, value] : read.headers()) record.headers[std::string(name)] = RawRecord::Bytes(value);
    by_partition[read.partition].push_back(std::move(record));
    return {};
  };
  must(admin.scan(must(admin.offsets_at(earliest)), must(admin.offsets_at(latest)), take));
  std::vector<RawRecord> records;
  for (std::vector<RawRecord>& some : by_partition) std::ranges::move(some, std::back_inserter(records));
  return records;
}

std::vector<DebeziumRecord> read_debezium_topic(const std::string& brokers, const std::string& topic) {
  std::vector<DebeziumRecord> records;
  for (const RawRecord& raw : read_raw_topic(brokers, topic)) {
    DebeziumRecord& record = records.emplace_back(DebeziumRecord{raw.partition, raw.key.value_or("")});
    if (raw.value) record.value = must(base::Json::parse(*raw.value));
    for (const auto& [name, value] : raw.headers) {
      if (name.starts_with("__debezium.") || name == "waltide-position") record.headers[name] = value.value_or("");
    }
  }
  return records;
}

}  // namespace support
