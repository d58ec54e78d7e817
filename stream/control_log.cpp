#include "stream/control_log.h"

#include "schemas/versioned.h"
#include "stream/rdkafka/producer.h"

namespace stream {
namespace {

using base::Json;
using base::Result;

constexpr int64_t kControlFormat = 1;
constexpr base::Seconds kPatience{5};

Result<> create_control_topic(const Admin& admin) {
  const NewTopic topic[] = {{kControlTopic, 1, -1, {{"cleanup.policy", "compact"}, {"segment.bytes", "16777216"}}}};
  WT_TRY(admin.create_topics(topic));
  return {};
}

}  // namespace

Result<ControlLog> ControlLog::open(const Admin& admin, const Reader& reader) {
  WT_TRY(create_control_topic(admin));
  ControlLog log;
  log.admin_ = &admin;
  WT_ASSIGN(log.stream_, reader.open({{{kControlTopic, 0}, 0}}));
  WT_TRY(log.catch_up());
  return log;
}

Result<bool> ControlLog::take(base::Millis timeout) {
  WT_ASSIGN(const Message message, stream_->next(timeout));
  if (!message) return false;
  WT_ASSIGN(const Json record,
            schemas::parse_versioned(message.value(), "a record in the control topic", kControlFormat));
  records_[std::string(message.key())] = {message.offset(), record["note"]};
  end_ = message.offset() + 1;
  return true;
}

Result<bool> ControlLog::refresh(base::Millis patience) {
  for (bool any = false;; any = true) {
    WT_ASSIGN(const bool arrived, take(any ? base::Millis() : patience));
    if (!arrived) return any;
  }
}

Result<> ControlLog::catch_up() {
  WT_ASSIGN(const int64_t end, admin_->offset_at({kControlTopic, 0}, kLatest));
  while (end_ < end) {
    WT_ASSIGN(const bool arrived, take(kPatience));
    if (!arrived) return base::transient("cannot read topic {}: the brokers do not answer", kControlTopic);
  }
  return {};
}

const ControlRecord* ControlLog::find(std::string_view key) const {
  const auto found = records_.find(key);
  return found == records_.end() ? nullptr : &found->second;
}

ControlRecords ControlLog::with_prefix(std::string_view prefix) const {
  ControlRecords found;
  for (auto note = records_.lower_bound(prefix); note != records_.end() && note->first.starts_with(prefix); ++note) {
    found.insert(*note);
  }
  return found;
}

Result<int64_t> write_control_records(const Cluster& cluster, std::span<const Json::Member> notes) {
  WT_ASSIGN(const auto admin, Admin::connect(cluster));
  WT_TRY(create_control_topic(admin));
  WT_ASSIGN(const auto producer, Producer::connect(cluster, [](uintptr_t, int64_t) {}));
  WT_ASSIGN(const auto topic, producer->topic(kControlTopic));
  int64_t offset = -1;
  for (const auto& [key, body] : notes) {
    const std::string value = Json::object({{"format", kControlFormat}, {"note", body}}).dump();
    // They arrive in order, so the last is durable only after the others.
    const bool is_last = &key == &notes.back().first;
    WT_ASSIGN(const bool queued,
              is_last ? Result<bool>(false) : producer->send(topic, {.key = key, .value = value}, 0));
    if (queued) continue;
    WT_ASSIGN(offset, producer->send_and_wait(topic, {.key = key, .value = value}));
  }
  return offset;
}

}  // namespace stream
