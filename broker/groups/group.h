#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "broker/groups/stored_group.h"
#include "broker/protocol/group_messages.h"
#include "controller/metadata/access.h"

namespace broker {

/// | State               | Becomes             | When                                                   |
/// |---------------------|---------------------|--------------------------------------------------------|
/// | any other           | PreparingRebalance  | a member comes, goes, or changes what it asks for      |
/// | PreparingRebalance  | CompletingRebalance | every member has joined again, or the time is up       |
/// | PreparingRebalance  | Empty               | no member is left                                      |
/// | CompletingRebalance | Stable              | the leader's assignment has been saved                 |
enum class GroupState { kEmpty, kPreparingRebalance, kCompletingRebalance, kStable };

/// The state's name in Kafka's protocol.
std::string_view name_of(GroupState state);

/// What the broker knows of a joining client, besides its request.
struct JoiningClient {
  std::string client_id;
  std::string client_host;
  std::string fresh_member_id;  ///< The member id to give it, if it has none.
  /// The client can be given its id and asked to join again (KIP-394), so a lost reply leaves no orphaned member.
  bool learns_id_first = false;
  std::optional<controller::Caller> caller;  ///< Nothing while authentication is off.
};

/// The membership of one group under Kafka's classic protocol, with no I/O or clock. Each reply is called exactly
/// once, at once or from a later input, and must not call back into the group.
class Group {
 public:
  using JoinReply = std::function<void(const JoinGroupResponse&)>;
  using SyncReply = std::function<void(const SyncGroupResponse&)>;

  static constexpr size_t kMaxMembers = 10'000;
  static constexpr size_t kMaxProtocols = 64;
  static constexpr base::Millis kMaxSessionTimeout = std::chrono::minutes(30);

  Group() = default;
  /// Restores a saved group. Its members may have died with the broker, so the group stops waiting for those that it
  /// has not heard from within `grace`. One without a leader was a consumer group, and rebalances to get one.
  Group(const StoredGroup& stored, base::Instant now, base::Millis grace);

  void join(const JoinGroupRequest& request, const JoiningClient& client, JoinReply reply, base::Instant now);
  void sync(const SyncGroupRequest& request, SyncReply reply, base::Instant now);
  ErrorCode heartbeat(const MemberClaim& claim, base::Instant now);
  ErrorCode leave(const std::string& member_id, const std::optional<std::string>& instance_id, base::Instant now);
  /// Whether the member that `claim` names may commit offsets. Anyone may while the group is empty.
  ErrorCode check_commit(const MemberClaim& claim, base::Instant now);
  /// Removes the restored members that were not heard from within the grace period.
  void drop_unheard(base::Instant now);

  /// Answers every waiting request with `error`.
  void abandon(ErrorCode error = ErrorCode::kNotCoordinator);

  /// Call at next_deadline().
  void tick(base::Instant now);
  [[nodiscard]] std::optional<base::Instant> next_deadline() const;

  /// The state to save, if it has changed in a way that must outlast a restart. The driver answers with saved().
  std::optional<StoredGroup> take_unsaved();
  void saved(int32_t generation, ErrorCode outcome, base::Instant now);

  [[nodiscard]] StoredGroup stored() const;
  [[nodiscard]] GroupState state() const { return state_; }
  [[nodiscard]] const std::string& protocol_type() const { return protocol_type_; }
  [[nodiscard]] DescribeGroupsResponse::Group describe() const;
  /// Whether any member of a group of consumers asks for the topic.
  [[nodiscard]] bool subscribes(std::string_view topic) const;

 private:
  struct Member : StoredMember {
    base::Instant session_deadline;
    bool unheard = false;  ///< Restored from the log, and not heard from since.
    JoinReply awaiting_join;
    SyncReply awaiting_sync;

    [[nodiscard]] const GroupProtocol* find_protocol(std::string_view name) const;
    [[nodiscard]] bool waits() const { return awaiting_join || awaiting_sync; }
    void hear(base::Instant now);
    /// Answers its pending JoinGroup or SyncGroup with `error`.
    void fail_pending(ErrorCode error);
  };

  std::expected<Member*, ErrorCode> find_member(const std::string& id, const std::optional<std::string>& instance_id);
  std::expected<Member*, ErrorCode> find_current(const MemberClaim& claim, base::Instant now);
  Member* find_instance(const std::optional<std::string>& instance_id);
  void remove_if(const std::function<bool(const Member&)>& doomed, base::Instant now);
  [[nodiscard]] SyncGroupResponse assignment_of(const Member& member) const;

  // joining.cpp
  [[nodiscard]] bool accepts_protocols(const JoinGroupRequest& request) const;
  void join_as_new(const std::string& id, const JoinGroupRequest& request, const JoiningClient& client, JoinReply reply,
                   base::Instant now);
  void take_over(Member& old, const JoinGroupRequest& request, const JoiningClient& client, JoinReply reply,
                 base::Instant now);
  void rejoin(Member& member, const JoinGroupRequest& request, JoinReply reply, base::Instant now);
  void await_rebalance(Member& member, const JoinGroupRequest& request, JoinReply reply, base::Instant now);
  void rebalance(base::Instant now);
  void begin_generation(base::Instant now);
  [[nodiscard]] std::string choose_protocol() const;
  [[nodiscard]] base::Instant rebalance_deadline_from(base::Instant now) const;
  [[nodiscard]] JoinGroupResponse generation_for(const std::string& member_id) const;

  GroupState state_ = GroupState::kEmpty;
  int32_t generation_ = 0;
  std::string protocol_type_;
  std::string protocol_;
  std::string leader_;
  std::map<std::string, Member> members_;
  std::map<std::string, base::Instant> promised_ids_;  ///< Member ids that were handed out, and when each expires.
  base::Instant phase_deadline_;                       ///< For the current phase of a rebalance.
  base::Instant grace_deadline_;
  bool assigned_ = false;  ///< The leader has sent this generation's assignment.
  bool unsaved_ = false;
};

}  // namespace broker
