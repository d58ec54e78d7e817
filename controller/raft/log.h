#pragma once

#include <optional>
#include <vector>

#include "controller/raft/types.h"

namespace controller::raft {

/// A node's snapshot and the entries after it, in memory, with a note of what the disk still lacks.
class Log {
 public:
  Log(Snapshot snapshot, std::vector<Entry> entries);

  [[nodiscard]] const Snapshot& snapshot() const { return snapshot_; }
  [[nodiscard]] EntryId last() const { return entries_.empty() ? snapshot_.last : entries_.back().id; }
  /// Nothing for an index before the snapshot's last or past the end.
  [[nodiscard]] std::optional<Term> term_at(Index index) const;
  /// The entries from `first`, which follows the snapshot, to `last`. Stops once they exceed `max_bytes`.
  [[nodiscard]] std::vector<Entry> slice(Index first, Index last, size_t max_bytes = SIZE_MAX) const;

  /// Puts `entry` at its index, in place of all from there on.
  void put(Entry entry);
  /// Keeps the entries after the snapshot only if they continue it.
  void adopt(Snapshot snapshot);

  /// What has changed since the last call.
  Write take_write();

 private:
  [[nodiscard]] size_t position_of(Index index) const { return index - snapshot_.last.index - 1; }

  Snapshot snapshot_;
  std::vector<Entry> entries_;
  Index first_unwritten_;
  bool snapshot_unwritten_ = false;
};

}  // namespace controller::raft
