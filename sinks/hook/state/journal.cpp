#include "sinks/hook/state/journal.h"

namespace sinks::hook {
namespace {

constexpr size_t kMostPendingBytes = 4 << 20;

}  // namespace

base::Result<> Journal::create(const stream::Client& client, const std::string& topic, base::Millis retention) {
  const stream::NewTopic wanted{topic,
                                1,
                                -1,
                                {{"retention.ms", std::to_string(retention.count())},
                                 {"segment.bytes", "67108864"},
                                 {"max.message.bytes", std::to_string(stream::kMaxRecordBytes)}}};
  WT_ASSIGN(const size_t created, client.create_topics({&wanted, 1}));
  if (created > 0) return {};
  WT_ASSIGN(auto settings, client.topic_settings({&topic, 1}));
  const std::string& retention_ms = wanted.config.at("retention.ms");
  if (std::exchange(settings[topic]["retention.ms"], retention_ms) == retention_ms) return {};
  return client.set_topic_settings(topic, settings[topic]);
}

base::Result<> Journal::scan(const stream::Client& client, const std::string& topic,
                             const std::function<base::Result<>(const stream::Message&)>& visit, int64_t from) {
  WT_ASSIGN(auto starts, client.offsets_at({{{topic, 0}, stream::kEarliest}}));
  WT_ASSIGN(const auto ends, client.offsets_at({{{topic, 0}, stream::kLatest}}));
  starts.begin()->second = std::max(starts.begin()->second, from);
  return client.scan(starts, ends, visit);
}

base::Result<> Journal::append(std::string_view key, std::string_view value) {
  pending_.emplace_back(key, value);
  pending_bytes_ += key.size() + value.size();
  return pending_bytes_ > kMostPendingBytes ? flush() : base::Result<>();
}

base::Result<> Journal::flush() {
  if (pending_.empty()) return {};
  std::vector<schemas::Record> records;
  records.reserve(pending_.size());
  for (const auto& [key, value] : pending_) records.push_back({.key = key, .value = value});
  WT_TRY(client_.append(topic_, records));
  pending_.clear();
  pending_bytes_ = 0;
  return {};
}

}  // namespace sinks::hook
