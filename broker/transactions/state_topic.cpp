#include "broker/transactions/state_topic.h"

#include "base/storage/stored.h"

namespace broker {
namespace {

constexpr uint8_t kStateVersion = 1;

}  // namespace

controller::NewTopic transactions_topic_definition() {
  // Only full segments are compacted, so small ones keep a new coordinator's reading short.
  return {.name = std::string(kTransactionsTopic),
          .partitions = kTransactionsPartitions,
          .config = {{"cleanup.policy", "compact"}, {"segment.bytes", "4194304"}, {"max.message.bytes", "67108864"}}};
}

int32_t transactions_partition_of(std::string_view id) {
  return static_cast<int32_t>(base::crc32c(id) % kTransactionsPartitions);
}

bool has_foreign_transactions_topic(const controller::Metadata& metadata) {
  const controller::TopicInfo* topic = metadata.find_topic(kTransactionsTopic);
  return topic != nullptr && topic->partitions.size() != kTransactionsPartitions;
}

NodeId coordinator_of(const controller::Metadata& metadata, int32_t partition) {
  const controller::TopicInfo* topic = metadata.find_topic(kTransactionsTopic);
  const bool exists = topic != nullptr && !has_foreign_transactions_topic(metadata);
  return exists ? topic->partitions.at(partition).leader : kNoNode;
}

std::string encode_transaction(const std::string& id, const Transaction& transaction, int64_t now_ms) {
  BatchBuilder batch;
  batch.add(base::encode_stored(kStateVersion, id), base::encode_stored(kStateVersion, transaction), now_ms);
  return batch.build();
}

std::string encode_tombstones(std::span<const std::string> ids, int64_t now_ms) {
  BatchBuilder batch;
  for (const std::string& id : ids) batch.add(base::encode_stored(kStateVersion, id), std::nullopt, now_ms);
  return batch.build();
}

base::Result<Offset> read_transactions(Partition& partition, Offset from, uint64_t max_bytes,
                                       std::map<std::string, Transaction>& transactions) {
  const auto take = [&](const Record& record) -> base::Result<> {
    constexpr std::string_view kWhat = "a record of the transactions topic";
    WT_ASSIGN(std::string id, base::decode_stored<std::string>(kStateVersion, record.key.value_or(""), kWhat));
    if (!record.value) {
      transactions.erase(id);
      return {};
    }
    WT_ASSIGN(transactions[std::move(id)], base::decode_stored<Transaction>(kStateVersion, *record.value, kWhat));
    return {};
  };
  return read_some_committed_batches(partition, from, max_bytes,
                                     [&](const Batch& batch) { return read_records(partition, batch, take); });
}

}  // namespace broker
