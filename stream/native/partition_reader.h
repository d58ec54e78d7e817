#pragma once

#include "stream/client/reader.h"
#include "stream/native/engine.h"

namespace stream::native {

/// The native Reader: it decodes, on its caller's thread, what the Fetcher has queued for it.
class PartitionReader final : public Reader {
 public:
  PartitionReader(std::shared_ptr<Engine> engine, ReadOptions options);
  ~PartitionReader() override;

  /// Starts on partitions that it is not reading.
  void add(const Offsets& starts);
  /// Stops reading a partition, and gives the offset at which to go on. Nothing if it was not being read.
  std::optional<int64_t> remove(const TopicPartition& partition);

  base::Result<Message> next(base::Millis timeout) override;

  /// What wakes a caller of next(). A group member raises it for its own events too.
  [[nodiscard]] const std::shared_ptr<ReadySignal>& signal() const { return signal_; }
  /// The next record that has arrived, without waiting and without touching the signal. It may give none after calling
  /// `at_end`, and then sets `interrupted`.
  base::Result<Message> take(bool& interrupted);

 private:
  const std::shared_ptr<Engine> engine_;
  const ReadOptions options_;
  const std::shared_ptr<ReadySignal> signal_;
  const std::shared_ptr<FetchQueue> queue_;
  std::map<TopicPartition, std::shared_ptr<Subscription>> subscriptions_;

  std::shared_ptr<Subscription> current_;  ///< The one that `batch_` is of.
  std::shared_ptr<const DecodedBatches> batch_;
  size_t index_ = 0;
};

}  // namespace stream::native
