#include "broker/log/compaction.h"

#include <algorithm>

namespace broker {
namespace {

constexpr size_t kKeyOverheadBytes = 80;
constexpr size_t kMaxTombstoneMarks = 32;

}  // namespace

std::optional<Compaction> Compaction::plan(base::Disk& disk, std::string folder, std::vector<SegmentSummary> sealed,
                                           CompactionProgress progress, const controller::TopicConfig& config,
                                           int64_t now_ms) {
  const auto is_dirty = [&](const SegmentSummary& segment) { return segment.next_offset > progress.clean_until; };
  const auto too_young = [&](const SegmentSummary& segment) {
    return is_dirty(segment) && config.min_compaction_lag_ms > 0 &&
           now_ms - segment.newest_ms() < config.min_compaction_lag_ms;
  };
  sealed.erase(std::ranges::find_if(sealed, too_young), sealed.end());

  double dirty_bytes = 0;
  double all_bytes = 0;
  bool overdue = false;
  for (const SegmentSummary& segment : sealed) {
    all_bytes += static_cast<double>(segment.bytes);
    if (!is_dirty(segment)) continue;
    dirty_bytes += static_cast<double>(segment.bytes);
    overdue |= now_ms - segment.first_append_ms >= config.max_compaction_lag_ms;
  }
  Compaction pass;
  for (const auto& [offset, since_ms] : progress.tombstones) {
    if (now_ms - since_ms >= config.delete_retention_ms) pass.tombstones_expired_until_ = offset;
  }
  const bool dirty_enough = dirty_bytes > 0 && dirty_bytes >= all_bytes * config.min_cleanable_dirty_ratio;
  if (sealed.empty() || !(dirty_enough || overdue || pass.tombstones_expired_until_ > Offset(0))) return std::nullopt;

  pass.disk_ = &disk;
  pass.folder_ = std::move(folder);
  pass.segment_bytes_ = config.segment_bytes;
  pass.now_ms_ = now_ms;
  pass.delete_retention_ms_ = config.delete_retention_ms;
  pass.inputs_ = std::move(sealed);
  pass.progress_ = std::move(progress);
  return pass;
}

void Compaction::consider(const LogState& state, bool removes_markers) {
  kept_headers_ = state.producers.remembered();
  for (const auto& [id, producer] : state.transactions.producers()) kept_headers_.push_back(producer.last_marker);
  std::ranges::sort(kept_headers_);
  first_remembered_sequences_ = state.producers.first_remembered_sequences();
  epochs_ = state.epochs;
  for (const TransactionIndex::Aborted& aborted : state.transactions.aborted()) {
    aborted_[{aborted.producer_id, aborted.marker_offset}] = aborted.first_offset;
  }
  removes_markers_ = removes_markers;
}

bool Compaction::is_aborted(const BatchHeader& header) const {
  if (!header.is_transactional()) return false;
  const auto next = aborted_.lower_bound({header.producer_id, header.base_offset});
  return next != aborted_.end() && next->first.first == header.producer_id && next->second <= header.base_offset;
}

bool Compaction::is_needed(const BatchHeader& header) const {
  // All the remembered batches may yet be truncated. The producer then goes on from the one before them.
  const auto first = first_remembered_sequences_.find(header.producer_id);
  if (first != first_remembered_sequences_.end() && !header.is_control() && sequence_after(header) == first->second)
    return true;
  return std::ranges::binary_search(kept_headers_, header.base_offset);
}

void Compaction::run(const std::stop_token& stop, size_t key_table_bytes) {
  stop_ = stop;
  outcome_ = index_keys(key_table_bytes);
  if (outcome_) outcome_ = rewrite();
  last_offsets_ = {};
  if (outcome_) return record_progress();
  // Recovery removes any file that cannot be removed now.
  for (const Segment& output : outputs_) std::ignore = disk_->remove(output.path());
}

base::Result<> Compaction::scan(const SegmentSummary& input, const BatchVisitor& visit) const {
  Segment segment(*disk_, folder_, input);
  WT_ASSIGN(const auto file, segment.file());
  Offset end = input.name.base_offset;
  for (BatchCursor cursor(*file, kSegmentHeaderBytes, input.bytes, BatchCursor::kScanBytes); !cursor.at_end();) {
    if (stop_.stop_requested()) return base::transient("compaction was stopped");
    WT_ASSIGN(const std::optional<Batch> batch, cursor.batch());
    // A wrong offset could no longer be noticed in the output, and could hide a key's newer record.
    if (!batch || !input.name.can_follow(end, batch->header.base_offset))
      return damaged_batch(segment.path(), cursor.position());
    end = batch->header.next_offset();
    WT_ASSIGN(const bool go_on, visit(*batch));
    if (!go_on) return {};
    cursor.skip(batch->header);
  }
  if (end == input.next_offset) return {};
  return damaged_log(segment.path(), fmt::format("it ends at offset {}, and not at {}", end, input.next_offset));
}

base::Result<> Compaction::index_keys(size_t key_table_bytes) {
  size_t used_bytes = 0;
  indexed_until_ = progress_.clean_until;
  const auto note = [&](const Record& record) {
    if (!record.key) return;
    const bool added = last_offsets_.insert_or_assign(std::string(*record.key), record.offset).second;
    if (added) used_bytes += record.key->size() + kKeyOverheadBytes;
  };
  for (const SegmentSummary& input : inputs_) {
    if (input.next_offset <= indexed_until_ || used_bytes >= key_table_bytes) continue;
    WT_TRY(scan(input, [&](const Batch& batch) -> base::Result<bool> {
      if (batch.header.next_offset() <= indexed_until_) return true;
      if (!batch.header.is_control() && !is_aborted(batch.header)) {
        if (auto read = for_each_record(batch, note); !read) return base::fail("{}", read.error().message);
      }
      indexed_until_ = batch.header.next_offset();
      return used_bytes < key_table_bytes;
    }));
  }
  while (inputs_.size() > 1 && inputs_.back().name.base_offset >= indexed_until_) inputs_.pop_back();
  return {};
}

base::Result<> Compaction::rewrite() {
  for (const SegmentSummary& input : inputs_) {
    // An input tends to shrink, so its size may take the output somewhat past the limit.
    const auto lacks_room = [&](const SegmentSummary& output) {
      return !output.empty() && output.bytes + input.bytes > segment_bytes_ + segment_bytes_ / 2;
    };
    if (outputs_.empty() || lacks_room(outputs_.back().summary())) {
      if (!outputs_.empty()) WT_TRY(fill_gap(input.name.base_offset, *std::prev(&input)));
      if (!outputs_.empty()) WT_TRY(seal_output());
      WT_ASSIGN(Segment output, Segment::create(*disk_, folder_, input.name.rewritten()));
      outputs_.push_back(std::move(output));
    }
    WT_TRY(scan(input, [&](const Batch& batch) -> base::Result<bool> {
      const base::Result<> copied =
          batch.header.is_control() ? copy_marker(batch, input) : copy_survivors(batch, input);
      if (!copied) return base::Failure(copied.error());
      return true;
    }));
  }
  WT_TRY(fill_gap(inputs_.back().next_offset, inputs_.back()));
  WT_TRY(seal_output());
  return disk_->sync_folder(folder_);
}

base::Result<> Compaction::copy_survivors(const Batch& batch, const SegmentSummary& input) {
  BatchHeader header = batch.header;
  header.record_count = 0;
  std::string records;
  const bool aborted = is_aborted(header);
  const Answer<> read = for_each_record(batch, [&](const Record& record) {
    if (aborted || !survives(record)) return;
    records += record.encoded;
    ++header.record_count;
  });
  if (!read) return base::fail("{}", read.error().message);

  if (header.record_count == 0 && !is_needed(header)) return {};
  if (header.is_transactional()) awaiting_marker_.insert(header.producer_id);
  if (header.record_count == batch.header.record_count) return write(batch, input);
  if (header.record_count == 0) header.attributes &= ~BatchHeader::kCompressionBits;
  const std::string body = compress(header.compression(), records);
  header.seal(body);
  return write({header, body}, input);
}

base::Result<> Compaction::copy_marker(const Batch& batch, const SegmentSummary& input) {
  BatchHeader header = batch.header;
  const std::optional<Marker> marker = Marker::parse(batch);
  if (awaiting_marker_.erase(header.producer_id) > 0 || is_needed(header) || !marker) return write(batch, input);
  const bool has_horizon = (header.attributes & BatchHeader::kDeleteHorizonBit) != 0;
  if (has_horizon && now_ms_ >= header.base_timestamp && removes_markers_) return {};
  kept_new_tombstone_ = true;  // So that a pass comes back for it.
  if (has_horizon) return write(batch, input);
  header.attributes |= BatchHeader::kDeleteHorizonBit;
  header.base_timestamp = now_ms_ + std::min(delete_retention_ms_, INT64_MAX / 2);
  const std::string stamped = marker->encode(header);
  return write(Batch::parse(stamped).value(), input);
}

bool Compaction::survives(const Record& record) {
  // Records without a key date from before the topic was compacted, and nothing can supersede them.
  if (!record.key || record.offset >= indexed_until_) return true;
  const auto last = last_offsets_.find(*record.key);
  if (last != last_offsets_.end() && last->second > record.offset) return false;
  if (record.value) return true;
  kept_new_tombstone_ |= record.offset >= progress_.clean_until;
  return record.offset >= tombstones_expired_until_;
}

base::Result<> Compaction::write(const Batch& batch, const SegmentSummary& input) {
  WT_TRY(fill_gap(batch.header.base_offset, input));
  return outputs_.back().append(batch, input.last_append_ms);
}

base::Result<> Compaction::fill_gap(Offset end, const SegmentSummary& input) {
  Segment& output = outputs_.back();
  while (output.summary().next_offset < end) {
    // A follower learns from the batches where each leader epoch begins.
    const Offset start = output.summary().next_offset;
    const Offset until = std::min(end, epochs_.next_start_after(start).value_or(end));
    WT_TRY(output.append({empty_batch(start, until, epochs_.epoch_at(start)), {}}, input.last_append_ms));
  }
  return {};
}

base::Result<> Compaction::seal_output() {
  Segment& output = outputs_.back();
  WT_ASSIGN(const auto file, output.file());
  WT_TRY(write_segment_header(*file, output.summary().bytes));
  WT_TRY(file->sync());
  output.close();
  return {};
}

void Compaction::record_progress() {
  auto& marks = progress_.tombstones;
  std::erase_if(marks, [&](const auto& mark) { return mark.offset <= tombstones_expired_until_; });
  if (kept_new_tombstone_) {
    // The new mark includes the range of the one that it replaces, whose tombstones are only kept longer.
    if (marks.size() == kMaxTombstoneMarks) marks.pop_back();
    marks.push_back({indexed_until_, now_ms_});
  }
  progress_.clean_until = indexed_until_;
}

}  // namespace broker
