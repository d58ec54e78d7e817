#include "broker/log/admission.h"

namespace broker {
namespace {

using enum ErrorCode;

constexpr size_t kMagicPosition = 16;
/// A compressed batch may unpack to this, or to max.message.bytes if that is more.
constexpr int64_t kUnpackedAllowanceBytes = 64 << 20;

Answer<Batch> check_framing(std::string_view bytes, const controller::TopicConfig& config) {
  if (std::ssize(bytes) > config.max_message_bytes) {
    return reject(kMessageTooLarge, "The batch has {} bytes, and the topic's max.message.bytes is {}.", bytes.size(),
                  config.max_message_bytes);
  }
  if (bytes.size() > kMagicPosition && bytes[kMagicPosition] != BatchHeader::kMagic) {
    return reject(kInvalidRecord, "Only record format 2 is stored. Use a client for Kafka 0.11 or later.");
  }
  const std::optional<Batch> batch = Batch::parse(bytes);
  if (!batch) return reject(kCorruptMessage, "The batch is cut short or does not match its checksum.");
  const BatchHeader& header = batch->header;
  if (header.total_bytes() != bytes.size()) return reject(kInvalidRecord, "Send one batch for each partition.");
  if ((header.attributes & BatchHeader::kTransactionBits) != 0) {
    return reject(kInvalidRecord, "This broker has no transactions. Produce without a transactional.id.");
  }
  if (header.record_count - 1 != header.last_offset_delta) {
    return reject(kInvalidRecord, "The batch's record count does not match its range of offsets.");
  }
  if (header.producer_id >= 0 && (header.base_sequence < 0 || header.producer_epoch < 0)) {
    return reject(kInvalidRecord, "The batch has a producer id, but no epoch or no sequence number.");
  }
  return *batch;
}

}  // namespace

Answer<Batch> admit_batch(std::string_view bytes, const controller::TopicConfig& config, int64_t now_ms) {
  Answer<Batch> batch = check_framing(bytes, config);
  if (!batch) return batch;
  BatchHeader& header = batch->header;
  const BatchHeader sent = header;
  header.attributes &= ~BatchHeader::kAppendTimeBit;

  struct {
    Offset next;
    int64_t max_timestamp = kNoTimestamp;
    bool consecutive = true;
    bool keyed = true;
  } seen{header.base_offset};
  const Answer<> framed = for_each_record(
      *batch,
      [&seen](const Record& record) {
        seen.consecutive &= record.offset == seen.next;
        seen.keyed &= record.key.has_value();
        seen.max_timestamp = std::max(seen.max_timestamp, record.timestamp);
        ++seen.next;
      },
      std::max(kUnpackedAllowanceBytes, config.max_message_bytes));
  if (!framed) return std::unexpected(framed.error());
  if (!seen.consecutive) return reject(kInvalidRecord, "The offsets within the batch are not consecutive.");
  if (config.compacts && !seen.keyed) return reject(kInvalidRecord, "The topic is compacted, so records need a key.");

  // Retention and searches by time trust the header, and some clients leave its highest timestamp unset.
  header.max_timestamp = config.stamps_append_time ? now_ms : seen.max_timestamp;
  if (config.stamps_append_time) header.attributes |= BatchHeader::kAppendTimeBit;
  if (header.max_timestamp != sent.max_timestamp || header.attributes != sent.attributes) header.seal(batch->body);
  return batch;
}

}  // namespace broker
