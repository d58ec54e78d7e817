#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/files/disk.h"
#include "broker/log/batch.h"

/// A segment on disk: a header, and then batches exactly as they are fetched.
namespace broker {

inline constexpr uint64_t kSegmentHeaderBytes = 16;

struct SegmentName {
  /// Compaction's generations begin here. Those from 1 up to it are of release 0.1.0, whose compaction left gaps.
  static constexpr uint32_t kFirstGaplessGeneration = 1'000'000'000;

  Offset base_offset;
  uint32_t generation = 0;  ///< Rises each time that compaction rewrites the segment.

  /// Nothing unless `file_name` is that of a segment.
  static std::optional<SegmentName> parse(std::string_view file_name);
  [[nodiscard]] std::string log_file() const;
  [[nodiscard]] std::string index_file() const;
  /// The name of the segment that compaction writes in place of this one.
  [[nodiscard]] SegmentName rewritten() const {
    return {base_offset, std::max(generation + 1, kFirstGaplessGeneration)};
  }
  [[nodiscard]] bool may_have_gaps() const { return generation > 0 && generation < kFirstGaplessGeneration; }
  /// Whether a batch can begin at `next` in this segment if the one before it ends at `end`. A batch's checksum leaves
  /// out its offset, so this is all that checks that.
  [[nodiscard]] bool can_follow(Offset end, Offset next) const { return may_have_gaps() ? next >= end : next == end; }

  auto operator<=>(const SegmentName&) const = default;
  void fields(auto& io) { io(base_offset, generation); }
};

/// A batch without records that covers the offsets from `start` to `end`, or as many of them as a batch can.
BatchHeader empty_batch(Offset start, Offset end, LeaderEpoch epoch);

/// Writes the header, which records that the first `synced_bytes` of the file are durable. Recovery uses that to
/// distinguish a torn tail from damage. The header need not be synced itself, since an older value is still true.
base::Result<> write_segment_header(base::File& file, uint64_t synced_bytes);

/// The header's `synced_bytes`. Nothing if there is no whole header, and an error if it has a newer format.
base::Result<std::optional<uint64_t>> read_segment_header(base::File& file, const std::string& path);

/// Steps through the batches in a stretch of a segment, reading ahead.
class BatchCursor {
 public:
  /// Read-ahead for a cursor that skips from header to header, and for one that reads every byte.
  static constexpr size_t kSkimBytes = 8 << 10;
  static constexpr size_t kScanBytes = 256 << 10;

  BatchCursor(base::File& file, uint64_t position, uint64_t end, size_t read_ahead_bytes)
      : file_(file), position_(position), end_(end), read_ahead_bytes_(read_ahead_bytes) {}

  /// The header here. Nothing if it makes no sense or its batch would pass the end.
  base::Result<std::optional<BatchHeader>> header();
  /// The batch here, valid until the next call. Nothing likewise, or if it fails its CRC.
  base::Result<std::optional<Batch>> batch();
  void skip(const BatchHeader& header) { position_ += header.total_bytes(); }

  [[nodiscard]] uint64_t position() const { return position_; }
  [[nodiscard]] bool at_end() const { return position_ >= end_; }

 private:
  base::Result<std::string_view> view(uint64_t size);

  base::File& file_;
  uint64_t position_;
  uint64_t end_;
  size_t read_ahead_bytes_;
  std::string buffer_;
  uint64_t buffer_position_ = 0;
};

/// A file of this name in a log's folder lets the next recovery truncate the log at its first damage.
inline constexpr std::string_view kAcceptLossFile = "accept-loss";

/// The error for damage to the file at `path`, with the possible fixes.
base::Failure damaged_log(const std::string& path, std::string_view how);
/// Whether the error reports corrupt data, as opposed to an I/O failure or a format that is too new.
bool is_damage(const base::Error& error);
base::Failure damaged_batch(const std::string& path, uint64_t position);

}  // namespace broker
