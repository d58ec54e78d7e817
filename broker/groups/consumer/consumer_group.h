#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/clock.h"
#include "broker/groups/consumer/stored_consumer_group.h"
#include "broker/groups/consumer/timing.h"
#include "broker/groups/group.h"
#include "broker/protocol/classic_consumer.h"
#include "broker/protocol/consumer_group_messages.h"

namespace broker {

/// What the consumer groups of a broker share. It outlives them.
struct ConsumerGroupContext {
  TopicCatalog topics;
  ConsumerGroupTiming timing;
};

/// Refuses a heartbeat that no group would take.
Answer<> validate(const ConsumerGroupHeartbeatRequest& request);

/// The membership of one group under the consumer protocol (KIP-848), with no I/O or clock.
///
/// The group's epoch rises when a member comes, goes or changes its subscription, or when its topics change. Each epoch
/// has a target for each member, towards which that member moves on its own, as its heartbeats arrive:
///
/// | A member that                         | Is told                       | And then has                 |
/// |---------------------------------------|-------------------------------|------------------------------|
/// | holds partitions outside its target   | to give them up               | its old epoch, until it has  |
/// | lacks partitions that others hold     | of each, once it is free      | the group's epoch            |
/// | holds exactly its target              | nothing                       | the group's epoch            |
///
/// Members of the classic protocol move in the same way, each time that they join.
///
/// An answer without an error may be sent only once all changes so far are durable.
class ConsumerGroup {
 public:
  /// Bounds a member's record: the names of its topics, or the metadata of its classic protocols.
  static constexpr size_t kMaxSubscriptionBytes = 4 << 20;

  explicit ConsumerGroup(ConsumerGroupContext& context) : context_(&context) {}
  /// Restores a saved group. Each member has a whole session in which to be heard.
  ConsumerGroup(ConsumerGroupContext& context, const StoredConsumerGroup& stored,
                const std::map<std::string, StoredConsumer>& members, base::Instant now);

  /// Takes over a classic group, whose members keep their partitions.
  static Answer<ConsumerGroup> from_classic(ConsumerGroupContext& context, const StoredGroup& classic,
                                            base::Instant now);
  /// The reverse, without a leader. Nothing unless all members are classic and share an epoch, which then becomes the
  /// generation. So none of them is fenced.
  [[nodiscard]] std::optional<StoredGroup> to_classic() const;

  /// The request must have passed validate().
  Answer<ConsumerGroupHeartbeatResponse> heartbeat(const ConsumerGroupHeartbeatRequest& request,
                                                   const JoiningClient& client, base::Instant now);

  // The classic protocol. Any member can be removed by leave().
  JoinGroupResponse join(const JoinGroupRequest& request, const JoiningClient& client, base::Instant now);
  SyncGroupResponse sync(const SyncGroupRequest& request, base::Instant now);
  ErrorCode heartbeat(const MemberClaim& claim, base::Instant now);
  ErrorCode leave(const std::string& member_id, const std::optional<std::string>& instance_id);

  /// Whether the member may commit offsets of `partitions`. Anyone may while the group is empty. An older epoch will do
  /// for partitions that the member has held ever since (KIP-1251).
  [[nodiscard]] ErrorCode check_commit(const MemberClaim& claim, const Partitions& partitions) const;
  /// Whether a client that names itself may read the offsets.
  [[nodiscard]] ErrorCode check_fetch(const MemberClaim& claim) const;

  /// Call at next_deadline(), which may be early.
  void tick(base::Instant now);
  [[nodiscard]] std::optional<base::Instant> next_deadline() const { return next_deadline_; }

  /// The records that have changed since the last call. stored() changes only together with one of them.
  std::set<MemberKey> take_changes() { return std::exchange(changes_, {}); }
  [[nodiscard]] StoredConsumerGroup stored() const { return {epoch_}; }
  /// Null if there is no such member.
  [[nodiscard]] const StoredConsumer* find_stored(const std::string& member_id) const;
  /// The keys of all members' records.
  [[nodiscard]] std::set<MemberKey> keys() const;
  /// Call when answers were withheld, so that each member is told its assignment again.
  void resend_assignments();

  [[nodiscard]] bool is_empty() const { return members_.empty(); }
  [[nodiscard]] bool is_stable() const;
  /// Empty, Reconciling or Stable.
  [[nodiscard]] std::string_view state() const;
  /// The nearest state of a classic group, for clients that know no others.
  [[nodiscard]] GroupState classic_state() const;
  [[nodiscard]] ConsumerGroupDescribeResponse::Group describe() const;
  [[nodiscard]] DescribeGroupsResponse::Group describe_as_classic() const;
  [[nodiscard]] bool subscribes(std::string_view topic) const;

 private:
  using Held = MemberOwnership::Held;
  /// What a member says that it reads. Nothing if it has not said.
  using Owned = std::optional<std::set<PartitionKey>>;

  struct Member : StoredConsumer {
    std::string id;
    std::shared_ptr<const TopicSizes> topics;
    base::Instant session_deadline;
    /// By when it must have given up partitions, or a classic member have taken its next step.
    std::optional<base::Instant> rebalance_deadline;
    bool knows_assignment = false;
  };

  /// Why the targets must be worked out again. With kIfMoved, the epoch rises only if some target changes.
  enum class Reassign { kNo, kIfMoved, kInNewEpoch };

  // consumer_group.cpp
  Member& restore(const std::string& id, StoredConsumer stored, base::Instant now);
  Answer<Member*> add(const std::string& id);
  /// Gives the place of a static member to its successor.
  Member& rename(Member& member, const std::string& id);
  void remove(const Member& member);
  [[nodiscard]] Answer<const Member*> find(const std::string& id, const std::optional<std::string>& instance_id) const;
  Answer<Member*> find(const std::string& id, const std::optional<std::string>& instance_id);
  Member* find_instance(const std::optional<std::string>& instance_id);
  void set_profile(Member& member, MemberProfile profile);
  void hear(Member& member, base::Instant now);
  void start_rebalance_timeout(Member& member, base::Instant now);
  void watch(base::Instant deadline);
  void note_change(const Member& member, MemberKey::Part part);

  // reconciliation.cpp
  void update_targets();
  [[nodiscard]] const Assignor& choose_assignor() const;
  void reconcile(Member& member, const Owned& owned, base::Instant now);
  void revoke_outside_target(Member& member);
  void release_revoked(Member& member);
  [[nodiscard]] bool is_reconciled(const Member& member) const;
  /// Whether reconcile() has something to tell the member.
  [[nodiscard]] bool can_advance(const Member& member) const;

  // heartbeats.cpp
  Answer<Member*> admit(const ConsumerGroupHeartbeatRequest& request);
  Answer<Member*> find_current(const ConsumerGroupHeartbeatRequest& request, const Owned& owned);
  Answer<ConsumerGroupHeartbeatResponse> depart(const ConsumerGroupHeartbeatRequest& request, base::Instant now);
  void update_profile(Member& member, const ConsumerGroupHeartbeatRequest& request, const JoiningClient& client);

  // classic_members.cpp
  [[nodiscard]] std::optional<std::string> shared_protocol(const std::vector<GroupProtocol>& offered,
                                                           const std::string& member_id,
                                                           const std::optional<std::string>& instance_id) const;
  Answer<Member*> admit(const JoinGroupRequest& request, const JoiningClient& client, bool owns_partitions);
  Answer<Member*> find_classic(const MemberClaim& claim, base::Instant now);
  [[nodiscard]] Blob classic_assignment_of(const Member& member) const;

  ConsumerGroupContext* context_;
  int32_t epoch_ = 1;
  std::map<std::string, Member> members_;
  /// How many members have each partition as assigned or revoking. It is one, unless a classic group said otherwise.
  std::map<PartitionKey, int32_t> holders_;
  Reassign reassign_ = Reassign::kNo;
  uint64_t catalog_version_ = 0;
  std::optional<base::Instant> next_deadline_;
  std::set<MemberKey> changes_;
};

}  // namespace broker
