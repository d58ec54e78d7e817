#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "controller/ids.h"

namespace controller::raft {

using Term = base::Id<struct TermTag, int64_t>;
/// The first entry has index 1.
using Index = base::Id<struct IndexTag, int64_t>;

/// Names an entry. Of two logs, the one whose last entry compares higher is more up to date.
struct EntryId {
  Term term;
  Index index;

  auto operator<=>(const EntryId&) const = default;
  void fields(auto& io) { io(term, index); }
};

struct Entry {
  EntryId id;
  std::string command;  ///< Empty in the entry with which a leader opens its term.

  bool operator==(const Entry&) const = default;
  void fields(auto& io) { io(id, command); }
};

/// Stands for every entry up to `last`.
struct Snapshot {
  EntryId last;
  std::vector<NodeId> voters;
  std::string state;

  void fields(auto& io) { io(last, voters, state); }
};

struct Ballot {
  Term term;
  std::optional<NodeId> voted_for;

  bool operator==(const Ballot&) const = default;
  void fields(auto& io) { io(term, voted_for); }
};

/// All that a node must remember across a crash. A new node has only the snapshot's voters.
struct DurableState {
  Ballot ballot;
  Snapshot snapshot;
  std::vector<Entry> entries;  ///< Those that follow the snapshot.
};

/// A pre-vote carries the term that its sender would stand in, and changes nobody's term.
struct RequestVote {
  bool pre_vote = false;
  EntryId last;
};

struct VoteReply {
  bool pre_vote = false;
  bool granted = false;
};

struct AppendEntries {
  EntryId previous;
  std::vector<Entry> entries;
  Index commit;
};

struct InstallSnapshot {
  Snapshot snapshot;
};

struct AppendReply {
  bool accepted = false;
  Index index;  ///< If accepted, the logs match up to here. If not, they cannot match beyond here.
};

struct Message {
  using Body = std::variant<RequestVote, VoteReply, AppendEntries, InstallSnapshot, AppendReply>;

  NodeId from;
  NodeId to;
  Term term;
  Body body;
};

/// One atomic change to the DurableState.
struct Write {
  std::optional<Ballot> ballot;
  std::optional<Snapshot> snapshot;  ///< Replaces the old one and every stored entry.
  std::vector<Entry> entries;        ///< Replace the stored entries from the first of these on.

  [[nodiscard]] bool empty() const { return !ballot && !snapshot && entries.empty(); }
};

/// What a driver must do, in this order.
struct Effects {
  Write write;
  std::vector<Message> messages;
  std::optional<Snapshot> restore;  ///< Replaces the state machine's state.
  std::vector<Entry> committed;     ///< To be applied to it.

  [[nodiscard]] bool empty() const { return write.empty() && messages.empty() && !restore && committed.empty(); }
};

}  // namespace controller::raft
