#pragma once

#include <deque>

#include "base/kafka/group.h"
#include "schemas/position.h"

namespace sinks::hook {

/// How far a hook is in one partition, whose records are taken in order and finish in any. It does no I/O.
///
/// A commit's offset is that of the first unfinished record. Its metadata is these fields, separated by spaces:
/// - the format, 1;
/// - the offset again, since the rest means nothing once someone else has moved it;
/// - the highest position of a change below the offset, or -;
/// - pairs of counts, as many as fit: so many records from there on are unfinished, and the next so many finished.
class Progress {
 public:
  static base::Result<Progress> resume(const base::kafka::Committed& committed);

  /// The offset of the next record to take.
  [[nodiscard]] int64_t next() const { return next_; }

  /// Whether that record needs no work: it finished before the last commit, or repeats an earlier change.
  [[nodiscard]] bool is_handled(int64_t offset, const schemas::Position& position) const;

  /// Takes a record that needs no delivery.
  void pass(int64_t offset, const schemas::Position& position);
  /// Takes a record that stays unfinished, and `bytes` in memory, until finish().
  void hold(int64_t offset, const schemas::Position& position, size_t bytes);
  void finish(int64_t offset);

  [[nodiscard]] size_t held_events() const { return held_.size(); }
  [[nodiscard]] size_t held_bytes() const { return held_bytes_; }

  [[nodiscard]] base::kafka::Committed commit() const;

 private:
  struct Held {
    std::optional<schemas::Position> highest_below;
    size_t bytes = 0;
  };
  struct Range {
    int64_t start = 0;
    int64_t end = 0;
  };

  [[nodiscard]] std::vector<Range> finished_ranges() const;

  int64_t next_ = 0;
  std::optional<schemas::Position> highest_;
  std::map<int64_t, Held> held_;
  size_t held_bytes_ = 0;
  std::deque<Range> finished_ahead_;  ///< From the commit that was resumed.
};

}  // namespace sinks::hook
