#include "sinks/hook/preview/recent_records.h"

#include <algorithm>
#include <compare>
#include <map>
#include <ranges>
#include <string>
#include <utility>

#include "schemas/event.h"

namespace sinks::hook {
namespace {

using base::Result;
using stream::Message;
using stream::Offsets;
using stream::TopicPartition;

constexpr size_t kMaxRecentBytes = 64 << 20;
constexpr int64_t kNarrowestRead = 16;

/// A record's place among those of all partitions.
struct Rank {
  int64_t ms = 0;
  std::string position;  ///< Orders a source's events within a millisecond.
  TopicPartition partition;
  int64_t offset = 0;

  auto operator<=>(const Rank&) const = default;
};

/// Keeps the newest of the records that it is given.
class NewestRecords {
 public:
  explicit NewestRecords(size_t most) : most_(most) {}

  /// Whether a record of that rank is older than one that there was no room for.
  [[nodiscard]] bool excludes(const Rank& rank) const { return dropped_ && rank < *dropped_; }
  [[nodiscard]] bool has_dropped() const { return dropped_.has_value(); }

  void add(Rank rank, const Message& record) {
    if (excludes(rank)) return;
    bytes_ += record.value().size();
    records_.emplace(std::move(rank), Message::copy_of(record.record()));
    while (records_.size() > most_ || (bytes_ > kMaxRecentBytes && records_.size() > 1)) {
      auto oldest = records_.extract(records_.begin());
      bytes_ -= oldest.mapped().value().size();
      dropped_ = std::move(oldest.key());
    }
  }

  /// Times need not rise within a partition, so each partition's records fill its places in the order of their offsets.
  [[nodiscard]] std::vector<Message> in_order() const {
    std::map<TopicPartition, std::map<int64_t, Message>> by_offset;
    for (const auto& [rank, record] : records_) by_offset[rank.partition][rank.offset] = record;
    std::vector<Message> ordered;
    ordered.reserve(records_.size());
    for (const Rank& rank : records_ | std::views::keys) {
      auto& waiting = by_offset.at(rank.partition);
      ordered.push_back(std::move(waiting.extract(waiting.begin()).mapped()));
    }
    return ordered;
  }

 private:
  size_t most_;
  size_t bytes_ = 0;
  std::map<Rank, Message> records_;
  std::optional<Rank> dropped_;
};

}  // namespace

Result<RecentRecords> read_recent(const stream::Client& client, const SelectedTopics& topics,
                                  const RecentQuery& query) {
  if (topics.empty()) return RecentRecords();
  const int64_t start = query.since_ms ? std::max<int64_t>(*query.since_ms, 0) : stream::kEarliest;
  WT_ASSIGN(Offsets firsts, client.offsets_at(partitions_of(topics, start)));
  WT_ASSIGN(Offsets unread_below, client.offsets_at(partitions_of(topics, stream::kLatest)));
  for (auto& [partition, first] : firsts)
    first = std::max(first, topics.at(partition.topic).start_of(partition.partition));

  const bool has_plain_topics =
      std::ranges::any_of(topics, [](const auto& topic) { return topic.second.source.empty(); });
  // Each round reads further back, in the partitions that may still hold one of the newest.
  NewestRecords newest(query.most);
  int64_t width = std::max(static_cast<int64_t>(query.most / std::max<size_t>(firsts.size(), 1)), kNarrowestRead);
  for (; !unread_below.empty(); width *= 2) {
    Offsets starts;
    for (const auto& [partition, end] : unread_below) starts[partition] = std::max(firsts.at(partition), end - width);
    std::map<TopicPartition, Rank> oldest;
    const auto consider = [&](const Message& record) -> Result<> {
      Rank rank{record.timestamp_ms(),
                std::string(record.header(schemas::kPositionHeader).value_or("")),
                {std::string(record.topic()), record.partition()},
                record.offset()};
      oldest.try_emplace(rank.partition, rank);
      if (query.is_wanted(record)) newest.add(std::move(rank), record);
      return {};
    };
    WT_TRY(client.scan(starts, unread_below, consider, has_plain_topics));
    unread_below = std::move(starts);
    std::erase_if(unread_below, [&](const auto& entry) {
      const auto read = oldest.find(entry.first);
      return entry.second <= firsts.at(entry.first) || (read != oldest.end() && newest.excludes(read->second));
    });
  }
  return RecentRecords{newest.in_order(), newest.has_dropped()};
}

}  // namespace sinks::hook
