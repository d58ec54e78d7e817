#include "broker/log/marker.h"

#include "base/bytes.h"

namespace broker {
namespace {

/// Of both the key and the value, as Kafka numbers them.
constexpr int16_t kMarkerVersion = 0;
constexpr int16_t kAbortType = 0;
constexpr int16_t kCommitType = 1;

}  // namespace

std::optional<Marker> Marker::parse(const Batch& batch) {
  const BatchHeader& header = batch.header;
  base::ByteReader body(batch.body);
  Record record;
  if (!header.is_control() || !read_record(body, header, record)) return std::nullopt;
  base::ByteReader key(record.key.value_or(""));
  base::ByteReader value(record.value.value_or(""));
  if (key.read<int16_t>() != kMarkerVersion || value.read<int16_t>() != kMarkerVersion) return std::nullopt;
  const auto type = key.read<int16_t>();
  const Marker marker{header.producer_id, header.producer_epoch, type == kCommitType, value.read<int32_t>(),
                      value.read<int64_t>()};
  if (!key.ok() || !value.ok() || (type != kCommitType && type != kAbortType)) return std::nullopt;
  return marker;
}

std::string Marker::encode(BatchHeader header) const {
  std::string key;
  base::append_be(key, kMarkerVersion);
  base::append_be(key, commits ? kCommitType : kAbortType);
  std::string value;
  base::append_be(value, kMarkerVersion);
  base::append_be(value, coordinator_epoch);
  base::append_be(value, transaction);

  std::string record(1, '\0');
  append_varint(record, header.max_timestamp - header.base_timestamp);
  append_varint(record, 0);
  for (const std::string& field : {key, value}) {
    append_varint(record, std::ssize(field));
    record += field;
  }
  append_headers(record, {});
  std::string body;
  append_varint(body, std::ssize(record));

  header.attributes |= BatchHeader::kTransactionalBit | BatchHeader::kControlBit;
  header.producer_id = producer_id;
  header.producer_epoch = producer_epoch;
  header.record_count = 1;
  return encode_batch(header, body + record);
}

}  // namespace broker
