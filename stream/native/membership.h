#pragma once

#include <deque>

#include "broker/protocol/group_messages.h"
#include "stream/native/assignors.h"
#include "stream/native/cluster.h"

namespace stream::native {

/// One member's side of Kafka's classic group protocol: it joins, sends heartbeats and commits. It lives on the loop's
/// thread, so it stays in the group however busy its owner is.
///
/// | State     | Becomes   | When                                                                              |
/// |-----------|-----------|-----------------------------------------------------------------------------------|
/// | kJoining  | kStable   | It has its assignment                                                             |
/// | kStable   | kJoining  | The group rebalances, and the member may keep its partitions                      |
/// | kStable   | kRevoking | The group rebalances, and the member must give up its partitions first            |
/// | any       | kRevoking | It has lost them: the group has gone on without it, or has been silent too long   |
/// | kRevoking | kJoining  | Its owner calls revoked()                                                         |
/// | any       | kClosed   | Its owner calls leave(), or the coordinator refuses it for good                   |
class Membership : public std::enable_shared_from_this<Membership> {
 public:
  struct Settings {
    std::string group;
    std::vector<std::string> topics;
    Assignor assignor = Assignor::kRoundRobin;
    std::optional<std::string> instance;
    bool topics_may_grow = false;
  };
  struct Event {
    enum class Kind { kAssigned, kRevoked, kLost, kFailed };
    Kind kind = Kind::kAssigned;
    std::vector<TopicPartition> partitions;  ///< Those that it gains, or gives up.
    std::optional<base::Error> error;
  };
  using Done = std::function<void(const Answer<>&)>;

  Membership(Cluster& cluster, Settings settings, std::function<void(Event)> tell_owner)
      : cluster_(cluster), settings_(std::move(settings)), tell_owner_(std::move(tell_owner)) {}

  void start();
  /// The owner has acted on a kRevoked or kLost.
  void revoked();
  /// Commits go out one at a time and in order, each under the generation in which it was asked for.
  void commit(const Commits& commits, base::Instant deadline, Done done);
  /// A static member keeps its place until its session times out, so that it can come back to it.
  void leave(const Done& done);

 private:
  enum class State { kJoining, kStable, kRevoking, kClosed };
  struct PendingCommit {
    broker::OffsetCommitRequest request;
    base::Instant deadline;
    Done done;
  };

  /// A callback that calls `step`, unless the state has changed by then.
  auto in_this_state(auto step) {
    return [weak = weak_from_this(), entered = state_changes_, step = std::move(step)](const auto&... arguments) {
      if (const auto self = weak.lock(); self && self->state_changes_ == entered) step(arguments...);
    };
  }

  void enter(State state);
  void join();
  void send_join();
  void lead(const broker::JoinGroupResponse& joined);
  void sync(std::vector<broker::SyncGroupRequest::Assignment> assignments);
  void take_assignment(const std::vector<TopicPartition>& assigned);
  void join_failed(const ApiError& error);
  /// Handles an error that ends the member's generation or its membership. False for any other.
  bool take_group_error(const ApiError& error);
  void fail(const ApiError& error);
  void rebalance();
  void give_up(std::vector<TopicPartition> partitions, bool lost);

  /// A static member is a node that is alone, so no other waits for its partitions.
  [[nodiscard]] base::Millis session_timeout() const {
    return claim_.instance_id ? GroupOptions::kSessionTimeout : GroupOptions::kNodeSessionTimeout;
  }
  void tick();
  void send_heartbeat();
  /// Looks up the partitions of these topics, for `partition_counts_`.
  void count_partitions(const std::set<std::string>& topics, const std::function<void()>& then);
  void look_for_new_partitions();
  void send_commit();

  Cluster& cluster_;
  const Settings settings_;
  const std::function<void(Event)> tell_owner_;

  State state_ = State::kJoining;
  uint64_t state_changes_ = 0;
  int revocations_ = 0;  ///< How many its owner has yet to act on.
  broker::MemberClaim claim_;
  std::vector<TopicPartition> owned_;  ///< In order.
  base::Instant heard_at_;             ///< When the coordinator last took it for a member.
  bool awaiting_answer_ = false;       ///< Of a heartbeat, or of a join or sync, during which none is needed.
  PartitionCounts partition_counts_;   ///< As they were when it joined.
  base::Instant counted_at_;

  std::deque<PendingCommit> commits_;
  std::unique_ptr<base::Scheduler::Timer> tick_timer_;
  std::unique_ptr<base::Scheduler::Timer> retry_timer_;
  std::unique_ptr<base::Scheduler::Timer> commit_timer_;
};

}  // namespace stream::native
