#include "tests/support/records.h"

#include "tests/support/clients.h"
#include "tests/support/expect.h"

namespace support {

std::vector<DebeziumRecord> read_debezium_topic(const std::string& brokers, const std::string& topic) {
  const auto admin = support::rdkafka_client({brokers}).with_timeout(base::Seconds(30));
  stream::Offsets earliest;
  stream::Offsets latest;
  const int32_t partitions = must(admin.topics())[topic].partitions;
  if (partitions == 0) return {};
  for (int32_t partition = 0; partition < partitions; ++partition) {
    earliest[{topic, partition}] = stream::kEarliest;
    latest[{topic, partition}] = stream::kLatest;
  }
  std::vector<std::vector<DebeziumRecord>> by_partition(partitions);
  const auto take = [&](const stream::Message& message) -> base::Result<> {
    DebeziumRecord record{message.partition(), std::string(message.key())};
    if (message.value().data() != nullptr) record.value = must(base::Json::parse(message.value()));
    for (const char* name : {"__debezium.newkey", "__debezium.oldkey", "__debezium.context.connectorLogicalName",
                             "__debezium.context.taskId", "__debezium.context.connectorName",
                             "__debezium.context.runId", "waltide-position"}) {
      if (const auto value = message.header(name)) record.headers[name] = *value;
    }
    by_partition[message.partition()].push_back(std::move(record));
    return {};
  };
  must(admin.scan(must(admin.offsets_at(earliest)), must(admin.offsets_at(latest)), take));
  std::vector<DebeziumRecord> records;
  for (std::vector<DebeziumRecord>& some : by_partition) std::ranges::move(some, std::back_inserter(records));
  return records;
}

}  // namespace support
