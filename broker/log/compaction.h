#pragma once

#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker/log/checkpoint.h"
#include "broker/log/segment.h"
#include "controller/metadata/topic_config.h"

namespace broker {

/// One pass that rewrites a log's oldest segments with only the last record of each key. It writes new files and
/// shares nothing with its log, so it runs on any thread. Records keep their offsets, and an empty batch stands
/// for each run that is removed. Aborted records go, and hide no others. A marker stays until its transaction's batches
/// are gone, and then as long as a tombstone.
class Compaction {
 public:
  /// A pass ends where its table of keys reaches this size, and the next one goes on from there.
  static constexpr size_t kKeyTableBytes = 16 << 20;

  /// Nothing unless a pass is due. `sealed` are the log's first segments, which no longer change.
  static std::optional<Compaction> plan(base::Disk& disk, std::string folder, std::vector<SegmentSummary> sealed,
                                        CompactionProgress progress, const controller::TopicConfig& config,
                                        int64_t now_ms);

  /// Takes from the log's state which records were aborted, and which batches a new replica needs in order to learn
  /// each producer's sequence number and last marker.
  void consider(const LogState& state, bool removes_markers);

  /// Leaves no new file behind if it fails or is stopped.
  void run(const std::stop_token& stop, size_t key_table_bytes = kKeyTableBytes);

  [[nodiscard]] const base::Result<>& outcome() const { return outcome_; }
  /// The outputs take the place of the inputs, which are the log's first segments.
  [[nodiscard]] const std::vector<SegmentSummary>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Segment>& outputs() const { return outputs_; }
  [[nodiscard]] const CompactionProgress& progress() const { return progress_; }

 private:
  struct KeyHash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  /// Returns whether to go on.
  using BatchVisitor = std::function<base::Result<bool>(const Batch&)>;

  Compaction() = default;

  base::Result<> scan(const SegmentSummary& input, const BatchVisitor& visit) const;
  base::Result<> index_keys(size_t key_table_bytes);
  base::Result<> rewrite();
  base::Result<> copy_survivors(const Batch& batch, const SegmentSummary& input);
  base::Result<> copy_marker(const Batch& batch, const SegmentSummary& input);
  base::Result<> write(const Batch& batch, const SegmentSummary& input);
  /// Fills the output up to `end` with empty batches.
  base::Result<> fill_gap(Offset end, const SegmentSummary& input);
  base::Result<> seal_output();
  [[nodiscard]] bool is_aborted(const BatchHeader& header) const;
  /// Whether the batch stays even if it has nothing left for readers.
  [[nodiscard]] bool is_needed(const BatchHeader& header) const;
  bool survives(const Record& record);
  void record_progress();

  base::Disk* disk_ = nullptr;
  std::string folder_;
  uint64_t segment_bytes_ = 0;
  int64_t now_ms_ = 0;
  std::stop_token stop_;
  std::vector<SegmentSummary> inputs_;
  CompactionProgress progress_;
  Offset tombstones_expired_until_;
  int64_t delete_retention_ms_ = 0;
  std::vector<Offset> kept_headers_;
  std::map<int64_t, int32_t> first_remembered_sequences_;
  EpochHistory epochs_;
  /// The first offset of each aborted transaction, by its producer and the offset of its marker.
  std::map<std::pair<int64_t, Offset>, Offset> aborted_;
  bool removes_markers_ = false;

  std::unordered_map<std::string, Offset, KeyHash, std::equal_to<>> last_offsets_;
  Offset indexed_until_;
  bool kept_new_tombstone_ = false;
  std::set<int64_t> awaiting_marker_;  ///< The producers whose current transaction has a batch in the output.
  std::vector<Segment> outputs_;
  base::Result<> outcome_;
};

}  // namespace broker
