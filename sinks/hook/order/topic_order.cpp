#include "sinks/hook/order/topic_order.h"

#include <algorithm>
#include <set>

#include "schemas/event.h"
#include "stream/marks.h"
#include "stream/topics.h"

namespace sinks::hook {
namespace {

stream::Offsets offsets_before(const stream::Message& record, const Catalog& catalog) {
  stream::Offsets after;
  const std::optional<std::string_view> header = record.header(schemas::kAfterHeader);
  const auto own = header ? catalog.topics().find(record.topic()) : catalog.topics().end();
  if (own == catalog.topics().end() || own->second.source.empty()) return after;
  // The catalog may not have heard of this one yet.
  const std::string backfills = stream::side_topic(catalog.spec().full_name(), record.topic());
  for (const auto& [topic, ends] : stream::decode_offsets(base::Json::parse(*header).value_or(base::Json()))) {
    if (topic != backfills && !catalog.topics().contains(topic)) continue;
    for (int32_t partition = 0; partition < std::ssize(ends); ++partition) {
      if (ends[partition] > 0) after[{topic, partition}] = ends[partition];
    }
  }
  return after;
}

}  // namespace

bool TopicOrder::hold(const stream::Message& record, const Catalog& catalog) {
  stream::Offsets after = offsets_before(record, catalog);
  if (after.empty() && waiting_.empty()) return false;
  const stream::TopicPartition partition{std::string(record.topic()), record.partition()};
  if (after.empty() && !holds(partition)) return false;
  waiting_[partition].push_back({stream::Message::copy_of(record.record()), std::move(after)});
  return true;
}

std::vector<stream::TopicPartition> TopicOrder::awaited() const {
  std::set<stream::TopicPartition> all;
  for (const auto& [partition, records] : waiting_) {
    for (const auto& [earlier, end] : records.front().after) all.insert(earlier);
  }
  return {all.begin(), all.end()};
}

std::vector<stream::Message> TopicOrder::release(const stream::Offsets& finished) {
  const auto is_finished = [&](const auto& end) {
    return finished.contains(end.first) && finished.at(end.first) >= end.second;
  };
  std::vector<stream::Message> released;
  for (auto& [partition, records] : waiting_) {
    for (; !records.empty() && std::ranges::all_of(records.front().after, is_finished); records.pop_front())
      released.push_back(std::move(records.front().record));
  }
  std::erase_if(waiting_, [](const auto& entry) { return entry.second.empty(); });
  return released;
}

}  // namespace sinks::hook
