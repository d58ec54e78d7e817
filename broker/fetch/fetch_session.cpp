#include "broker/fetch/fetch_session.h"

namespace broker {
namespace {

/// These include the containers' nodes and the wakers.
constexpr size_t kSessionBytes = 1024;
constexpr size_t kSessionTopicBytes = 128;
constexpr size_t kSessionEntryBytes = 320;

bool has_records(const FetchResponse::Partition& answer) {
  return answer.records.range.size > 0 || !answer.records.bytes.empty();
}

}  // namespace

FetchSession::FetchSession(int32_t id, std::string user, const FetchRequest& request)
    : id_(id), user_(std::move(user)), bytes_(kSessionBytes) {
  advance(request);
}

size_t FetchSession::bytes_for(const FetchRequest& request) {
  size_t bytes = kSessionBytes;
  for (const auto& [topic, partitions] : request.topics)
    bytes += kSessionTopicBytes + topic.size() + partitions.size() * kSessionEntryBytes;
  return bytes;
}

void FetchSession::advance(const FetchRequest& request) {
  if (std::exchange(isolation_level_, request.isolation_level) != request.isolation_level) wake_all();
  for (const auto& [topic, partitions] : request.topics) {
    for (const FetchRequest::Partition& asked : partitions) put(topic, asked);
  }
  if (next_epoch_ != kOpeningEpoch) {
    for (const auto& [topic, indexes] : request.forgotten_topics) {
      for (const int32_t index : indexes) forget(topic, index);
    }
  }
  next_epoch_ = next_epoch_ == INT32_MAX ? 1 : next_epoch_ + 1;
}

void FetchSession::put(const std::string& topic, const FetchRequest::Partition& asked) {
  const auto [named, is_new_topic] = topics_.try_emplace(topic);
  if (is_new_topic) bytes_ += kSessionTopicBytes + topic.size();
  const auto [numbered, is_new] = named->second.try_emplace(asked.index);
  if (is_new) {
    bytes_ += kSessionEntryBytes;
    ++size_;
  }
  Entry& entry = numbered->second;
  entry.topic_ = &named->first;
  entry.asked_ = asked;
  make_pending(entry);
}

void FetchSession::forget(const std::string& topic, int32_t index) {
  Entry* entry = find(topic, index);
  if (entry == nullptr) return;
  settle(*entry);
  const auto named = topics_.find(topic);
  named->second.erase(index);
  bytes_ -= kSessionEntryBytes;
  --size_;
  if (!named->second.empty()) return;
  topics_.erase(named);
  bytes_ -= kSessionTopicBytes + topic.size();
}

FetchSession::Topics FetchSession::collect(const Read& read) {
  Topics topics;
  std::map<const std::string*, size_t> places;
  for (auto next = pending_.begin(); next != pending_.end();) {
    Entry& entry = **next++;
    FetchResponse::Partition answer{.index = entry.asked_.index};
    const bool holds = read(entry, answer);
    if (answer.error != ErrorCode::kNone || has_records(answer) || offsets_of(answer) != entry.told_) {
      const auto [place, is_new] = places.try_emplace(entry.topic_, topics.size());
      if (is_new) topics.push_back({entry.topic()});
      topics[place->second].partitions.push_back(std::move(answer));
    } else if (holds) {
      settle(entry);
    }
  }
  return topics;
}

void FetchSession::sent(const Topics& topics) {
  for (const auto& [topic, answers] : topics) {
    for (const FetchResponse::Partition& answer : answers) {
      Entry* entry = find(topic, answer.index);
      if (entry == nullptr) continue;
      // After an error, the next answer is news whatever its offsets.
      entry->told_ = answer.error == ErrorCode::kNone ? offsets_of(answer) : Entry::kNothingTold;
      if (has_records(answer) && entry->pending_at_) pending_.splice(pending_.end(), pending_, *entry->pending_at_);
    }
  }
}

std::shared_ptr<FetchSession::Waker> FetchSession::waker_for(Entry& entry, const std::shared_ptr<const void>& source) {
  if (entry.watched_.lock() == source) return nullptr;
  entry.watched_ = source;
  entry.waker_ = std::make_shared<Waker>([this, &entry] {
    make_pending(entry);
    notify();
  });
  return entry.waker_;
}

void FetchSession::wake_all() {
  for (auto& [topic, entries] : topics_) {
    for (auto& [index, entry] : entries) make_pending(entry);
  }
  notify();
}

void FetchSession::for_each_pending(const std::function<void(const Entry&)>& visit) const {
  for (const Entry* entry : pending_) visit(*entry);
}

FetchSession::Entry::Offsets FetchSession::offsets_of(const FetchResponse::Partition& answer) {
  return {answer.high_watermark, answer.last_stable_offset, answer.log_start_offset};
}

FetchSession::Entry* FetchSession::find(const std::string& topic, int32_t index) {
  const auto named = topics_.find(topic);
  if (named == topics_.end()) return nullptr;
  const auto numbered = named->second.find(index);
  return numbered == named->second.end() ? nullptr : &numbered->second;
}

void FetchSession::make_pending(Entry& entry) {
  if (!entry.pending_at_) entry.pending_at_ = pending_.insert(pending_.end(), &entry);
}

void FetchSession::settle(Entry& entry) {
  if (const auto at = std::exchange(entry.pending_at_, std::nullopt)) pending_.erase(*at);
}

void FetchSession::notify() const {
  if (const auto on_wake = on_wake_.lock()) (*on_wake)();
}

}  // namespace broker
