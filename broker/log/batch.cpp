#include "broker/log/batch.h"

#include <utility>

#include "base/byte_writer.h"
#include "base/bytes.h"
#include "base/crypto/crc32c.h"
#include "base/prefetch.h"
#include "broker/protocol/varint.h"

namespace broker {
namespace {

constexpr size_t kCrcStart = 21;

template <typename Header>
void for_each_field(Header& header, const auto& visit) {
  [&](auto&... fields) { (visit(fields), ...); }(header.base_offset.value, header.length, header.leader_epoch.value,
                                                 header.magic, header.crc, header.attributes, header.last_offset_delta,
                                                 header.base_timestamp, header.max_timestamp, header.producer_id,
                                                 header.producer_epoch, header.base_sequence, header.record_count);
}

/// Sums and differences of numbers from outside must not overflow.
int64_t wrapping_add(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); }

std::optional<std::string_view> read_nullable(base::ByteReader& in) {
  const int64_t size = read_varint(in);
  if (size == -1) return std::nullopt;
  return in.take(size);
}

void append_nullable(base::ByteWriter& out, std::optional<std::string_view> bytes) {
  append_varint(out, bytes ? std::ssize(*bytes) : -1);
  out += bytes.value_or("");
}

size_t nullable_size(std::optional<std::string_view> bytes) {
  return bytes ? varint_size(std::ssize(*bytes)) + bytes->size() : 1;
}

void write_headers(base::ByteWriter& out, std::span<const RecordHeader> headers) {
  append_varint(out, std::ssize(headers));
  for (const auto& [name, value] : headers) {
    append_nullable(out, name);
    append_nullable(out, value);
  }
}

}  // namespace

void append_headers(std::string& out, std::span<const RecordHeader> headers) {
  base::ByteWriter writer(out);
  write_headers(writer, headers);
}

[[gnu::flatten]] bool read_record(base::ByteReader& records, const BatchHeader& header, Record& record) {
  const std::string_view from = records.rest();
  base::ByteReader in(records.take(read_varint(records)));
  record.encoded = from.substr(0, from.size() - records.rest().size());
  in.read<int8_t>();
  const int64_t created = wrapping_add(header.base_timestamp, read_varint(in));
  record.timestamp = (header.attributes & BatchHeader::kAppendTimeBit) != 0 ? header.max_timestamp : created;
  record.offset = Offset(wrapping_add(header.base_offset.value, read_varint(in)));
  record.key = read_nullable(in);
  record.value = read_nullable(in);
  record.headers = in.rest();
  int64_t headers = read_varint(in);
  for (; headers > 0 && in.ok(); --headers) {
    in.take(read_varint(in));
    read_nullable(in);
  }
  return headers == 0 && in.ok() && in.rest().empty();
}

std::optional<BatchHeader> BatchHeader::parse(std::string_view bytes) {
  if (bytes.size() < kBytes) return std::nullopt;
  BatchHeader header;
  const char* from = bytes.data();
  for_each_field(header,
                 [&]<typename T>(T& field) { field = base::load_be<T>(std::exchange(from, from + sizeof(T))); });
  if (header.magic != kMagic || header.length < 0 || header.total_bytes() < kBytes || header.last_offset_delta < 0 ||
      header.record_count < 0 || header.base_offset.value > INT64_MAX / 2) {
    return std::nullopt;
  }
  return header;
}

std::array<char, BatchHeader::kBytes> BatchHeader::encode() const {
  std::array<char, kBytes> bytes{};
  char* to = bytes.data();
  for_each_field(*this, [&](auto field) { base::store_be(std::exchange(to, to + sizeof field), field); });
  return bytes;
}

void BatchHeader::seal(std::string_view body) {
  length = static_cast<int32_t>(kBytes - 12 + body.size());
  const auto bytes = encode();
  crc = base::crc32c(body, base::crc32c({bytes.begin() + kCrcStart, bytes.end()}));
}

std::optional<Batch> Batch::parse(std::string_view bytes) {
  const std::optional<BatchHeader> header = BatchHeader::parse(bytes);
  if (!header || header->total_bytes() > bytes.size()) return std::nullopt;
  bytes = bytes.substr(0, header->total_bytes());
  if (base::crc32c(bytes.substr(kCrcStart)) != header->crc) return std::nullopt;
  return Batch{*header, bytes.substr(BatchHeader::kBytes)};
}

Answer<> for_each_record(const Batch& batch, const std::function<void(const Record&)>& visit) {
  Answer<std::string> unpacked;
  const bool packed = batch.header.compression() != Compression::kNone;
  if (packed) unpacked = decompress(batch.header.compression(), batch.body, kMaxUnpackedBytes);
  if (!unpacked) return std::unexpected(unpacked.error());

  base::ByteReader records(packed ? *unpacked : batch.body);
  Record record;
  for (int32_t index = 0; index < batch.header.record_count; ++index) {
    if (!read_record(records, batch.header, record)) {
      return reject(ErrorCode::kInvalidRecord, "Record {} of the batch is malformed.", index);
    }
    visit(record);
  }
  if (!records.rest().empty()) return reject(ErrorCode::kInvalidRecord, "The batch holds more than its record count.");
  return {};
}

std::string encode_batch(BatchHeader header, std::string_view records) {
  const std::string body = compress(header.compression(), records);
  header.seal(body);
  const auto bytes = header.encode();
  std::string batch;
  batch.reserve(bytes.size() + body.size());
  batch.append(bytes.data(), bytes.size()).append(body);
  return batch;
}

[[gnu::flatten]] void BatchBuilder::add(std::optional<std::string_view> key, std::optional<std::string_view> value,
                                        int64_t timestamp, std::span<const RecordHeader> headers) {
  if (count_ == 0) base_timestamp_ = timestamp;
  max_timestamp_ = std::max(max_timestamp_, timestamp);
  size_t size = 1 + varint_size(timestamp - base_timestamp_) + varint_size(count_) + nullable_size(key) +
                nullable_size(value) + varint_size(std::ssize(headers));
  for (const RecordHeader& header : headers) size += nullable_size(header.name) + nullable_size(header.value);
  // Growing by doubling would take twice the memory of a very large record.
  if (records_.empty()) records_.reserve(size + varint_size(static_cast<int64_t>(size)));
  base::prefetch_ahead_for_writing(records_.data() + records_.size(), size);
  base::ByteWriter out(records_);
  append_varint(out, static_cast<int64_t>(size));
  out += '\0';
  append_varint(out, timestamp - base_timestamp_);
  append_varint(out, count_++);
  append_nullable(out, key);
  append_nullable(out, value);
  write_headers(out, headers);
}

std::string BatchBuilder::build(BatchHeader header) const {
  header.last_offset_delta = count_ - 1;
  header.record_count = count_;
  header.base_timestamp = base_timestamp_;
  header.max_timestamp = max_timestamp_;
  return encode_batch(header, records_);
}

}  // namespace broker
