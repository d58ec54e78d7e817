#pragma once

#include <functional>

#include "base/clock.h"
#include "base/result.h"
#include "stream/client/message.h"
#include "stream/client/ready_signal.h"
#include "stream/client/types.h"

namespace stream {

struct ReadOptions {
  static constexpr size_t kDefaultPrefetchBytes = 16 << 20;

  /// About how much to fetch ahead, counted as uncompressed records. One batch always fits.
  size_t prefetch_bytes = kDefaultPrefetchBytes;
  /// The reader stays open, and mostly waits at the end of its partitions.
  bool follows = false;
  /// Leaves out the records of other producers' aborted and open transactions.
  bool read_committed = false;
  OnReady on_ready;
  /// Called from next() once it has given all that a partition has before `end`, and the partition ends there for now.
  std::function<void(const TopicPartition&, int64_t end)> at_end;
  /// Called from next() for a partition that no longer holds the next record to read. Nothing more comes from that
  /// partition. If this is empty, next() fails with a permanent error.
  std::function<void(const TopicPartition&)> out_of_range;
};

/// Delivers the records of some partitions, each partition's in order. It waits out brokers that are away. After an
/// error it must be destroyed. For one thread at a time.
class Reader {
 public:
  virtual ~Reader() = default;

  /// The next record, or none if there is none within `timeout`. It may give none early, after calling `at_end`.
  virtual base::Result<Message> next(base::Millis timeout) = 0;
};

}  // namespace stream
