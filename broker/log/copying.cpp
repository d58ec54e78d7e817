#include <algorithm>

#include "base/assert.h"
#include "broker/log/log.h"

namespace broker {

base::Result<> Log::append_copies(std::string_view batches, int64_t now_ms) {
  if (failure_) return base::Failure(*failure_);
  while (!batches.empty()) {
    const std::optional<Batch> batch = Batch::parse(batches);
    if (!batch) return base::transient("the leader sent a batch that is not sound");
    const BatchHeader& header = batch->header;
    batches.remove_prefix(header.total_bytes());
    // An empty batch that stands for compacted records can begin before this log's end.
    const bool overlaps = header.base_offset < end_offset();
    if (overlaps && header.record_count > 0)
      return base::transient("the leader sent offset {} again", header.base_offset);
    for (const Offset gap_end = overlaps ? header.next_offset() : header.base_offset; end_offset() < gap_end;) {
      WT_TRY(write({empty_batch(end_offset(), gap_end, header.leader_epoch), {}}, now_ms));
    }
    if (!overlaps) WT_TRY(write(*batch, now_ms));
  }
  return {};
}

base::Result<Truncation> Log::truncate(Offset end) {
  WT_ASSERT(unsynced_.empty() && !compacting_);
  if (end < first_offset() || segments_.empty()) return restart_at(end);
  if (!state_.transactions.can_truncate(end)) return restart_at(Offset(0));
  Truncation truncation{.disk = disk_, .folder = folder_};
  const auto kept = std::partition_point(segments_.begin() + 1, segments_.end(), [&](const Segment& segment) {
    return segment.summary().name.base_offset < end;
  });
  WT_TRY(std::prev(kept)->truncate(end));
  for (const auto count = kept - segments_.begin(); std::ssize(segments_) > count; segments_.pop_back()) {
    truncation.dropped.push_back(segments_.back().summary().name);
  }
  durable_offset_ = end_offset();
  state_.start_offset = std::min(state_.start_offset, durable_offset_);
  state_.compaction.clean_until = std::min(state_.compaction.clean_until, durable_offset_);
  std::erase_if(state_.compaction.tombstones, [&](const auto& mark) { return mark.offset > durable_offset_; });
  state_.producers.truncate(durable_offset_);
  state_.transactions.truncate(durable_offset_);
  state_.epochs.truncate(durable_offset_);
  truncation.last = segments_.back().summary();
  truncation.checkpoint = Checkpoint{summaries(), state_}.encode();
  return truncation;
}

Truncation Log::restart_at(Offset offset) {
  WT_ASSERT(!compacting_);
  Truncation truncation{.disk = disk_, .folder = folder_, .last = {.name = {offset}}, .fully = true};
  *this = Log(*truncation.disk, truncation.folder, config_,
              {Segment(*truncation.disk, truncation.folder, truncation.last)}, {.start_offset = offset});
  return truncation;
}

uint64_t Log::bytes_from(Offset offset) const {
  double bytes = 0;
  for (const Segment& segment : segments_) {
    const SegmentSummary& summary = segment.summary();
    const auto all = static_cast<double>(summary.next_offset - summary.name.base_offset);
    const auto rest = std::clamp(static_cast<double>(summary.next_offset - offset), 0.0, all);
    if (rest > 0) bytes += static_cast<double>(summary.bytes) * rest / all;
  }
  return static_cast<uint64_t>(bytes);
}

}  // namespace broker
