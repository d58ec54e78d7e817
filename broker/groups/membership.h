#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "broker/groups/consumer/consumer_group.h"
#include "broker/groups/group.h"
#include "broker/groups/stored_membership.h"

namespace broker {

/// The membership of one group under whichever protocol it has, with no I/O or clock. It converts the group between
/// the protocols, and holds back each answer of a consumer group until what that reveals is durable.
///
/// | Protocol | Changes when                                                          |
/// |----------|-----------------------------------------------------------------------|
/// | Classic  | a member of the consumer protocol joins                               |
/// | Consumer | only classic members are left, or one joins while the group is empty  |
///
/// Each reply is called exactly once, at once or from a later input, and must not call back into the group.
class Membership {
 public:
  using HeartbeatReply = std::function<void(const Answer<ConsumerGroupHeartbeatResponse>&)>;

  /// Records to write, all or none, and after those of earlier saves.
  struct Save {
    uint64_t number = 0;
    std::vector<MembershipRecord> records;
  };

  Membership() = default;
  /// `grace` is as for a classic Group.
  Membership(const StoredMembership& stored, ConsumerGroupContext& context, base::Instant now, base::Millis grace);

  /// The request must have passed validate().
  void heartbeat(const ConsumerGroupHeartbeatRequest& request, const JoiningClient& client,
                 ConsumerGroupContext& context, HeartbeatReply reply, base::Instant now);

  // These are as in Group.
  void join(const JoinGroupRequest& request, const JoiningClient& client, Group::JoinReply reply, base::Instant now);
  void sync(const SyncGroupRequest& request, Group::SyncReply reply, base::Instant now);
  ErrorCode heartbeat(const MemberClaim& claim, base::Instant now);
  ErrorCode leave(const std::string& member_id, const std::optional<std::string>& instance_id, base::Instant now);
  ErrorCode check_commit(const MemberClaim& claim, const Partitions& partitions, base::Instant now);
  void drop_unheard(base::Instant now) { classic_.drop_unheard(now); }
  void abandon();
  void tick(base::Instant now);
  [[nodiscard]] std::optional<base::Instant> next_deadline() const;

  /// The driver calls this after each input, and answers with saved().
  std::optional<Save> take_unsaved();
  void saved(uint64_t number, ErrorCode outcome, base::Instant now);
  /// What a failed save held goes into the next one. This asks for one now.
  void retry_save() { wants_save_ |= !unsaved_.empty(); }

  [[nodiscard]] bool is_empty() const;
  [[nodiscard]] std::string_view protocol_type() const;
  /// A consumer group is described as the nearest classic one.
  [[nodiscard]] DescribeGroupsResponse::Group describe() const;
  [[nodiscard]] GroupState classic_state() const;
  [[nodiscard]] bool subscribes(std::string_view topic) const;
  /// Null while the group is classic.
  [[nodiscard]] const ConsumerGroup* consumer_group() const { return consumers_ ? &*consumers_ : nullptr; }

 private:
  using Waiter = std::function<void(ErrorCode)>;

  struct PendingSave {
    std::set<MemberKey> keys;
    std::optional<int32_t> classic_generation;  ///< If the classic group waits for it.
    std::vector<Waiter> waiters;
  };

  Answer<> upgrade(ConsumerGroupContext& context, base::Instant now);
  /// Takes the consumer group's changes, and makes it classic if it is time.
  void finish_input(base::Instant now);
  /// Sends `response` once all changes so far are durable. If that fails, sends `refusal` with the error.
  template <typename Response>
  void reply_when_saved(std::function<void(const Response&)> reply, Response response, Response refusal);
  void when_saved(Waiter waiter);
  [[nodiscard]] MembershipRecord record_of(const MemberKey& key) const;

  Group classic_;  ///< Empty while there is a consumer group.
  std::optional<ConsumerGroup> consumers_;

  std::set<MemberKey> unsaved_;
  /// The group's own record while it is classic, kept until its former members' tombstones are durable.
  std::optional<StoredGroup> classic_record_;
  bool wants_save_ = false;
  bool is_save_failing_ = false;
  std::vector<Waiter> waiters_;  ///< For the next save.
  std::map<uint64_t, PendingSave> saves_;
  uint64_t last_save_ = 0;
};

}  // namespace broker
