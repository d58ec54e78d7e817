#include "broker/log/recovery.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/logging/log.h"

namespace broker {
namespace {

class Recovery {
 public:
  Recovery(base::Disk& disk, const std::string& folder, int64_t now_ms)
      : disk_(disk), folder_(folder), now_ms_(now_ms) {}

  base::Result<Log> run(const controller::TopicConfig& config,
                        const std::function<base::Result<>()>& before_truncating) {
    WT_ASSIGN(const std::vector<std::string> names, disk_.list(folder_));
    files_ = {names.begin(), names.end()};
    accept_loss_ = files_.contains(kAcceptLossFile);
    WT_TRY(load_checkpoint());
    if (!segments_.empty()) WT_TRY(scan_tail(segments_.back()));
    for (const SegmentName name : unlisted_segments()) WT_TRY(take_unlisted(name));
    if (truncation_ && before_truncating) WT_TRY(before_truncating());
    WT_TRY(settle());
    return Log(disk_, folder_, config, std::move(segments_), std::move(state_), scanned_bytes_);
  }

 private:
  [[nodiscard]] std::string path_of(std::string_view name) const { return fmt::format("{}/{}", folder_, name); }
  [[nodiscard]] Offset end_offset() const { return segments_.back().summary().next_offset; }

  base::Result<> load_checkpoint() {
    if (!files_.contains(Checkpoint::kFileName)) return {};
    const std::string path = path_of(Checkpoint::kFileName);
    WT_ASSIGN(const std::string bytes, disk_.read_whole(path));
    base::Result<Checkpoint> checkpoint = Checkpoint::decode(bytes, path);
    if (!checkpoint) return base::Failure(checkpoint.error());
    if (accept_loss_) {
      state_.start_offset = checkpoint->state.start_offset;
      return {};
    }
    state_ = std::move(checkpoint->state);
    for (const SegmentSummary& summary : checkpoint->segments) {
      listed_until_ = summary.next_offset;
      if (files_.contains(summary.name.log_file())) {
        segments_.emplace_back(disk_, folder_, summary);
      } else if (!segments_.empty() || !has_segment_after(summary.name) || !files_.contains(kTrimmedFile)) {
        return damaged_log(path_of(summary.name.log_file()), "it is missing");
      } else {
        // Retention removes the oldest segments even when the disk is too full for a new checkpoint.
        base::log_warn("{} is gone, so its partition now starts at offset {}", path_of(summary.name.log_file()),
                       summary.next_offset);
      }
    }
    return {};
  }

  [[nodiscard]] bool has_segment_after(SegmentName name) const {
    return std::ranges::any_of(files_, [&](const std::string& file) {
      return SegmentName::parse(file).value_or(name).base_offset > name.base_offset;
    });
  }

  /// The segments that were created since the checkpoint, in order. Without a checkpoint, that is all of them.
  [[nodiscard]] std::set<SegmentName> unlisted_segments() const {
    std::set<SegmentName> names;
    for (const std::string& file : files_) {
      const std::optional<SegmentName> name = SegmentName::parse(file);
      if (!name || (listed_until_ && (name->base_offset < *listed_until_ || name->generation > 0))) continue;
      names.insert(*name);
    }
    return names;
  }

  base::Result<> take_unlisted(SegmentName name) {
    // An overlap is what an unfinished compaction leaves.
    if (!segments_.empty() &&
        (name.base_offset < end_offset() || name.base_offset == segments_.back().summary().name.base_offset)) {
      return {};
    }
    const std::string path = path_of(name.log_file());
    WT_ASSIGN(const auto file, disk_.open(path));
    WT_ASSIGN(const std::optional<uint64_t> synced_bytes, read_segment_header(*file, path));
    const bool was_synced = synced_bytes.value_or(0) > 0;
    // Only compaction leaves gaps.
    const bool follows = segments_.empty() || name.base_offset == end_offset() || name.generation > 0;
    if (!synced_bytes) {
      WT_ASSIGN(const bool blank, header_is_blank(*file));
      if (!blank && !accept_loss_) return damaged_log(path, "its header is not sound");
      truncation_ = true;
    }
    if (truncation_ || !follows) {
      if (was_synced && !accept_loss_) return damaged_log(path, "records before it are missing");
      truncation_ = true;
      return {};
    }
    // Its index file may describe an earlier segment of this name that was truncated.
    WT_TRY(disk_.remove(path_of(name.index_file())));
    return scan_tail(segments_.emplace_back(disk_, folder_, SegmentSummary{.name = name}));
  }

  /// Whether the header never reached the disk, as opposed to having been damaged there.
  static base::Result<bool> header_is_blank(base::File& file) {
    WT_ASSIGN(const uint64_t size, file.size());
    if (size < kSegmentHeaderBytes) return true;
    std::string header(kSegmentHeaderBytes, '\0');
    WT_TRY(file.read_at(0, header));
    return header.find_first_not_of('\0') == std::string::npos;
  }

  /// Takes in the batches that follow what the segment's summary covers.
  base::Result<> scan_tail(Segment& segment) {
    WT_ASSIGN(const auto file, segment.file());
    WT_ASSIGN(const uint64_t size, file->size());
    WT_ASSIGN(const std::optional<uint64_t> claimed, read_segment_header(*file, segment.path()));
    if (!claimed) return damaged_log(segment.path(), "its header is not sound");
    const uint64_t synced_bytes = std::max(*claimed, listed_until_ ? segment.summary().bytes : 0);

    BatchCursor cursor(*file, segment.summary().bytes, size, BatchCursor::kScanBytes);
    while (!cursor.at_end()) {
      WT_ASSIGN(const std::optional<Batch> batch, cursor.batch());
      const Offset expected = segment.summary().next_offset;
      if (!batch || !segment.summary().name.can_follow(expected, batch->header.base_offset)) break;
      // The CRC leaves out the leader epoch, so check that it never decreases.
      if (batch->header.leader_epoch < state_.epochs.epoch_at(expected - 1)) break;
      WT_TRY(segment.adopt(batch->header, now_ms_));
      state_.appended(*batch, now_ms_);
      state_.epochs.begin(batch->header.leader_epoch, expected);
      scanned_bytes_ += batch->header.total_bytes();
      cursor.skip(batch->header);
    }
    const uint64_t sound_bytes = cursor.position();
    if (sound_bytes < synced_bytes && !accept_loss_) return damaged_batch(segment.path(), sound_bytes);
    if (sound_bytes < std::max(size, synced_bytes)) truncation_ = true;
    if (sound_bytes != size || sound_bytes != *claimed) repairs_.push_back({&segment, *claimed, size});
    segment.close();
    return {};
  }

  /// Applies the repairs to the disk, now that the whole log is known to be valid.
  base::Result<> settle() {
    std::set<std::string, std::less<>> kept;
    if (!accept_loss_) kept.emplace(Checkpoint::kFileName);
    for (const Segment& segment : segments_) {
      kept.insert({segment.summary().name.log_file(), segment.summary().name.index_file()});
    }
    bool removed = false;
    for (const std::string& file : files_) {
      const bool ours = file.ends_with(".log") || file.ends_with(".index") || file.starts_with(Checkpoint::kFileName);
      if (!ours || kept.contains(file)) continue;
      // The checkpoint that no longer lists a file must be durable before the file is removed.
      if (!std::exchange(removed, true)) WT_TRY(disk_.sync_folder(folder_));
      WT_TRY(disk_.remove(path_of(file)));
    }
    // A header may record its file as synced only once the file's directory entry is durable too.
    if (removed || !repairs_.empty()) {
      WT_TRY(disk_.sync_folder(folder_));
      WT_TRY(disk_.sync_folder(base::parent_of(folder_)));
    }
    for (const Repair& repair : repairs_) WT_TRY(make_durable(repair));
    if (!segments_.empty()) {
      state_.start_offset = std::clamp(state_.start_offset, segments_.front().summary().name.base_offset, end_offset());
    }
    if (!accept_loss_) return {};
    base::log_warn("As {} asked, the log there was checked in full and kept up to its first damage, if it had any",
                   path_of(kAcceptLossFile));
    WT_TRY(disk_.remove(path_of(kAcceptLossFile)));
    return disk_.sync_folder(folder_);
  }

  struct Repair {
    Segment* segment;
    uint64_t synced_bytes;
    uint64_t file_bytes;
  };

  base::Result<> make_durable(const Repair& repair) const {
    Segment& segment = *repair.segment;
    const uint64_t sound_bytes = segment.summary().bytes;
    WT_ASSIGN(const auto file, segment.file());
    if (sound_bytes < repair.file_bytes) {
      base::log_info("Cutting {} bytes after offset {} from the end of {}", repair.file_bytes - sound_bytes,
                     segment.summary().next_offset, segment.path());
      WT_TRY(file->truncate(sound_bytes));
    }
    // After a failed sync the kernel can hold pages that it will never write again, so the tail is written anew.
    for (uint64_t position = repair.synced_bytes; position < sound_bytes; position += BatchCursor::kScanBytes) {
      const base::FileRange block{file, position, std::min(BatchCursor::kScanBytes, sound_bytes - position)};
      WT_ASSIGN(const std::string bytes, block.read());
      WT_TRY(file->write_at(position, {bytes}));
    }
    if (sound_bytes < repair.synced_bytes) WT_TRY(write_segment_header(*file, 0));
    WT_TRY(file->sync());
    WT_TRY(write_segment_header(*file, sound_bytes));
    segment.close();
    return {};
  }

  base::Disk& disk_;
  const std::string& folder_;
  int64_t now_ms_;
  std::set<std::string, std::less<>> files_;
  bool accept_loss_ = false;

  std::optional<Offset> listed_until_;  ///< The checkpoint's end, if there is one.
  std::deque<Segment> segments_;
  LogState state_;
  uint64_t scanned_bytes_ = 0;
  bool truncation_ = false;  ///< The log ends before any further segment.
  std::vector<Repair> repairs_;
};

}  // namespace

base::Result<Log> recover_log(base::Disk& disk, const std::string& folder, const controller::TopicConfig& config,
                              int64_t now_ms, const std::function<base::Result<>()>& before_truncating) {
  return Recovery(disk, folder, now_ms).run(config, before_truncating);
}

}  // namespace broker
