#include "stream/control_log.h"

#include "schemas/versioned.h"
#include "stream/client/client.h"
#include "stream/client/errors.h"

namespace stream {
namespace {

using base::Json;
using base::Result;

constexpr int64_t kControlFormat = 1;
constexpr base::Seconds kControlReadTimeout{5};
constexpr base::Seconds kWriteTimeout{10};

Result<> create_control_topic(const Client& client) {
  const NewTopic topic[] = {{kControlTopic, 1, -1, {{"cleanup.policy", "compact"}, {"segment.bytes", "16777216"}}}};
  WT_TRY(client.create_topics(topic));
  return {};
}

}  // namespace

Result<ControlLog> ControlLog::open(const Client& client, OnReady on_ready) {
  WT_TRY(create_control_topic(client));
  WT_ASSIGN(auto reader, client.follow(kControlTopic, TopicCache::Keep::kNewestOfEachKey, std::move(on_ready)));
  ControlLog log(client, std::move(reader));
  WT_TRY(log.catch_up());
  return log;
}

Result<ControlLog> ControlLog::open_existing(const Client& client) {
  WT_ASSIGN(const bool exists, client.has_topic(kControlTopic));
  ControlLog log(client, nullptr);
  if (!exists) return log;
  WT_ASSIGN(log.reader_, client.follow(kControlTopic, TopicCache::Keep::kNewestOfEachKey));
  WT_TRY(log.catch_up());
  return log;
}

Result<bool> ControlLog::take(base::Millis timeout) {
  if (!reader_) return false;
  WT_ASSIGN(const Message message, reader_->next(timeout));
  if (!message) return false;
  WT_ASSIGN(const Json record,
            schemas::parse_versioned(message.value(), "a record in the control topic", kControlFormat));
  records_[std::string(message.key())] = {message.offset(), record["note"]};
  end_ = message.offset() + 1;
  return true;
}

Result<bool> ControlLog::refresh(base::Millis timeout) {
  for (bool any = false;; any = true) {
    WT_ASSIGN(const bool arrived, take(any ? base::Millis() : timeout));
    if (!arrived) return any;
  }
}

Result<> ControlLog::catch_up() {
  if (!reader_) return {};
  WT_ASSIGN(const int64_t end, client_.offset_at({kControlTopic, 0}, kLatest));
  while (end_ < end) {
    WT_ASSIGN(const bool arrived, take(kControlReadTimeout));
    if (!arrived) return no_answer(fmt::format("read topic {}", kControlTopic));
  }
  return {};
}

const ControlRecord* ControlLog::find(std::string_view key) const {
  const auto found = records_.find(key);
  return found == records_.end() ? nullptr : &found->second;
}

ControlRecords ControlLog::with_prefix(std::string_view prefix) const {
  ControlRecords found;
  for (auto entry = records_.lower_bound(prefix); entry != records_.end() && entry->first.starts_with(prefix);
       ++entry) {
    found.insert(*entry);
  }
  return found;
}

Result<int64_t> write_control_records(const Client& client, std::span<const Json::Member> entries) {
  WT_TRY(create_control_topic(client));
  std::vector<std::string> values;
  values.reserve(entries.size());
  std::vector<schemas::Record> records;
  for (const auto& [key, body] : entries) {
    records.push_back(
        {.key = key, .value = values.emplace_back(Json::object({{"format", kControlFormat}, {"note", body}}).dump())});
  }
  return client.with_timeout(kWriteTimeout).append(kControlTopic, records);
}

}  // namespace stream
