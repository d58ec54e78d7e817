#include "broker/log/admission.h"

#include <utility>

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
    const bool known = bytes[kMagicPosition] == 0 || bytes[kMagicPosition] == 1;
    return reject(known ? kInvalidRecord : kCorruptMessage,
                  "Only record format 2 is stored. Use a client for Kafka 0.11 or later.");
  }
  if (const auto header = BatchHeader::parse(bytes); !header || header->total_bytes() > bytes.size()) {
    return reject(kInvalidRecord, "The batch is cut short, or has no records.");
  }
  const std::optional<Batch> batch = Batch::parse(bytes);
  if (!batch) return reject(kCorruptMessage, "The batch does not match its checksum.");
  const BatchHeader& header = batch->header;
  if (header.total_bytes() != bytes.size()) return reject(kInvalidRecord, "Send one batch for each partition.");
  if (header.is_control()) return reject(kInvalidRecord, "Only brokers write control batches.");
  if (header.is_transactional() && header.producer_id < 0) {
    return reject(kInvalidRecord, "The batch is transactional, but has no producer id.");
  }
  if (header.base_offset != Offset(0)) return reject(kInvalidRecord, "A new batch must have the base offset 0.");
  if (header.record_count - 1 != header.last_offset_delta) {
    return reject(kInvalidRecord, "The batch's record count does not match its range of offsets.");
  }
  if (header.producer_id >= 0 && (header.base_sequence < 0 || header.producer_epoch < 0)) {
    return reject(kInvalidRecord, "The batch has a producer id, but no epoch or no sequence number.");
  }
  return *batch;
}

Answer<> check_times(int64_t earliest, int64_t latest, const controller::TopicConfig& config, int64_t now_ms) {
  if (latest > now_ms && latest - now_ms > config.max_lead_ms) {
    return reject(kInvalidTimestamp,
                  "A record's timestamp is {} ms ahead of the broker's clock. Set the clocks, or raise the topic's "
                  "message.timestamp.after.max.ms.",
                  latest - now_ms);
  }
  if (earliest < now_ms - config.max_age_ms) {
    return reject(kInvalidTimestamp, "A record is older than the topic's message.timestamp.before.max.ms.");
  }
  return {};
}

}  // namespace

Answer<Batch> admit_batch(std::string_view bytes, const controller::TopicConfig& config, int64_t now_ms,
                          int64_t* unpacked_bytes) {
  Answer<Batch> batch = check_framing(bytes, config);
  if (!batch) return batch;
  BatchHeader& header = batch->header;
  const BatchHeader sent = header;
  header.attributes &= ~BatchHeader::kAppendTimeBit;

  struct {
    Offset next;
    int64_t max_timestamp = kNoTimestamp;
    int64_t min_timestamp = INT64_MAX;
    bool consecutive = true;
    bool keyed = true;
  } seen{header.base_offset};
  Batch plain = *batch;
  Answer<std::string> unpacked;
  if (header.compression() != Compression::kNone) {
    const int64_t allowance = std::max(kUnpackedAllowanceBytes, config.max_message_bytes);
    unpacked = decompress(header.compression(), batch->body, allowance);
    if (unpacked_bytes != nullptr) *unpacked_bytes += unpacked ? std::ssize(*unpacked) : allowance;
    if (!unpacked) return std::unexpected(unpacked.error());
    plain.header.attributes &= ~BatchHeader::kCompressionBits;
    plain.body = *unpacked;
  }
  const Answer<> framed = for_each_record(plain, [&seen](const Record& record) {
    seen.consecutive &= record.offset == seen.next;
    seen.keyed &= record.key.has_value();
    seen.max_timestamp = std::max(seen.max_timestamp, record.timestamp);
    if (record.timestamp != kNoTimestamp) seen.min_timestamp = std::min(seen.min_timestamp, record.timestamp);
    ++seen.next;
  });
  if (!framed) return std::unexpected(framed.error());
  if (!seen.consecutive) return reject(kInvalidRecord, "The offsets within the batch are not consecutive.");
  if (config.compacts && !seen.keyed) return reject(kInvalidRecord, "The topic is compacted, so records need a key.");
  if (!config.stamps_append_time) {
    if (Answer<> timely = check_times(seen.min_timestamp, seen.max_timestamp, config, now_ms); !timely) {
      return std::unexpected(timely.error());
    }
  }

  // Retention and searches by time trust the header, and some clients leave its highest timestamp unset.
  header.max_timestamp = config.stamps_append_time ? now_ms : seen.max_timestamp;
  if (config.stamps_append_time) header.attributes |= BatchHeader::kAppendTimeBit;
  if (header.max_timestamp != sent.max_timestamp || header.attributes != sent.attributes) header.seal(batch->body);
  return batch;
}

Answer<Batch> repack(const Batch& admitted, const controller::TopicConfig& config, std::string& buffer) {
  const Compression sent = admitted.header.compression();
  if (!config.codec || Compression(*config.codec) == sent) return admitted;
  Answer<std::string> unpacked;
  if (sent != Compression::kNone) unpacked = decompress(sent, admitted.body, kMaxUnpackedBytes);
  if (!unpacked) return std::unexpected(unpacked.error());
  buffer = compress(Compression(*config.codec), sent == Compression::kNone ? admitted.body : *unpacked);
  Batch batch{admitted.header, buffer};
  batch.header.attributes = (batch.header.attributes & ~BatchHeader::kCompressionBits) | *config.codec;
  batch.header.seal(buffer);
  if (std::cmp_greater(batch.header.total_bytes(), config.max_message_bytes)) {
    return reject(kMessageTooLarge, "In the topic's compression.type the batch has {} bytes, and its limit is {}.",
                  batch.header.total_bytes(), config.max_message_bytes);
  }
  return batch;
}

}  // namespace broker
