#include "stream/client/topic_cache.h"

namespace stream {

class TopicCache::Cursor final : public Reader {
 public:
  Cursor(std::shared_ptr<TopicCache> cache, OnReady on_ready) : cache_(std::move(cache)), signal_(std::move(on_ready)) {
    const std::scoped_lock lock(cache_->signals_mutex_);
    cache_->signals_.insert(&signal_);
  }

  ~Cursor() override {
    const std::scoped_lock lock(cache_->signals_mutex_);
    cache_->signals_.erase(&signal_);
  }

  base::Result<Message> next(base::Millis timeout) override {
    for (const base::Instant deadline = base::now() + timeout;;) {
      signal_.clear();
      WT_ASSIGN(Message message, cache_->find(offset_));
      if (message) offset_ = message.offset() + 1;
      if (message || !signal_.wait_until(deadline)) return message;
    }
  }

 private:
  const std::shared_ptr<TopicCache> cache_;
  ReadySignal signal_;
  int64_t offset_ = 0;
};

base::Result<std::shared_ptr<TopicCache>> TopicCache::open(Backend& backend, const std::string& topic, Keep keep) {
  std::shared_ptr<TopicCache> cache(new TopicCache(keep));
  const auto wake_readers = [self = cache.get()] {
    const std::scoped_lock lock(self->signals_mutex_);
    for (ReadySignal* signal : self->signals_) signal->raise();
  };
  WT_ASSIGN(cache->source_, backend.open_reader({{{topic, 0}, 0}}, {.follows = true, .on_ready = wake_readers}));
  return cache;
}

std::unique_ptr<Reader> TopicCache::read(OnReady on_ready) {
  return std::make_unique<Cursor>(shared_from_this(), std::move(on_ready));
}

int64_t TopicCache::end() const {
  const std::scoped_lock lock(mutex_);
  return records_.empty() ? 0 : records_.rbegin()->first + 1;
}

bool TopicCache::has_failed() const {
  const std::scoped_lock lock(mutex_);
  return error_.has_value();
}

base::Result<Message> TopicCache::find(int64_t offset) {
  const std::scoped_lock lock(mutex_);
  if (!error_ && records_.lower_bound(offset) == records_.end()) {
    if (const base::Result<> taken = take_in_new_records(); !taken) error_ = taken.error();
  }
  if (const auto found = records_.lower_bound(offset); found != records_.end()) return found->second;
  if (error_) return base::Failure(*error_);
  return Message();
}

base::Result<> TopicCache::take_in_new_records() {
  for (;;) {
    WT_ASSIGN(const Message message, source_->next({}));
    if (!message) return {};
    records_[message.offset()] = Message::copy_of(message.record());
    if (keep_ == Keep::kAllRecords) continue;
    const auto [known, is_new] = offset_of_key_.try_emplace(std::string(message.key()), message.offset());
    if (!is_new) records_.erase(std::exchange(known->second, message.offset()));
  }
}

}  // namespace stream
