#include "stream/native/partition_reader.h"

#include "stream/client/errors.h"

namespace stream::native {
namespace {

/// The queue holds batches as they were fetched, and events shrink about this much when they are compressed.
constexpr size_t kCompressionRatio = 8;

}  // namespace

PartitionReader::PartitionReader(std::shared_ptr<Engine> engine, ReadOptions options)
    : engine_(std::move(engine)),
      options_(std::move(options)),
      signal_(std::make_shared<ReadySignal>(options_.on_ready)),
      queue_(
          std::make_shared<FetchQueue>(options_.prefetch_bytes / kCompressionRatio, bool(options_.at_end), signal_)) {}

PartitionReader::~PartitionReader() {
  signal_->detach();
  // The fetcher lets go of them when its next response comes.
  for (const auto& [partition, subscription] : subscriptions_) subscription->cancelled = true;
}

void PartitionReader::add(const Offsets& starts) {
  std::vector<std::pair<std::shared_ptr<Subscription>, int64_t>> added;
  for (const auto& [partition, offset] : starts) {
    const auto subscription = std::make_shared<Subscription>(partition, false, offset);
    subscriptions_[partition] = subscription;
    added.emplace_back(subscription, offset);
  }
  engine_->post([&fetcher = engine_->fetcher(options_.read_committed), queue = queue_, added = std::move(added)] {
    for (const auto& [subscription, offset] : added) fetcher.subscribe(subscription, queue, offset);
  });
}

std::optional<int64_t> PartitionReader::remove(const TopicPartition& partition) {
  const auto entry = subscriptions_.extract(partition);
  if (!entry) return std::nullopt;
  entry.mapped()->cancelled = true;
  if (entry.mapped() == current_) batch_.reset();
  return entry.mapped()->next_offset;
}

base::Result<Message> PartitionReader::take(bool& interrupted) {
  for (;;) {
    // A batch is fetched whole, so it may begin before the offset that was asked for.
    for (; batch_ && index_ < batch_->records.size(); ++index_) {
      const int64_t offset = batch_->records[index_].offset;
      if (offset < current_->next_offset) continue;
      current_->next_offset = offset + 1;
      return Message(batch_, index_++);
    }
    // The batch stays, so that no later call skips the damage.
    if (batch_ && batch_->ends_at_damage) {
      return base::transient("cannot read partition {} of topic {}: the record batch at offset {} is damaged",
                             current_->partition.partition, current_->partition.topic, current_->next_offset);
    }
    batch_.reset();

    bool gained_room = false;
    std::optional<FetchQueue::Item> item = queue_->pop(gained_room);
    if (gained_room) engine_->post([&fetcher = engine_->fetcher(options_.read_committed)] { fetcher.wake(); });
    if (!item) return Message();
    if (item->subscription->cancelled) continue;
    current_ = std::move(item->subscription);
    if (const auto* batches = std::get_if<std::shared_ptr<FetchedBatches>>(&item->content)) {
      batch_ = (*batches)->decode();
      index_ = 0;
    } else if (const auto* end = std::get_if<FetchQueue::AtEnd>(&item->content)) {
      options_.at_end(current_->partition, end->offset);
      interrupted = true;
    } else if (const auto* error = std::get_if<base::Error>(&item->content)) {
      return base::Failure(*error);
    } else if (options_.out_of_range) {
      options_.out_of_range(current_->partition);
    } else {
      return offset_out_of_range(current_->partition);
    }
  }
}

base::Result<Message> PartitionReader::next(base::Millis timeout) {
  bool interrupted = false;
  // Most calls end here, without a look at the clock.
  if (base::Result<Message> message = take(interrupted); !message || *message) return message;
  for (const base::Instant deadline = base::now() + timeout;;) {
    signal_->clear();
    base::Result<Message> message = take(interrupted);
    if (!message || *message || interrupted || !signal_->wait_until(deadline)) return message;
  }
}

}  // namespace stream::native
