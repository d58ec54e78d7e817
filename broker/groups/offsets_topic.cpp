#include "broker/groups/offsets_topic.h"

#include <fmt/format.h>

#include "base/storage/stored.h"

namespace broker {
namespace {

constexpr uint8_t kVersion = 1;

struct Key {
  std::string group;
  std::optional<TopicPartition> partition;
  void fields(auto& io) { io(group, partition); }
};

base::Result<GroupRecord> decode(const Record& record) {
  constexpr std::string_view kWhat = "a record of the offsets topic";
  WT_ASSIGN(Key key, base::decode_stored<Key>(kVersion, record.key.value_or(""), kWhat));
  GroupRecord decoded{std::move(key.group), std::move(key.partition)};
  if (record.value && decoded.partition) {
    WT_ASSIGN(decoded.offset, base::decode_stored<CommittedOffset>(kVersion, *record.value, kWhat));
  } else if (record.value) {
    WT_ASSIGN(decoded.membership, base::decode_stored<StoredGroup>(kVersion, *record.value, kWhat));
  }
  return decoded;
}

}  // namespace

controller::NewTopic offsets_topic_definition() {
  // Only full segments are compacted, so small ones keep the reading at start-up short.
  return {.name = std::string(kOffsetsTopic),
          .partitions = kOffsetsPartitions,
          .config = {{"cleanup.policy", "compact"}, {"segment.bytes", "1048576"}, {"max.message.bytes", "67108864"}}};
}

int32_t offsets_partition_of(std::string_view group) {
  return static_cast<int32_t>(base::crc32c(group) % kOffsetsPartitions);
}

std::expected<Placement, ErrorCode> append_group_records(Partition& partition, const std::vector<GroupRecord>& records,
                                                         int64_t now_ms, std::optional<ProducerEpoch> producer) {
  BatchBuilder batch;
  for (const GroupRecord& record : records) {
    std::optional<std::string> value;
    if (record.membership) value = base::encode_stored(kVersion, *record.membership);
    if (record.offset) value = base::encode_stored(kVersion, *record.offset);
    batch.add(base::encode_stored(kVersion, Key{record.group, record.partition}), value, now_ms);
  }
  if (!partition.check_enough_replicas()) return std::unexpected(ErrorCode::kCoordinatorNotAvailable);
  BatchHeader header;
  if (producer) {
    header = {.attributes = BatchHeader::kTransactionalBit,
              .producer_id = producer->id,
              .producer_epoch = producer->epoch,
              .base_sequence = partition.log().producers().next_sequence(*producer)};
  }
  const Answer<Placement> placement = partition.append(batch.build(header));
  if (placement) return *placement;
  const ErrorCode error = placement.error().code;
  if (error == ErrorCode::kMessageTooLarge) return std::unexpected(ErrorCode::kInvalidCommitOffsetSize);
  return std::unexpected(error == ErrorCode::kInvalidProducerEpoch ? error : ErrorCode::kCoordinatorNotAvailable);
}

base::Result<> read_group_records(Partition& partition,
                                  const std::function<void(GroupRecord, const RecordOrigin&)>& visit,
                                  const std::function<void(const Marker&, Offset)>& visit_marker) {
  return read_committed_batches(partition, [&](const Batch& batch) -> base::Result<> {
    const BatchHeader& header = batch.header;
    if (const std::optional<Marker> marker = Marker::parse(batch)) {
      visit_marker(*marker, header.base_offset);
      return {};
    }
    const auto producer_id = header.is_transactional() ? std::optional(header.producer_id) : std::nullopt;
    return read_records(partition, batch, [&](const Record& record) -> base::Result<> {
      WT_ASSIGN(GroupRecord decoded, decode(record));
      visit(std::move(decoded), {record.offset, record.timestamp, producer_id});
      return {};
    });
  });
}

}  // namespace broker
