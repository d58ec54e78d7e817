#include "sinks/database/state/shard_position.h"

#include <algorithm>

namespace sinks::database {

StoredOffsets::StoredOffsets(std::optional<stream::TopicOffsets> snapshot, stream::TopicOffsets moved)
    : all_(std::move(moved)), has_snapshot_(snapshot) {
  for (const auto& [topic, offsets] : all_) moved_.insert(topic);
  if (snapshot) all_.merge(*snapshot);
}

void StoredOffsets::set(const std::string& topic, std::vector<int64_t> offsets) {
  std::vector<int64_t>& known = all_[topic];
  if (known == offsets) return;
  known = std::move(offsets);
  moved_.insert(topic);
}

void StoredOffsets::set_all(const stream::TopicOffsets& offsets) {
  for (const auto& [topic, each] : offsets) set(topic, each);
}

StoredOffsets::Update StoredOffsets::take_update() {
  constexpr size_t kAlwaysFew = 32;
  Update update;
  // At about the square root, writing the moved ones each time costs as much as a snapshot now and then.
  if (moved_.size() > kAlwaysFew && moved_.size() * moved_.size() > 2 * all_.size()) {
    update.snapshot = stream::encode_offsets(all_).dump();
    has_snapshot_ = true;
    moved_.clear();
  }
  stream::TopicOffsets moved;
  for (const std::string& topic : moved_) moved.emplace_hint(moved.end(), topic, all_.at(topic));
  update.moved = stream::encode_offsets(moved).dump();
  update.needs_snapshot = has_snapshot_;
  return update;
}

stream::TopicOffsets furthest(std::span<const ShardPosition> positions) {
  stream::TopicOffsets all;
  for (const ShardPosition& position : positions) {
    for (const auto& [topic, offsets] : position.offsets.all()) {
      std::vector<int64_t>& ends = all[topic];
      ends.resize(std::max(ends.size(), offsets.size()));
      for (size_t i = 0; i < offsets.size(); ++i) ends[i] = std::max(ends[i], offsets[i]);
    }
  }
  return all;
}

}  // namespace sinks::database
