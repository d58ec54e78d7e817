#pragma once

#include <optional>
#include <vector>

#include "controller/raft/types.h"

namespace controller::raft {

/// A node's snapshot and the entries after it, in memory, with a record of what the disk still lacks.
class Log {
 public:
  Log(Snapshot snapshot, std::vector<Entry> entries);

  [[nodiscard]] const Snapshot& snapshot() const { return snapshot_; }
  [[nodiscard]] EntryId last() const { return entries_.empty() ? snapshot_.last : entries_.back().id; }
  /// Nothing for an index before the snapshot's last or past the end.
  [[nodiscard]] std::optional<Term> term_at(Index index) const;
  /// The entries from `first`, which follows the snapshot, to `last`. Stops once they exceed `max_bytes`.
  [[nodiscard]] std::vector<Entry> slice(Index first, Index last, size_t max_bytes = SIZE_MAX) const;

  /// The members as of the last entry, committed or not, and the index from which they have been.
  [[nodiscard]] const Members& members() const { return members_at(members_since_); }
  [[nodiscard]] Index members_since() const { return members_since_; }
  [[nodiscard]] const Members& members_at(Index index) const;

  /// Names the members of a log that is still empty. They are not written to disk: the first leader's entry lists them.
  void assume_members(Members members);
  /// Puts `entry` at its index, in place of all from there on.
  void put(Entry entry);
  /// Keeps the entries after the snapshot only if they continue it.
  void adopt(Snapshot snapshot);

  /// What has changed since the last call.
  Write take_write();

 private:
  [[nodiscard]] size_t position_of(Index index) const { return index - snapshot_.last.index - 1; }

  [[nodiscard]] Index last_change_up_to(Index index) const;

  Snapshot snapshot_;
  std::vector<Entry> entries_;
  Index first_unwritten_;
  Index members_since_;
  bool snapshot_unwritten_ = false;
};

}  // namespace controller::raft
