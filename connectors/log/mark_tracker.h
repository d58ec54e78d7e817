#pragma once

#include <deque>
#include <unordered_map>

#include "stream/marks.h"

namespace connectors {

/// Works out commit marks from the deliveries of a source's records. It does no I/O.
///
/// A span is the records that one commit mark covers. Records are counted into the open span, and seal() closes it
/// between two transactions. Its mark is ready once all its records, and those of earlier spans, have been delivered.
class MarkTracker {
 public:
  /// Marks go on from `start`, a checkpoint that lists where each known partition ends.
  explicit MarkTracker(stream::Mark start);

  /// The number of the table's first partition. Its others follow.
  uint32_t add_table(const std::string& topic, const std::vector<int64_t>& ends);
  /// Where the records that have been delivered end, in `count` partitions from that number on.
  [[nodiscard]] std::vector<int64_t> delivered_ends(uint32_t first, int32_t count) const {
    return {delivered_ends_.begin() + first, delivered_ends_.begin() + first + count};
  }

  /// Counts a record that is about to be sent, and gives the tag to send it under.
  uintptr_t count_record(uint32_t partition_number);
  void delivered(uintptr_t tag, int64_t offset);

  /// Puts a table's state into the open span. Its `ends` are ignored.
  void set_table_state(const std::string& topic, stream::TableMark state);

  void seal(schemas::Lsn lsn, uint64_t copied, base::Json source_state = {});

  /// The next mark to write. It covers every sealed span that is ready, and `spans` says how many were sealed up to it,
  /// which is at most `max_spans`.
  struct Ready {
    stream::Mark mark;
    uint64_t spans = 0;
  };
  std::optional<Ready> take_ready(uint64_t max_spans = UINT64_MAX);

  [[nodiscard]] bool open_span_is_empty() const {
    return spans_.back().records == 0 && spans_.back().table_states.empty();
  }
  [[nodiscard]] uint64_t sealed_spans() const { return first_span_ + spans_.size() - 1; }

 private:
  struct Span {
    uint64_t records = 0;
    uint64_t undelivered = 0;
    std::unordered_map<uint32_t, int64_t> ends;  ///< By partition number.
    std::map<std::string, stream::TableMark> table_states;
    schemas::Lsn lsn;
    uint64_t copied = 0;
    base::Json source_state;
  };

  void absorb(Span& span, stream::Mark& delta);

  stream::Mark total_;
  std::vector<std::pair<std::string, int32_t>> partitions_;
  std::vector<int64_t> delivered_ends_;  ///< By partition number.
  std::deque<Span> spans_;               ///< The last is open.
  uint64_t first_span_ = 0;
  int64_t marks_until_checkpoint_ = 0;
};

}  // namespace connectors
