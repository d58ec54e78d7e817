#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files/disk.h"
#include "broker/log/segment_file.h"

namespace broker {

/// All that is known of a segment without opening it.
struct SegmentSummary {
  SegmentName name;
  Offset next_offset = name.base_offset;
  uint64_t bytes = kSegmentHeaderBytes;
  int64_t max_timestamp = kNoTimestamp;
  int64_t first_append_ms = 0;
  int64_t last_append_ms = 0;

  [[nodiscard]] bool empty() const { return bytes == kSegmentHeaderBytes; }
  /// The time from which its age is measured.
  [[nodiscard]] int64_t newest_ms() const { return max_timestamp >= 0 ? max_timestamp : last_append_ms; }
  void fields(auto& io) { io(name, next_offset, bytes, max_timestamp, first_append_ms, last_append_ms); }
};

struct TimedOffset {
  Offset offset;
  int64_t timestamp = kNoTimestamp;
};

/// One file of a log, and its sparse index by offset and time. Both are opened when first needed. The index is only a
/// cache: whatever its file lacks is rebuilt from the batches.
class Segment {
 public:
  static constexpr uint64_t kIndexIntervalBytes = 32 << 10;

  /// For a segment whose file exists already.
  Segment(base::Disk& disk, std::string folder, const SegmentSummary& summary)
      : disk_(&disk), folder_(std::move(folder)), summary_(summary) {}
  static base::Result<Segment> create(base::Disk& disk, const std::string& folder, SegmentName name);

  /// After an error, the segment is as it was unless torn() says otherwise.
  base::Result<> append(const Batch& batch, int64_t now_ms);
  /// Accounts for a batch that is already at the end of the file.
  base::Result<> adopt(const BatchHeader& header, int64_t now_ms);

  /// Whole batches, from the first that reaches `from` to the last below `limit` that fits in `max_bytes`.
  base::Result<base::FileRange> read(Offset from, Offset limit, uint64_t max_bytes, bool at_least_one);
  /// Like read(), but into memory, after verifying checksums and offsets. Each header must also pass `is_plausible`.
  base::Result<std::string> read_checked(Offset from, Offset limit, uint64_t max_bytes, bool at_least_one,
                                         const std::function<bool(const BatchHeader&)>& is_plausible);
  /// Forgets the batches that reach past `end`. The caller must truncate the file and remove the index file.
  base::Result<> truncate(Offset end);
  /// The first record from `from` on whose timestamp is at least `timestamp`.
  base::Result<std::optional<TimedOffset>> find_time(int64_t timestamp, Offset from);

  base::Result<std::shared_ptr<base::File>> file();
  /// The index file's content, if it has changed since the last call.
  std::optional<std::string> take_index_update();
  /// Closes the file and frees the index, unless they were used since the last call.
  void release_if_idle();
  /// Closes the file if descriptors are short. Whoever has it from file() or read() keeps it open meanwhile.
  void release_if_short();
  void close() { file_.reset(); }

  [[nodiscard]] const SegmentSummary& summary() const { return summary_; }
  [[nodiscard]] std::string path() const { return folder_ + "/" + summary_.name.log_file(); }
  [[nodiscard]] std::string index_path() const { return folder_ + "/" + summary_.name.index_file(); }
  /// A failed write left bytes behind that could not be cut off.
  [[nodiscard]] bool torn() const { return torn_; }

 private:
  struct IndexEntry {
    Offset offset;
    uint64_t position = kSegmentHeaderBytes;
    int64_t max_timestamp_before = kNoTimestamp;
    void fields(auto& io) { io(offset, position, max_timestamp_before); }
  };

  struct Index {
    uint64_t covered_bytes = kSegmentHeaderBytes;
    int64_t max_timestamp = kNoTimestamp;
    std::vector<IndexEntry> entries;

    void add(const BatchHeader& header);
    void fields(auto& io) { io(covered_bytes, max_timestamp, entries); }
  };

  base::Result<> load_index();
  /// A cursor at the last index entry for which `precedes` holds, or at the first batch.
  base::Result<BatchCursor> seek(const std::function<bool(const IndexEntry&)>& precedes);
  base::Result<BatchHeader> header_at(BatchCursor& cursor) const;

  base::Disk* disk_;
  std::string folder_;
  SegmentSummary summary_;
  std::shared_ptr<base::File> file_;
  std::optional<Index> index_;
  bool index_changed_ = false;
  bool used_ = false;
  bool torn_ = false;
};

}  // namespace broker
