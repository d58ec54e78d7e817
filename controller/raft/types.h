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

/// Every member is sent the log. Only voters campaign and count towards a majority.
enum class MemberType : uint8_t {
  kVoter,
  kLearner,  ///< Becomes a voter once it has caught up.
  kObserver,
};

/// A member is its id together with its disk, so a node that was wiped cannot pass for its old self.
struct Member {
  NodeId id;
  Uuid disk;
  std::string address;
  MemberType type = MemberType::kVoter;

  [[nodiscard]] bool votes() const { return type == MemberType::kVoter; }
  bool operator==(const Member&) const = default;
  void fields(auto& io) { io(id, disk, address, type); }
};

using Members = std::vector<Member>;

inline const Member* find_member(const Members& members, NodeId id) {
  const auto found = std::ranges::find(members, id, &Member::id);
  return found == members.end() ? nullptr : &*found;
}

inline size_t count_voters(const Members& members) { return std::ranges::count_if(members, &Member::votes); }

struct Entry {
  EntryId id;
  std::string command;  ///< Empty in the entry with which a leader opens its term.
  Members members;      ///< If not empty, the new membership. It takes effect as soon as the entry is in a log.

  bool operator==(const Entry&) const = default;
  void fields(auto& io) { io(id, command, members); }
};

/// Stands for every entry up to `last`.
struct Snapshot {
  EntryId last;
  Members members;
  std::string state;

  void fields(auto& io) { io(last, members, state); }
};

struct HardState {
  Term term;
  std::optional<NodeId> voted_for;

  bool operator==(const HardState&) const = default;
  void fields(auto& io) { io(term, voted_for); }
};

/// All that a node must remember across a crash. A founder has only the snapshot's members, and a joiner nothing.
struct DurableState {
  HardState hard_state;
  Snapshot snapshot;
  std::vector<Entry> entries;  ///< Those that follow the snapshot.
};

/// A pre-vote carries the term that its sender would stand in, and changes nobody's term.
struct RequestVote {
  bool pre_vote = false;
  EntryId last;
  bool invited = false;  ///< The leader has asked for this election, so voters grant it although the leader is alive.
  void fields(auto& io) { io(pre_vote, last, invited); }
};

struct VoteReply {
  bool pre_vote = false;
  bool granted = false;
  void fields(auto& io) { io(pre_vote, granted); }
};

struct AppendEntries {
  EntryId previous;
  std::vector<Entry> entries;
  Index commit;
  void fields(auto& io) { io(previous, entries, commit); }
};

struct InstallSnapshot {
  Snapshot snapshot;
  void fields(auto& io) { io(snapshot); }
};

struct AppendReply {
  bool accepted = false;
  Index index;  ///< If accepted, the logs match up to here. If not, they cannot match beyond here.
  void fields(auto& io) { io(accepted, index); }
};

/// A leader's heartbeat and its answer. They promise nothing about a disk, so they need not wait for one.
struct Ping {
  Index commit;  ///< No higher than the receiver is known to match.
  void fields(auto& io) { io(commit); }
};

struct Pong {
  void fields(auto& /*io*/) {}
};

/// Asks a voter that has the whole log to stand for election at once.
struct TimeoutNow {
  void fields(auto& /*io*/) {}
};

struct Message {
  using Body =
      std::variant<RequestVote, VoteReply, AppendEntries, InstallSnapshot, AppendReply, Ping, Pong, TimeoutNow>;

  NodeId from;
  NodeId to;
  Term term;
  Body body;
  Uuid from_disk;
  Uuid to_disk;

  void fields(auto& io) { io(from, to, term, body, from_disk, to_disk); }
};

/// One atomic change to the DurableState.
struct Write {
  std::optional<HardState> hard_state;
  std::optional<Snapshot> snapshot;  ///< Replaces the old one and every stored entry.
  std::vector<Entry> entries;        ///< Replace the stored entries from the first of these on.

  [[nodiscard]] bool empty() const { return !hard_state && !snapshot && entries.empty(); }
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
