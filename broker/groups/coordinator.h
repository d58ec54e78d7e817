#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "base/tasks/scheduler.h"
#include "broker/groups/membership.h"
#include "broker/groups/pending_offsets.h"

namespace broker {

struct GroupOptions {
  base::Millis restored_member_grace{500};
  base::Millis offsets_retention = std::chrono::days(7);
  uint64_t seed = 0;
  ConsumerGroupTiming consumer_timing;
};

/// Drives the groups that this broker coordinates: runs their timers, stores them in the offsets topic, and keeps their
/// committed offsets.
class GroupCoordinator {
 public:
  using Offsets = std::map<TopicPartition, CommittedOffset>;
  using Done = std::function<void(ErrorCode)>;

  static constexpr int32_t kMinSessionTimeoutMs = 100;

  GroupCoordinator(const GroupOptions& options, base::Scheduler& scheduler, Replicas& replicas,
                   const controller::Metadata& metadata)
      : options_(options),
        scheduler_(scheduler),
        replicas_(replicas),
        metadata_(metadata),
        random_(options.seed),
        consumer_context_{TopicCatalog(metadata), options.consumer_timing} {}

  /// Loads the groups of the offsets partitions that this broker now leads, and unloads the others. Call after each
  /// change to the metadata. Blocks while it reads.
  base::Result<> refresh();
  /// kNone if this broker coordinates the group and has loaded all its committed offsets.
  ErrorCode check(const std::string& group);
  [[nodiscard]] bool is_loading() const;

  /// Call when topics, their partitions, users or ACLs have changed. Consumer groups follow at their next heartbeat.
  void note_topics_changed() { consumer_context_.topics.invalidate(); }

  // The consumer protocol.
  [[nodiscard]] std::string new_member_id() { return Uuid::random(random_).text(); }
  void heartbeat(const ConsumerGroupHeartbeatRequest& request, const JoiningClient& client,
                 Membership::HeartbeatReply reply);
  [[nodiscard]] Answer<ConsumerGroupDescribeResponse::Group> describe_consumers(const std::string& group);
  /// Like check(), for a client that names itself as a member before it reads offsets.
  ErrorCode check_fetch(const std::string& group, const MemberClaim& claim);

  // The classic protocol.
  /// Fills in the client's `fresh_member_id`.
  void join(const JoinGroupRequest& request, JoiningClient client, Group::JoinReply reply);
  void sync(const SyncGroupRequest& request, Group::SyncReply reply);
  ErrorCode heartbeat(const HeartbeatRequest& request);
  ErrorCode leave(const std::string& group, const LeaveGroupRequest::Member& member);

  /// The offsets show in offsets_of() once they are durable, just before `done` is called. A claim on a group that
  /// does not exist gets kGroupIdNotFound.
  void commit(const std::string& group, const MemberClaim& claim, const Offsets& offsets, const Done& done);
  /// Like commit(), but the offsets show only once the producer's transaction has committed. The transaction's
  /// coordinator must have admitted the write.
  void commit_in_transaction(const std::string& group, const MemberClaim& claim, ProducerEpoch producer,
                             const Offsets& offsets, const Done& done);
  /// Appends a marker to a partition of the offsets topic, if its groups are loaded.
  Answer<> append_marker(Partition& partition, const Marker& marker);
  /// Both are current only right after check().
  [[nodiscard]] Offsets offsets_of(const std::string& group) const;
  /// The partitions for which a transaction that has not ended holds an offset.
  [[nodiscard]] std::set<TopicPartition> unstable_partitions_of(const std::string& group) const;
  [[nodiscard]] bool subscribes(const std::string& group, std::string_view topic) const;
  /// The group must be empty or consist of consumers.
  void remove_offsets(const std::string& group, const std::vector<TopicPartition>& partitions, const Done& done);

  [[nodiscard]] DescribeGroupsResponse::Group describe(const std::string& group);
  /// With `as_classic`, a consumer group has the state of the nearest classic one.
  [[nodiscard]] std::vector<ListGroupsResponse::Group> list(bool as_classic) const;
  /// Removes an empty group and its offsets.
  void remove(const std::string& group, const Done& done);

  /// Removes groups that have long been empty and idle, and the offsets of deleted topics.
  void maintain();

 private:
  struct Entry {
    Membership group;
    Offsets offsets;
    int64_t active_at_ms = 0;
    std::unique_ptr<base::Scheduler::Timer> timer;
    base::Instant timer_deadline;
  };

  base::Result<> refresh(int32_t index);
  /// Limits how often a lasting fault is logged.
  bool may_complain();
  void unload(int32_t index);
  /// Null unless this broker leads the partition in the epoch in which it was loaded.
  [[nodiscard]] Partition* loaded(int32_t index) const;
  /// Runs `input` on the group, if there is one, and carries out its effects.
  bool drive(const std::string& id, const std::function<void(Membership&, base::Instant)>& input);
  ErrorCode check_commit(const std::string& group, const MemberClaim& claim, const Offsets& offsets);
  void write(std::vector<GroupRecord> records, const Done& done, std::optional<ProducerEpoch> producer = {});
  /// Takes in a record that has an offset, or its tombstone.
  void replay_offset(const GroupRecord& record, const RecordOrigin& origin);
  void settle_transactions(int32_t index, Offset high_watermark);
  void apply_offset(const GroupRecord& record, int64_t written_at_ms);
  [[nodiscard]] bool is_current(const TopicPartition& partition, const CommittedOffset& offset) const;

  GroupOptions options_;
  base::Scheduler& scheduler_;
  Replicas& replicas_;
  const controller::Metadata& metadata_;
  std::mt19937_64 random_;
  ConsumerGroupContext consumer_context_;
  std::map<std::string, Entry> groups_;
  std::array<std::optional<LeaderEpoch>, kOffsetsPartitions> loaded_in_;
  std::array<PendingOffsets, kOffsetsPartitions> pending_offsets_;
  base::Instant next_warning_;
};

}  // namespace broker
