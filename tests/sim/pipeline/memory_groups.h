#pragma once

#include <deque>

#include "stream/native/assignors.h"
#include "tests/sim/pipeline/world.h"

namespace sim::pipeline {

/// The consumer groups of a MemoryLog. A member whose process is frozen or dead for a session timeout is expelled, and
/// hears of that only a while after it is back.
class MemoryGroups {
 public:
  struct Event {
    enum class Kind { kAssigned, kRevoked, kLost };
    Kind kind = Kind::kAssigned;
    std::vector<stream::TopicPartition> partitions;
    int64_t generation = 0;
  };
  struct Member {
    std::string group;
    std::shared_ptr<Process> process;
    stream::Assignor assignor = stream::Assignor::kRoundRobin;
    stream::native::PartitionCounts topics;
    std::function<void(Event)> tell;
    std::vector<stream::TopicPartition> owned;
    bool is_revoking = false;  ///< The group waits for it to join again.
  };
  using MemberPointer = std::shared_ptr<Member>;

  explicit MemoryGroups(World& world) : world_(world) { expel_silent_members(); }

  /// Also for a member that has acted on a kRevoked or kLost.
  void join(const MemberPointer& member);
  void leave(const MemberPointer& member);

  base::Result<> commit(const MemberPointer& member, int64_t generation, const stream::Commits& commits);
  [[nodiscard]] const stream::Commits& committed(const std::string& group) { return groups_[group].commits; }

 private:
  struct Group {
    std::vector<MemberPointer> members;
    int64_t generation = 0;
    stream::Commits commits;
  };

  static void rebalance(Group& group);
  void expel_silent_members();
  void tell_of_loss(const MemberPointer& member);

  World& world_;
  std::map<std::string, Group> groups_;
};

}  // namespace sim::pipeline
