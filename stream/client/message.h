#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/log/batch.h"

namespace stream {

/// A record that was read, with null told from empty. It borrows everything.
struct ConsumerRecord {
  using Bytes = std::optional<std::string_view>;

  int32_t partition = 0;
  int64_t offset = 0;
  int64_t timestamp_ms = 0;
  Bytes key;
  Bytes value;
  std::string_view encoded_headers;  ///< As a record batch holds them.
  std::string_view topic;

  [[nodiscard]] std::vector<broker::RecordHeader> headers() const;
  /// The value of the last header of that name, in which null reads as empty.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
};

/// Records that were read together, and the bytes that they borrow. Once it is shared, nobody changes it.
struct RecordBatch {
  std::vector<ConsumerRecord> records;
  std::deque<std::string> buffers;
};

/// A record that was read, or none. It keeps the record's whole batch in memory. Cheap to copy.
class Message {
 public:
  Message() = default;
  Message(const std::shared_ptr<const RecordBatch>& batch, size_t index) : record_(batch, &batch->records[index]) {}

  /// A message that holds a copy of this record and nothing else, for keeping.
  static Message copy_of(const ConsumerRecord& record);

  explicit operator bool() const { return record_ != nullptr; }

  [[nodiscard]] const ConsumerRecord& record() const { return *record_; }
  [[nodiscard]] std::string_view topic() const { return record_->topic; }
  [[nodiscard]] int32_t partition() const { return record_->partition; }
  [[nodiscard]] int64_t offset() const { return record_->offset; }
  [[nodiscard]] int64_t timestamp_ms() const { return record_->timestamp_ms; }
  [[nodiscard]] std::string_view key() const { return record_->key.value_or(std::string_view()); }
  [[nodiscard]] std::string_view value() const { return record_->value.value_or(std::string_view()); }
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const { return record_->header(name); }

 private:
  std::shared_ptr<const ConsumerRecord> record_;
};

}  // namespace stream
