#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/files/disk.h"
#include "broker/log/checkpoint.h"
#include "broker/log/compaction.h"
#include "broker/log/flush.h"
#include "broker/log/segment.h"
#include "broker/log/truncation.h"
#include "controller/metadata/topic_config.h"

namespace broker {

/// One replica of a partition on disk. It belongs to one thread and never waits for a sync: it hands that work out as
/// a Flush or a Compaction, one of each at a time. Its folder appears with the first record.
class Log {
 public:
  /// Bounds what recovery has to read.
  static constexpr uint64_t kCheckpointIntervalBytes = 64 << 20;

  /// An empty log, or with `segments` and `state`, a recovered one that is durable to its end.
  Log(base::Disk& disk, std::string folder, const controller::TopicConfig& config, std::deque<Segment> segments = {},
      LogState state = {}, uint64_t uncheckpointed_bytes = 0);

  void configure(const controller::TopicConfig& config) { config_ = config; }
  void begin_epoch(LeaderEpoch epoch) { state_.epochs.begin(epoch, end_offset()); }

  /// Checks a producer's batch and writes it at the end. A retry is not written again, and gets the offsets of the
  /// original.
  Answer<Placement> append(std::string_view bytes, LeaderEpoch epoch, int64_t now_ms,
                           int64_t* unpacked_bytes = nullptr);
  Answer<> append_marker(const Marker& marker, LeaderEpoch epoch, int64_t now_ms);
  /// Call when the high watermark moves.
  void settle(Offset high_watermark) { state_.transactions.settle(high_watermark); }
  /// Records that a batch was rejected before it reached append(). See Producers::refused().
  void refused(std::string_view bytes, int64_t now_ms);
  /// Whole batches of one segment, below `limit`, from the first that reaches `from`.
  base::Result<base::FileRange> read(Offset from, Offset limit, uint64_t max_bytes, bool at_least_one);
  /// Like read(), but into memory and with checksums verified. Replicated logs are read this way, since damage to them
  /// can be repaired from another replica.
  base::Result<std::string> read_checked(Offset from, Offset limit, uint64_t max_bytes, bool at_least_one);
  /// The first record below `limit` whose timestamp is at least `timestamp`.
  base::Result<std::optional<TimedOffset>> find_time(int64_t timestamp, Offset limit);
  /// The first of the records below `limit` that have the highest timestamp.
  base::Result<std::optional<TimedOffset>> find_max_timestamp(Offset limit);

  /// Drops the records below `offset`, which is at most the durable offset.
  void advance_start(Offset offset);
  /// Call regularly. Applies retention below `committed`, and tidies up what has become idle.
  void maintain(Offset committed, int64_t now_ms);
  /// Makes the next flush save a checkpoint, if anything has changed since the last.
  void request_checkpoint() { checkpoint_due_ |= uncheckpointed_bytes_ > 0 || state_changed_; }
  void force_checkpoint() { checkpoint_due_ = !segments_.empty(); }

  /// Makes the next flush sync the log, even if sync.before.ack is off.
  void request_sync() { sync_due_ = !unsynced_.empty(); }

  [[nodiscard]] bool needs_flush() const {
    return !failure_ && (checkpoint_due_ || sync_due_ || (config_.syncs_before_ack && !unsynced_.empty()));
  }
  Flush begin_flush();
  void finish_flush(const Flush& flush);

  // copying.cpp
  /// Writes batches from the leader's log as they are. Where compaction has left a gap, an empty batch fills it.
  base::Result<> append_copies(std::string_view batches, int64_t now_ms);
  /// Both require that no flush or compaction is under way, and truncate() also that none is needed. The log is shorter
  /// at once, but must not be used until the Truncation has succeeded.
  base::Result<Truncation> truncate(Offset end);
  Truncation restart_at(Offset offset);
  /// An estimate, from the sizes of the segments.
  [[nodiscard]] uint64_t bytes_from(Offset offset) const;

  /// Nothing unless a pass is worthwhile. It stops at the last stable offset. Markers are removed only if
  /// `is_fully_replicated`, since a replica that missed one would take the next for the end of its transaction.
  std::optional<Compaction> begin_compaction(Offset committed, int64_t now_ms, bool is_fully_replicated = true);
  void finish_compaction(const Compaction& compaction);

  [[nodiscard]] Offset start_offset() const { return state_.start_offset; }
  /// Without sync.before.ack, what the operating system has counts as durable.
  [[nodiscard]] Offset durable_offset() const { return durable_offset_; }
  [[nodiscard]] Offset end_offset() const;
  [[nodiscard]] bool has_files() const { return !segments_.empty(); }
  /// Where its files begin, which may be before the start offset.
  [[nodiscard]] Offset first_offset() const;
  /// The leader epoch of the last record, if this log knows it.
  [[nodiscard]] LeaderEpoch last_epoch() const { return state_.epochs.epoch_at(end_offset() - 1); }
  [[nodiscard]] const Producers& producers() const { return state_.producers; }
  [[nodiscard]] const TransactionIndex& transactions() const { return state_.transactions; }
  [[nodiscard]] const EpochHistory& epochs() const { return state_.epochs; }
  [[nodiscard]] const controller::TopicConfig& config() const { return config_; }
  [[nodiscard]] const std::string& folder() const { return folder_; }
  /// Set permanently once the disk may have dropped a write.
  [[nodiscard]] const std::optional<base::Error>& failure() const { return failure_; }
  void mark_failed(base::Error error) { failure_ = std::move(error); }

 private:
  Answer<Placement> append_new(std::string_view bytes, LeaderEpoch epoch, int64_t now_ms, int64_t* unpacked_bytes);
  base::Result<> write(const Batch& batch, int64_t now_ms);
  base::Result<> roll();
  Segment* holder_of(Offset offset);
  void release_if_short(Segment& segment);
  base::Result<> mark_unsynced(Segment& segment);
  [[nodiscard]] Offset retained_from(Offset committed, int64_t now_ms) const;
  void drop_expired_segments();
  [[nodiscard]] std::vector<SegmentSummary> summaries() const;

  base::Disk* disk_;
  std::string folder_;
  controller::TopicConfig config_;
  std::deque<Segment> segments_;  ///< Only the last is written to.
  LogState state_;
  Offset durable_offset_;
  std::optional<base::Error> failure_;

  std::vector<Flush::Tail> unsynced_;
  bool has_new_files_ = false;
  uint64_t uncheckpointed_bytes_;
  bool state_changed_ = false;
  bool checkpoint_due_ = false;
  bool sync_due_ = false;
  bool appended_lately_ = false;
  bool compacting_ = false;
  std::vector<std::string> expired_;
  std::vector<std::string> superseded_;
};

}  // namespace broker
