#include "broker/groups/pending_offsets.h"

namespace broker {

void PendingOffsets::add(const GroupRecord& record, Offset at, int64_t producer_id) {
  if (record.partition && record.offset)
    entries_[{record.group, *record.partition, at}] = {producer_id, *record.offset};
}

void PendingOffsets::end(const Marker& marker, Offset at) {
  for (auto& [key, entry] : entries_) {
    if (entry.producer_id != marker.producer_id || entry.marker != kNoOffset) continue;
    entry.marker = at;
    entry.commits = marker.commits;
    unsettled_markers_.insert(at);
  }
}

std::vector<GroupRecord> PendingOffsets::settle(Offset high_watermark) {
  std::vector<GroupRecord> committed;
  if (unsettled_markers_.empty() || *unsettled_markers_.begin() >= high_watermark) return committed;
  unsettled_markers_.erase(unsettled_markers_.begin(), unsettled_markers_.lower_bound(high_watermark));
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto current = next++;
    const auto& [group, partition, at] = current->first;
    const Entry& entry = current->second;
    if (entry.marker == kNoOffset || entry.marker >= high_watermark) continue;
    if (entry.commits) {
      committed.push_back({.group = group, .partition = partition, .offset = entry.offset});
      supersede(committed.back(), at);
    }
    entries_.erase(current);
  }
  return committed;
}

void PendingOffsets::supersede(const GroupRecord& record, Offset at) {
  if (entries_.empty() || !record.partition) return;
  entries_.erase(entries_.lower_bound({record.group, *record.partition, Offset(0)}),
                 entries_.lower_bound({record.group, *record.partition, at}));
}

std::set<TopicPartition> PendingOffsets::partitions_of(const std::string& group) const {
  std::set<TopicPartition> partitions;
  for (auto entry = entries_.lower_bound({group, {}, Offset(0)});
       entry != entries_.end() && std::get<std::string>(entry->first) == group; ++entry) {
    partitions.insert(std::get<TopicPartition>(entry->first));
  }
  return partitions;
}

}  // namespace broker
