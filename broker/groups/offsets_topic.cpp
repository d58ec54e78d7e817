#include "broker/groups/offsets_topic.h"

#include <fmt/format.h>

#include "base/storage/stored.h"

namespace broker {
namespace {

constexpr uint8_t kVersion = 1;
constexpr uint64_t kReadBytes = 1 << 20;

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

void write_group_records(Partition& partition, const std::vector<GroupRecord>& records, int64_t now_ms,
                         const std::function<void(ErrorCode)>& done) {
  BatchBuilder batch;
  for (const GroupRecord& record : records) {
    std::optional<std::string> value;
    if (record.membership) value = base::encode_stored(kVersion, *record.membership);
    if (record.offset) value = base::encode_stored(kVersion, *record.offset);
    batch.add(base::encode_stored(kVersion, Key{record.group, record.partition}), value, now_ms);
  }
  if (!partition.check_enough_replicas()) return done(ErrorCode::kCoordinatorNotAvailable);
  const Answer<Placement> placement = partition.append(batch.build());
  if (code_of(placement) == ErrorCode::kMessageTooLarge) return done(ErrorCode::kInvalidCommitOffsetSize);
  if (!placement) return done(ErrorCode::kCoordinatorNotAvailable);
  partition.when_committed(placement->next_offset, [done](const Answer<>& committed) {
    if (code_of(committed) == ErrorCode::kNotLeaderOrFollower) return done(ErrorCode::kNotCoordinator);
    done(committed ? ErrorCode::kNone : ErrorCode::kCoordinatorNotAvailable);
  });
}

base::Result<> read_group_records(Partition& partition, const std::function<void(GroupRecord, int64_t)>& visit) {
  Log& log = partition.log();
  base::Result<> outcome;
  const auto take = [&](const Record& record) {
    base::Result<GroupRecord> decoded = decode(record);
    if (!decoded) outcome = base::Failure(decoded.error());
    if (outcome) visit(*std::move(decoded), record.timestamp);
  };
  for (Offset next = log.start_offset(); outcome && next < partition.high_watermark();) {
    WT_ASSIGN(const std::string bytes, log.read_checked(next, partition.high_watermark(), kReadBytes, true));
    std::string_view rest = bytes;
    do {
      const std::optional<Batch> batch = Batch::parse(rest);
      if (!batch || !for_each_record(*batch, take)) {
        return damaged_log(log.folder() + "/", fmt::format("there is no sound batch at offset {}", next));
      }
      next = batch->header.next_offset();
      rest.remove_prefix(batch->header.total_bytes());
    } while (!rest.empty());
  }
  return outcome;
}

}  // namespace broker
