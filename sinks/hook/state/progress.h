#pragma once

#include <deque>

#include "sinks/hook/state/barrier_clearance.h"
#include "stream/client/client.h"

namespace sinks::hook {

/// A record's offset, source position and time.
struct RecordLocation {
  int64_t offset = 0;
  std::optional<schemas::Position> change;  ///< Nothing for what a copy or an application wrote.
  int64_t ms = 0;                           ///< Its timestamp.
};

/// How far a hook is in one partition, whose records are taken in order and finish in any. It does no I/O.
///
/// A commit's offset is that of the first unfinished record. docs/internals/formats.md describes its metadata.
class Progress {
 public:
  static base::Result<Progress> resume(const stream::Committed& committed);

  /// The offset of the next record to take.
  [[nodiscard]] int64_t next() const { return next_; }
  [[nodiscard]] int64_t first_unfinished() const { return held_.empty() ? next_ : held_.begin()->first; }
  /// A time that no unfinished record is older than, or zero.
  [[nodiscard]] int64_t time_ms() const { return held_.empty() ? ms_ : held_.begin()->second.ms; }

  /// The latest bookmark that it has applied. Nothing if the offset was set by someone else.
  [[nodiscard]] std::optional<int64_t> bookmark() const { return bookmark_; }
  void set_bookmark(int64_t bookmark) { bookmark_ = bookmark; }

  /// What the resumed commit had cleared. Like the next four, it is for before any record is taken.
  [[nodiscard]] BarrierClearance clearance() const {
    return published_.value_or(BarrierClearance{highest_, {}, next_});
  }
  /// Goes on from `offset`, whose records are no older than `ms`, as if nothing had been read before.
  void move_to(int64_t offset, int64_t ms);
  /// Counts the changes up to `position` as handled, though they are not in the log yet.
  void pass_changes_to(schemas::Position position) { highest_ = position; }
  /// Counts every record before `offset` as finished.
  void skip_to(int64_t offset, int64_t ms);
  /// Makes every record from `offset` on unfinished again.
  void rewind(int64_t offset, int64_t ms);

  /// Whether that record needs no work: it finished before the last commit, or repeats an earlier change.
  [[nodiscard]] bool is_handled(const RecordLocation& location) const;
  /// Of a progress that was just resumed: how many records beyond next() are finished, and the offset after the last.
  [[nodiscard]] int64_t count_ahead() const;
  [[nodiscard]] int64_t furthest() const { return finished_ahead_.empty() ? next_ : finished_ahead_.back().end; }

  /// Takes a record that needs no delivery.
  void pass(const RecordLocation& location);
  /// Takes a record that stays unfinished, and `bytes` in memory, until finish().
  void hold(const RecordLocation& location, size_t bytes);
  void finish(int64_t offset);

  [[nodiscard]] size_t held_events() const { return held_.size(); }
  [[nodiscard]] size_t held_bytes() const { return held_bytes_; }

  [[nodiscard]] stream::Committed commit(const BarrierClearance* clearance = nullptr) const;

 private:
  struct Held {
    std::optional<schemas::Position> highest_below;
    size_t bytes = 0;
    int64_t ms = 0;
  };
  struct Range {
    int64_t start = 0;
    int64_t end = 0;
  };

  [[nodiscard]] std::vector<Range> finished_ranges() const;

  int64_t next_ = 0;
  int64_t ms_ = 0;
  std::optional<int64_t> bookmark_;
  std::optional<schemas::Position> highest_;
  std::map<int64_t, Held> held_;
  size_t held_bytes_ = 0;
  std::deque<Range> finished_ahead_;  ///< From the commit that was resumed, as is the next.
  std::optional<BarrierClearance> published_;
};

}  // namespace sinks::hook
