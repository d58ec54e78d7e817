#pragma once

#include <optional>
#include <ostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "broker/log/marker.h"

namespace base {

template <typename Tag, typename Number>
void PrintTo(Id<Tag, Number> id, std::ostream* out) {
  *out << id.value;
}

}  // namespace base

namespace broker {

using Lines = std::vector<std::string>;

inline void PrintTo(ErrorCode code, std::ostream* out) { *out << "error " << static_cast<int>(code); }

/// A batch with a record for each of "VALUE", "KEY=VALUE", or "KEY=" for a tombstone. Timestamps rise by one.
inline std::string batch_of(const Lines& records, int64_t timestamp = 1000, const BatchHeader& header = {}) {
  BatchBuilder builder;
  for (const std::string_view record : records) {
    const size_t equals = record.find('=');
    if (equals == std::string_view::npos) {
      builder.add(std::nullopt, record, timestamp++);
    } else {
      const std::string_view value = record.substr(equals + 1);
      builder.add(record.substr(0, equals), value.empty() ? std::nullopt : std::optional(value), timestamp++);
    }
  }
  return builder.build(header);
}

inline std::string idempotent_batch(const Lines& records, int64_t producer, int32_t sequence, int16_t epoch = 0) {
  return batch_of(records, 1000, {.producer_id = producer, .producer_epoch = epoch, .base_sequence = sequence});
}

inline std::string transactional_batch(const Lines& records, ProducerEpoch producer, int32_t sequence) {
  return batch_of(records, 1000,
                  {.attributes = BatchHeader::kTransactionalBit,
                   .producer_id = producer.id,
                   .producer_epoch = producer.epoch,
                   .base_sequence = sequence});
}

/// Adds each record of whole, sound batches to `lines`, as "OFFSET:" and the form above. Returns where they end.
inline Offset describe_batches(std::string_view bytes, Lines& lines) {
  Offset end = kNoOffset;
  const auto describe = [&](const Record& record) {
    lines.push_back(fmt::format("{}:{}{}{}", record.offset.value, record.key.value_or(""), record.key ? "=" : "",
                                record.value.value_or("")));
  };
  while (!bytes.empty()) {
    const std::optional<Batch> batch = Batch::parse(bytes);
    if (const std::optional<Marker> marker = batch ? Marker::parse(*batch) : std::nullopt) {
      lines.push_back(fmt::format("{}:{}", batch->header.base_offset.value, marker->commits ? "COMMIT" : "ABORT"));
    } else if (!batch || !for_each_record(*batch, describe)) {
      throw std::runtime_error("a batch is not sound");
    }
    end = batch->header.next_offset();
    bytes.remove_prefix(batch->header.total_bytes());
  }
  return end;
}

inline Lines lines_of(std::string_view bytes) {
  Lines lines;
  describe_batches(bytes, lines);
  return lines;
}

}  // namespace broker
