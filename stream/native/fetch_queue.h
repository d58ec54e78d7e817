#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <variant>

#include "base/result.h"
#include "stream/client/message.h"
#include "stream/client/ready_signal.h"
#include "stream/client/types.h"

namespace stream::native {

/// Decoded records, which also borrow from the frame if they were not compressed.
struct DecodedBatches : RecordBatch {
  std::shared_ptr<const std::string> frame;
  bool ends_at_damage = false;  ///< The batch after the last record is damaged.
};

/// Whole record batches of one partition, as a broker sent them. They stay compressed until a reader gets to them, and
/// readers that get to them together share one decoded copy. Thread-safe.
class FetchedBatches {
 public:
  /// `bytes` lie in `frame`.
  FetchedBatches(TopicPartition partition, std::shared_ptr<const std::string> frame, std::string_view bytes)
      : partition_(std::move(partition)), frame_(std::move(frame)), bytes_(bytes) {}

  [[nodiscard]] size_t size() const { return bytes_.size(); }
  std::shared_ptr<const DecodedBatches> decode();

 private:
  const TopicPartition partition_;
  const std::shared_ptr<const std::string> frame_;
  const std::string_view bytes_;
  std::mutex mutex_;
  std::weak_ptr<const DecodedBatches> decoded_;
};

/// A reader's interest in one partition, from some offset on.
struct Subscription {
  const TopicPartition partition;
  /// Set by the reader. What is already queued for it is then dropped.
  std::atomic<bool> cancelled = false;
  int64_t next_offset = 0;  ///< Of the next record that the reader hands out. For its thread alone.
};

/// Carries what was fetched from the loop's thread to one reader's. Thread-safe.
class FetchQueue {
 public:
  struct AtEnd {
    int64_t offset = 0;
  };
  struct OutOfRange {};
  struct Item {
    std::shared_ptr<Subscription> subscription;
    std::variant<std::shared_ptr<FetchedBatches>, AtEnd, OutOfRange, base::Error> content;
  };

  /// `limit` counts bytes as they were fetched.
  FetchQueue(size_t limit, bool reports_ends, std::shared_ptr<ReadySignal> signal)
      : limit_(limit), reports_ends_(reports_ends), signal_(std::move(signal)) {}

  [[nodiscard]] size_t limit() const { return limit_; }
  [[nodiscard]] bool reports_ends() const { return reports_ends_; }
  /// From when it reaches its limit until it is half empty. Nothing is fetched for it meanwhile.
  [[nodiscard]] bool is_full() const { return full_; }

  void push(Item item);
  /// Sets `gained_room` if it is no longer full.
  std::optional<Item> pop(bool& gained_room);

 private:
  const size_t limit_;
  const bool reports_ends_;
  const std::shared_ptr<ReadySignal> signal_;
  std::mutex mutex_;
  std::deque<Item> items_;
  size_t bytes_ = 0;
  std::atomic<bool> full_ = false;
};

}  // namespace stream::native
