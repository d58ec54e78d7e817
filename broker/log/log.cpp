#include "broker/log/log.h"

#include <algorithm>

#include "base/assert.h"
#include "broker/log/admission.h"

namespace broker {
namespace {

constexpr int64_t kProducerExpiryMs = int64_t{24} * 60 * 60 * 1000;
/// Below this many bytes, scanning them in recovery is cheaper than writing a checkpoint.
constexpr uint64_t kQuietCheckpointBytes = 256 << 10;

}  // namespace

Log::Log(base::Disk& disk, std::string folder, const controller::TopicConfig& config, std::deque<Segment> segments,
         LogState state, uint64_t uncheckpointed_bytes)
    : disk_(&disk),
      folder_(std::move(folder)),
      config_(config),
      segments_(std::move(segments)),
      state_(std::move(state)),
      durable_offset_(end_offset()),
      uncheckpointed_bytes_(uncheckpointed_bytes) {}

Offset Log::end_offset() const {
  return segments_.empty() ? state_.start_offset : segments_.back().summary().next_offset;
}

Offset Log::first_offset() const {
  return segments_.empty() ? state_.start_offset : segments_.front().summary().name.base_offset;
}

Answer<Placement> Log::append(std::string_view bytes, LeaderEpoch epoch, int64_t now_ms, int64_t* unpacked_bytes) {
  Answer<Placement> placement = append_new(bytes, epoch, now_ms, unpacked_bytes);
  if (!placement) refused(bytes, now_ms);
  return placement;
}

void Log::refused(std::string_view bytes, int64_t now_ms) {
  if (const auto header = BatchHeader::parse(bytes)) state_.producers.refused(*header, now_ms);
}

Answer<Placement> Log::append_new(std::string_view bytes, LeaderEpoch epoch, int64_t now_ms, int64_t* unpacked_bytes) {
  if (failure_) return reject(ErrorCode::kStorageError, "{}", failure_->text());
  Answer<Batch> batch = admit_batch(bytes, config_, now_ms, unpacked_bytes);
  std::string repacked;
  if (batch) batch = repack(*batch, config_, repacked);
  if (!batch) return std::unexpected(batch.error());
  BatchHeader& header = batch->header;
  const auto earlier = state_.producers.check(header);
  if (!earlier) return std::unexpected(earlier.error());
  if (*earlier) return **earlier;
  if (const Answer<> fits = state_.transactions.check(header); !fits) return std::unexpected(fits.error());

  header.base_offset = end_offset();
  header.leader_epoch = epoch;
  if (auto written = write(*batch, now_ms); !written) {
    return reject(ErrorCode::kStorageError, "{}", written.error().text());
  }
  return Placement{header.base_offset, header.next_offset(), header.max_timestamp};
}

Answer<> Log::append_marker(const Marker& marker, LeaderEpoch epoch, int64_t now_ms) {
  if (failure_) return reject(ErrorCode::kStorageError, "{}", failure_->text());
  const std::string bytes = marker.encode(
      {.base_offset = end_offset(), .leader_epoch = epoch, .base_timestamp = now_ms, .max_timestamp = now_ms});
  if (auto written = write(Batch::parse(bytes).value(), now_ms); !written) {
    return reject(ErrorCode::kStorageError, "{}", written.error().text());
  }
  return {};
}

base::Result<> Log::write(const Batch& batch, int64_t now_ms) {
  const auto is_full = [&](const SegmentSummary& active) {
    return !active.empty() && (std::cmp_greater(active.bytes + batch.header.total_bytes(), config_.segment_bytes) ||
                               now_ms - active.first_append_ms >= config_.segment_ms);
  };
  if (segments_.empty() || is_full(segments_.back().summary())) WT_TRY(roll());
  Segment& active = segments_.back();
  if (auto appended = active.append(batch, now_ms); !appended) {
    if (active.torn()) failure_ = appended.error();
    return appended;
  }
  state_.appended(batch, now_ms);
  state_.epochs.begin(batch.header.leader_epoch, batch.header.base_offset);
  appended_lately_ = true;
  uncheckpointed_bytes_ += batch.header.total_bytes();
  checkpoint_due_ |= uncheckpointed_bytes_ >= kCheckpointIntervalBytes;
  WT_TRY(mark_unsynced(active));
  if (!config_.syncs_before_ack) durable_offset_ = end_offset();
  return {};
}

base::Result<> Log::roll() {
  if (segments_.empty()) WT_TRY(disk_->create_folder(folder_));
  WT_ASSIGN(Segment segment, Segment::create(*disk_, folder_, {end_offset()}));
  segments_.push_back(std::move(segment));
  has_new_files_ = true;
  state_changed_ = true;
  return mark_unsynced(segments_.back());
}

base::Result<> Log::mark_unsynced(Segment& segment) {
  // The file stays open until its sync, since one opened anew might not be told of a write that failed before.
  WT_ASSIGN(auto file, segment.file());
  if (unsynced_.empty() || unsynced_.back().file != file) unsynced_.push_back({std::move(file)});
  unsynced_.back().bytes = segment.summary().bytes;
  return {};
}

base::Result<base::FileRange> Log::read(Offset from, Offset limit, uint64_t max_bytes, bool at_least_one) {
  Segment* holder = from < limit ? holder_of(from) : nullptr;
  if (holder == nullptr) return base::FileRange{};
  base::Result<base::FileRange> range = holder->read(from, limit, max_bytes, at_least_one);
  release_if_short(*holder);
  return range;
}

base::Result<std::string> Log::read_checked(Offset from, Offset limit, uint64_t max_bytes, bool at_least_one) {
  Segment* holder = from < limit ? holder_of(from) : nullptr;
  if (holder == nullptr) return std::string();
  base::Result<std::string> bytes = holder->read_checked(
      from, limit, max_bytes, at_least_one,
      [this](const BatchHeader& header) { return header.leader_epoch == state_.epochs.epoch_at(header.base_offset); });
  release_if_short(*holder);
  return bytes;
}

void Log::release_if_short(Segment& segment) {
  if (unsynced_.empty()) segment.release_if_short();
}

Segment* Log::holder_of(Offset offset) {
  const auto holder = std::ranges::partition_point(
      segments_, [&](const Segment& segment) { return segment.summary().next_offset <= offset; });
  return holder == segments_.end() ? nullptr : &*holder;
}

base::Result<std::optional<TimedOffset>> Log::find_time(int64_t timestamp, Offset limit) {
  for (Segment& segment : segments_) {
    if (segment.summary().max_timestamp < timestamp) continue;
    WT_ASSIGN(const auto found, segment.find_time(timestamp, start_offset()));
    release_if_short(segment);
    if (found) return found->offset < limit ? found : std::nullopt;
  }
  return std::nullopt;
}

base::Result<std::optional<TimedOffset>> Log::find_max_timestamp(Offset limit) {
  int64_t highest = 0;
  for (const Segment& segment : segments_) highest = std::max(highest, segment.summary().max_timestamp);
  // The highest timestamp may belong to a record outside the readable range. A binary search finds the highest inside
  // it.
  std::optional<TimedOffset> best;
  for (int64_t lowest = 0, probe = highest; lowest <= highest; probe = lowest + (highest - lowest) / 2) {
    WT_ASSIGN(const auto found, find_time(probe, limit));
    if (found) best = found;
    if (found && found->timestamp >= highest) break;
    if (found) {
      lowest = found->timestamp + 1;
    } else {
      highest = probe - 1;
    }
  }
  return best;
}

void Log::advance_start(Offset offset) {
  WT_ASSERT(offset <= durable_offset_);
  if (offset > state_.start_offset) {
    state_.start_offset = offset;
    state_changed_ = true;
    drop_expired_segments();
  }
  checkpoint_due_ |= state_changed_;
}

void Log::maintain(Offset committed, int64_t now_ms) {
  state_.producers.forget_idle_since(now_ms - kProducerExpiryMs, state_.transactions);
  state_.transactions.forget_idle_since(now_ms - kProducerExpiryMs);
  if (segments_.empty() || failure_) return;
  advance_start(retained_from(committed, now_ms));

  const SegmentSummary& active = segments_.back().summary();
  const int64_t max_age_ms =
      config_.compacts ? std::min(config_.segment_ms, config_.max_compaction_lag_ms) : config_.segment_ms;
  if (!active.empty() && (start_offset() == active.next_offset || now_ms - active.first_append_ms >= max_age_ms)) {
    std::ignore = roll();  // The next round tries again, and a producer is told if it fails for an append.
  }
  drop_expired_segments();
  request_sync();
  const bool quiet = !std::exchange(appended_lately_, false);
  checkpoint_due_ |= state_changed_ || (quiet && uncheckpointed_bytes_ >= kQuietCheckpointBytes);
  for (Segment& segment : segments_) {
    if (&segment != &segments_.back() || unsynced_.empty()) segment.release_if_idle();
  }
}

Offset Log::retained_from(Offset committed, int64_t now_ms) const {
  Offset start = start_offset();
  if (!config_.deletes) return start;
  uint64_t bytes_after = 0;
  for (const Segment& segment : segments_) bytes_after += segment.summary().bytes;
  for (const Segment& segment : segments_) {
    const SegmentSummary& summary = segment.summary();
    bytes_after -= summary.bytes;
    // Records with old timestamps, as from a backfill, are retained from the time at which they arrived.
    const int64_t age_ms = now_ms - std::max(summary.max_timestamp, summary.last_append_ms);
    const bool too_old = config_.retention_ms >= 0 && age_ms > config_.retention_ms;
    const bool too_much = config_.retention_bytes >= 0 && std::cmp_greater_equal(bytes_after, config_.retention_bytes);
    if (summary.next_offset > committed || !(too_old || too_much)) break;
    start = std::max(start, summary.next_offset);
  }
  return start;
}

void Log::drop_expired_segments() {
  while (!compacting_ && segments_.size() > 1 && segments_.front().summary().next_offset <= start_offset()) {
    expired_.insert(expired_.end(), {segments_.front().index_path(), segments_.front().path()});
    segments_.pop_front();
    state_.transactions.forget_aborted_before(first_offset());
    state_changed_ = true;
  }
}

Flush Log::begin_flush() {
  Flush flush{.disk = disk_,
              .folder = folder_,
              .end_offset = end_offset(),
              .tails = std::exchange(unsynced_, {}),
              .has_new_files = std::exchange(has_new_files_, false)};
  sync_due_ = false;
  if (std::exchange(checkpoint_due_, false)) {
    flush.checkpoint = Checkpoint{summaries(), state_}.encode();
    for (Segment& segment : segments_) {
      if (auto index = segment.take_index_update()) flush.indexes.push_back({segment.index_path(), *std::move(index)});
    }
    flush.expired = std::exchange(expired_, {});
    flush.superseded = std::exchange(superseded_, {});
    uncheckpointed_bytes_ = 0;
    state_changed_ = false;
  }
  return flush;
}

void Log::finish_flush(const Flush& flush) {
  if (!flush.synced) {
    failure_ = flush.synced.error();
    if (failure_->fix.empty()) failure_->fix = "check the disk";
    failure_->fix += ", then restart the node";
    return;
  }
  durable_offset_ = std::max(durable_offset_, flush.end_offset);
  if (!segments_.empty()) release_if_short(segments_.back());
  if (!flush.checkpointed) {
    state_changed_ = true;
    superseded_.insert(superseded_.end(), flush.superseded.begin(), flush.superseded.end());
  }
}

std::optional<Compaction> Log::begin_compaction(Offset committed, int64_t now_ms, bool is_fully_replicated) {
  if (!config_.compacts || compacting_ || failure_ || segments_.size() < 2) return std::nullopt;
  std::vector<SegmentSummary> sealed = summaries();
  sealed.pop_back();
  const Offset stable = state_.transactions.last_stable_offset(committed);
  std::erase_if(sealed, [&](const SegmentSummary& summary) { return summary.next_offset > stable; });
  auto compaction = Compaction::plan(*disk_, folder_, std::move(sealed), state_.compaction, config_, now_ms);
  compacting_ = compaction.has_value();
  if (compaction) compaction->consider(state_, is_fully_replicated);
  return compaction;
}

void Log::finish_compaction(const Compaction& compaction) {
  compacting_ = false;
  if (!compaction.outcome()) return;
  for (size_t replaced = 0; replaced < compaction.inputs().size(); ++replaced) {
    superseded_.insert(superseded_.end(), {segments_.front().index_path(), segments_.front().path()});
    segments_.pop_front();
  }
  segments_.insert(segments_.begin(), compaction.outputs().begin(), compaction.outputs().end());
  state_.compaction = compaction.progress();
  state_.transactions.forget_aborted_before(compaction.inputs().back().next_offset);
  state_changed_ = true;
  checkpoint_due_ = true;
}

std::vector<SegmentSummary> Log::summaries() const {
  std::vector<SegmentSummary> all;
  all.reserve(segments_.size());
  for (const Segment& segment : segments_) all.push_back(segment.summary());
  return all;
}

}  // namespace broker
