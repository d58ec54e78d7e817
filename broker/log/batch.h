#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "broker/ids.h"
#include "broker/log/compression.h"
#include "broker/protocol/errors.h"
#include "broker/protocol/varint.h"

/// Kafka's record batch, format 2: the unit that is produced, stored and fetched.
namespace broker {

struct BatchHeader {
  static constexpr size_t kBytes = 61;
  static constexpr int8_t kMagic = 2;
  static constexpr uint16_t kCompressionBits = 0x07;
  static constexpr uint16_t kAppendTimeBit = 0x08;
  static constexpr uint16_t kTransactionalBit = 0x10;
  static constexpr uint16_t kControlBit = 0x20;
  /// Compaction sets it on a marker whose records are gone. The base timestamp is then when the marker may go too.
  static constexpr uint16_t kDeleteHorizonBit = 0x40;

  Offset base_offset;
  int32_t length = 0;  ///< Of all that follows this field.
  LeaderEpoch leader_epoch = kNoLeaderEpoch;
  int8_t magic = kMagic;
  uint32_t crc = 0;  ///< Of all that follows this field.
  uint16_t attributes = 0;
  int32_t last_offset_delta = 0;
  int64_t base_timestamp = kNoTimestamp;
  int64_t max_timestamp = kNoTimestamp;
  int64_t producer_id = -1;
  int16_t producer_epoch = -1;
  int32_t base_sequence = -1;
  int32_t record_count = 0;

  /// Nothing if `bytes` do not begin with a whole header that makes sense.
  static std::optional<BatchHeader> parse(std::string_view bytes);
  [[nodiscard]] std::array<char, kBytes> encode() const;

  /// Sets the length and the CRC to suit `body`, which is all that follows the header.
  void seal(std::string_view body);

  [[nodiscard]] uint64_t total_bytes() const { return uint64_t{12} + length; }
  [[nodiscard]] Offset next_offset() const { return base_offset + last_offset_delta + 1; }
  [[nodiscard]] Compression compression() const { return Compression(attributes & kCompressionBits); }
  [[nodiscard]] bool is_transactional() const { return (attributes & kTransactionalBit) != 0; }
  /// A control batch holds a Marker, and no records for readers.
  [[nodiscard]] bool is_control() const { return (attributes & kControlBit) != 0; }
};

/// A header, and a view of the bytes that follow it.
struct Batch {
  BatchHeader header;
  std::string_view body;

  /// The batch that `bytes` begin with. Nothing if it is cut short or fails its CRC.
  static std::optional<Batch> parse(std::string_view bytes);
};

struct RecordHeader {
  std::string_view name;
  std::optional<std::string_view> value;
};

/// Appends a record's headers as a batch holds them.
void append_headers(std::string& out, std::span<const RecordHeader> headers);

/// The reverse of append_headers(), for bytes whose framing has been checked.
void for_each_header(std::string_view encoded, const auto& visit) {
  base::ByteReader in(encoded);
  for (int64_t left = read_varint(in); left > 0 && in.ok(); --left) {
    RecordHeader header{in.take(read_varint(in))};
    if (const int64_t size = read_varint(in); size >= 0) header.value = in.take(size);
    visit(header);
  }
}

struct Record {
  Offset offset;
  int64_t timestamp = kNoTimestamp;
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  std::string_view encoded;  ///< The whole record as it lies in its batch, unpacked.
  std::string_view headers;  ///< For for_each_header().
};

/// Takes the next of a batch's unpacked records. False if it is malformed.
bool read_record(base::ByteReader& records, const BatchHeader& header, Record& record);

/// The most that any stored batch unpacks to.
inline constexpr size_t kMaxUnpackedBytes = size_t{1} << 30;

/// Checks each record's framing and visits it. The views last only for the visit.
Answer<> for_each_record(const Batch& batch, const std::function<void(const Record&)>& visit);

/// The whole batch, given a header whose length and CRC are not yet set, and its records before compression.
std::string encode_batch(BatchHeader header, std::string_view records);

class BatchBuilder {
 public:
  void add(std::optional<std::string_view> key, std::optional<std::string_view> value, int64_t timestamp,
           std::span<const RecordHeader> headers = {});
  void reserve(size_t bytes) { records_.reserve(bytes); }
  [[nodiscard]] int32_t count() const { return count_; }
  /// All that were added, for read_record().
  [[nodiscard]] std::string_view records() const { return records_; }
  /// Takes the attributes and the producer's fields from `header`.
  [[nodiscard]] std::string build(BatchHeader header = {}) const;

 private:
  std::string records_;
  int32_t count_ = 0;
  int64_t base_timestamp_ = kNoTimestamp;
  int64_t max_timestamp_ = kNoTimestamp;
};

}  // namespace broker
