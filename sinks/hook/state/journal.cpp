#include "sinks/hook/state/journal.h"

namespace sinks::hook {
namespace {

constexpr base::Seconds kPatience{5};
constexpr base::Millis kPollStep{100};

}  // namespace

base::Result<> Journal::create(const stream::Admin& admin, const std::string& topic, base::Millis retention) {
  const stream::NewTopic wanted{topic,
                                1,
                                -1,
                                {{"retention.ms", std::to_string(retention.count())},
                                 {"segment.bytes", "67108864"},
                                 {"max.message.bytes", std::to_string(stream::kMaxRecordBytes)}}};
  WT_ASSIGN(const size_t created, admin.create_topics({&wanted, 1}));
  if (created > 0) return {};
  WT_ASSIGN(auto settings, admin.topic_settings({&topic, 1}));
  const std::string& retention_ms = wanted.config.at("retention.ms");
  if (std::exchange(settings[topic]["retention.ms"], retention_ms) == retention_ms) return {};
  return admin.set_topic_settings(topic, settings[topic]);
}

base::Result<> Journal::scan(const stream::Admin& admin, const stream::Reader& reader, const std::string& topic,
                             const std::function<base::Result<>(const stream::Message&)>& visit) {
  WT_ASSIGN(const auto starts, admin.offsets_at({{{topic, 0}, stream::kEarliest}}));
  WT_ASSIGN(const auto ends, admin.offsets_at({{{topic, 0}, stream::kLatest}}));
  return reader.scan(starts, ends, visit);
}

base::Result<> Journal::append(std::string_view key, std::string_view value) {
  if (!producer_) {
    WT_ASSIGN(producer_,
              stream::Producer::connect(cluster_, [count = unacknowledged_.get()](uintptr_t, int64_t) { --*count; }));
  }
  WT_ASSIGN(const auto topic, producer_->topic(topic_));
  for (;;) {
    WT_ASSIGN(const bool queued, producer_->send(topic, {.key = key, .value = value}, 0));
    if (queued) break;
    WT_TRY(flush());
  }
  ++*unacknowledged_;
  return {};
}

base::Result<> Journal::flush() {
  for (const base::Instant deadline = base::now() + kPatience; *unacknowledged_ > 0;) {
    if (base::now() > deadline) return base::transient("cannot write to topic {}: the brokers do not answer", topic_);
    WT_TRY(producer_->poll(kPollStep));
  }
  return {};
}

}  // namespace sinks::hook
