#include "connectors/log/topic_tails.h"

#include "base/text/command_text.h"
#include "stream/event_record.h"

namespace connectors {
namespace {

using stream::Offsets;

/// A tail can be a whole huge transaction. Its last records tell its highest position, and hold any rows that a copy
/// wrote after the mark, since a mark follows each chunk.
constexpr int64_t kRecordsToRead = 50000;

}  // namespace

base::Result<std::map<std::string, Tail>> read_tails(const stream::Client& client, const stream::MarkState& marks,
                                                     std::span<const schemas::TableSchema* const> tables,
                                                     const std::set<std::string>& routed) {
  std::map<std::string, Tail> tails;
  Offsets latest;
  Offsets earliest;
  Offsets own_starts;
  for (const schemas::TableSchema* table : tables) {
    tails[table->topic] = {std::vector<int64_t>(table->partitions), std::vector<schemas::Position>(table->partitions)};
    for (int32_t partition = 0; partition < table->partitions; ++partition) {
      latest[{table->topic, partition}] = stream::kLatest;
      earliest[{table->topic, partition}] = stream::kEarliest;
      own_starts[{table->topic, partition}] = table->start_of(partition);
    }
  }
  WT_ASSIGN(Offsets ends, client.offsets_at(latest));
  WT_ASSIGN(Offsets floors, client.offsets_at(earliest));
  for (const auto& [place, end] : ends) {
    tails[place.topic].ends[place.partition] = end;
    // A routed topic may have been deleted and made anew.
    const bool is_routed = routed.contains(place.topic);
    if (!is_routed || own_starts[place] <= end) floors[place] = std::max(floors[place], own_starts[place]);
    const auto marked = marks.total().tables.find(place.topic);
    if (marked == marks.total().tables.end() || (is_routed && place.partition >= std::ssize(marked->second.ends)))
      continue;
    const int64_t marked_end = marked->second.ends.at(place.partition);
    if (end < marked_end && is_routed) continue;
    if (end < marked_end) {
      return base::fail("partition {} of topic {} ends at offset {}, but {} records were committed to it",
                        place.partition, place.topic, end, marked_end)
          .fix("restore the topic, or run `{}` and start over with a new --data-dir and `existing: replace`",
               base::waltide_command("drop FILE"));
    }
    floors[place] = std::max(floors[place], marked_end);
  }

  const auto visit = [&](const stream::Message& message) -> base::Result<> {
    const std::string topic(message.topic());
    if (routed.contains(topic) && (!marks.origin() || message.header(schemas::kLogHeader) != marks.origin()->log_id))
      return {};
    WT_ASSIGN(const schemas::Stamp stamp, stream::stamp_of(message));
    if (marks.is_void(topic, message.partition(), message.offset(), stamp.epoch)) return {};
    Tail& tail = tails[topic];
    if (stamp.position > std::ranges::max(tail.highest)) tail.newest_version = stamp.schema_version;
    if (stamp.position > tail.highest[message.partition()]) tail.versions[message.partition()] = stamp.schema_version;
    tail.highest[message.partition()] = std::max(tail.highest[message.partition()], stamp.position);
    const bool is_copied_row =
        stamp.op == schemas::Op::kRead || (stamp.op == schemas::Op::kInsert && stamp.position.from_copy());
    if (!is_copied_row || stamp.schema_version < tail.copied_version) return {};
    if (std::exchange(tail.copied_version, stamp.schema_version) != stamp.schema_version) tail.copied_keys.clear();
    tail.copied_keys.emplace(message.key());
    return {};
  };
  // Goes further back only in a partition where every record that was read is fenced off.
  while (!ends.empty()) {
    Offsets starts;
    for (const auto& [place, end] : ends) starts[place] = std::max(floors[place], end - kRecordsToRead);
    WT_TRY(client.scan(starts, ends, visit));
    ends = std::move(starts);
    std::erase_if(ends, [&](const auto& rest) {
      const auto& [place, end] = rest;
      return end == floors[place] || tails[place.topic].highest[place.partition] != schemas::Position();
    });
  }
  return tails;
}

}  // namespace connectors
