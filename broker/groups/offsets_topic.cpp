#include "broker/groups/offsets_topic.h"

#include <fmt/format.h>

#include "base/storage/stored.h"

namespace broker {
namespace {

constexpr uint8_t kVersion = 1;
/// Of the keys and values that only consumer groups have.
constexpr uint8_t kConsumerVersion = 2;

struct Key {
  std::string group;
  std::optional<TopicPartition> partition;
  void fields(auto& io) { io(group, partition); }
};

struct ConsumerKey {
  std::string group;
  MemberKey member;
  void fields(auto& io) { io(group, member); }
};

bool is_of_consumers(std::string_view bytes) { return bytes.starts_with(static_cast<char>(kConsumerVersion)); }

template <typename T>
base::Result<T> decode_as(uint8_t version, std::string_view bytes) {
  return base::decode_stored<T>(version, bytes, "a record of the offsets topic");
}

base::Result<GroupRecord> decode_of_consumer(const Record& record) {
  WT_ASSIGN(ConsumerKey key, decode_as<ConsumerKey>(kConsumerVersion, *record.key));
  GroupRecord decoded{std::move(key.group), {}, {key.member}};
  if (record.value && key.member.part == MemberKey::Part::kProfile) {
    WT_ASSIGN(decoded.membership.value, decode_as<MemberProfile>(kConsumerVersion, *record.value));
  } else if (record.value) {
    WT_ASSIGN(decoded.membership.value, decode_as<MemberOwnership>(kConsumerVersion, *record.value));
  }
  return decoded;
}

base::Result<GroupRecord> decode(const Record& record) {
  if (is_of_consumers(record.key.value_or(""))) return decode_of_consumer(record);
  WT_ASSIGN(Key key, decode_as<Key>(kVersion, record.key.value_or("")));
  GroupRecord decoded{std::move(key.group), std::move(key.partition)};
  if (!record.value) return decoded;
  if (decoded.partition) {
    WT_ASSIGN(decoded.offset, decode_as<CommittedOffset>(kVersion, *record.value));
  } else if (is_of_consumers(*record.value)) {
    WT_ASSIGN(decoded.membership.value, decode_as<StoredConsumerGroup>(kConsumerVersion, *record.value));
  } else {
    WT_ASSIGN(decoded.membership.value, decode_as<StoredGroup>(kVersion, *record.value));
  }
  return decoded;
}

std::string encode_key(const GroupRecord& record) {
  const std::optional<MemberKey>& member = record.membership.member;
  return member ? base::encode_stored(kConsumerVersion, ConsumerKey{record.group, *member})
                : base::encode_stored(kVersion, Key{record.group, record.partition});
}

std::optional<std::string> encode_value(const GroupRecord& record) {
  if (record.offset) return base::encode_stored(kVersion, *record.offset);
  return std::visit(
      []<typename Value>(const Value& value) -> std::optional<std::string> {
        if constexpr (std::same_as<Value, std::monostate>) {
          return std::nullopt;
        } else {
          return base::encode_stored(std::same_as<Value, StoredGroup> ? kVersion : kConsumerVersion, value);
        }
      },
      record.membership.value);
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
  for (const GroupRecord& record : records) batch.add(encode_key(record), encode_value(record), now_ms);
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
