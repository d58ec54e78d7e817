#include "broker/groups/coordinator.h"

#include <set>

#include "base/logging/log.h"
#include "base/text/text.h"

namespace broker {
namespace {

using enum ErrorCode;

constexpr base::Millis kBareGroupRetention = std::chrono::minutes(10);
constexpr size_t kMaxMemberIdPrefixBytes = 200;
constexpr base::Seconds kComplaintInterval{10};

}  // namespace

base::Result<> GroupCoordinator::refresh() {
  base::Result<> outcome;
  for (int32_t index = 0; index < kOffsetsPartitions; ++index) {
    if (base::Result<> refreshed = refresh(index); !refreshed) outcome = std::move(refreshed);
  }
  return outcome;
}

base::Result<> GroupCoordinator::refresh(int32_t index) {
  if (const Partition* partition = loaded(index)) {
    settle_transactions(index, partition->high_watermark());
    return {};
  }
  if (loaded_in_[index]) unload(index);
  Partition* partition = replicas_.find(kOffsetsTopic, index);
  // Until the high watermark is current, records beyond it may be ones that the previous leader acknowledged.
  if (partition == nullptr || !partition->has_current_watermark()) return {};
  std::map<std::string, StoredMembership> memberships;
  const auto replay = [&](GroupRecord record, const RecordOrigin& origin) {
    if (record.partition) return replay_offset(record, origin);
    Entry& entry = groups_[record.group];
    entry.active_at_ms = origin.written_at_ms;
    StoredMembership& stored = memberships[record.group];
    stored.apply(std::move(record.membership));
    if (std::holds_alternative<std::monostate>(stored.group) && entry.offsets.empty()) groups_.erase(record.group);
  };
  base::Result<> read = read_group_records(*partition, replay, [&](const Marker& marker, Offset at) {
    pending_offsets_[index].end(marker, at);
    settle_transactions(index, at + 1);
  });
  if (!read) {
    unload(index);
    partition->suspect(read.error());
    if (may_complain()) base::log_error("Cannot load groups: {}", read.error().text());
    return read;
  }
  loaded_in_[index] = partition->leader_epoch();
  for (const auto& entry : memberships) {
    drive(entry.first, [&](Membership& group, base::Instant now) {
      group = Membership(entry.second, consumer_context_, now, options_.restored_member_grace);
    });
  }
  return {};
}

bool GroupCoordinator::may_complain() {
  if (scheduler_.now() < next_warning_) return false;
  next_warning_ = scheduler_.now() + kComplaintInterval;
  return true;
}

void GroupCoordinator::unload(int32_t index) {
  loaded_in_[index].reset();
  pending_offsets_[index] = {};
  for (auto entry = groups_.begin(); entry != groups_.end();) {
    const auto current = entry++;
    if (offsets_partition_of(current->first) == index) groups_.extract(current).mapped().group.abandon();
  }
}

Partition* GroupCoordinator::loaded(int32_t index) const {
  Partition* partition = loaded_in_[index] ? replicas_.find(kOffsetsTopic, index) : nullptr;
  return partition != nullptr && partition->leads() && partition->leader_epoch() == loaded_in_[index] ? partition
                                                                                                      : nullptr;
}

ErrorCode GroupCoordinator::check(const std::string& group) {
  const int32_t index = offsets_partition_of(group);
  if (!refresh(index)) return kCoordinatorNotAvailable;
  if (loaded_in_[index]) return kNone;
  return replicas_.leader_of(kOffsetsTopic, index) ? kCoordinatorLoadInProgress : kNotCoordinator;
}

bool GroupCoordinator::is_loading() const {
  for (int32_t index = 0; index < kOffsetsPartitions; ++index) {
    if (loaded(index) == nullptr && replicas_.leader_of(kOffsetsTopic, index)) return true;
  }
  return false;
}

void GroupCoordinator::join(const JoinGroupRequest& request, JoiningClient client, Group::JoinReply reply) {
  const auto refuse = [&](ErrorCode error) { reply({.error = error, .member_id = request.member_id}); };
  if (request.group_id.empty()) return refuse(kInvalidGroupId);
  if (const ErrorCode error = check(request.group_id); error != kNone) return refuse(error);
  if (request.session_timeout_ms < kMinSessionTimeoutMs ||
      request.session_timeout_ms > Group::kMaxSessionTimeout.count()) {
    return refuse(kInvalidSessionTimeout);
  }
  if (request.member_id.empty()) {
    groups_[request.group_id].active_at_ms = scheduler_.unix_ms();
    client.fresh_member_id =
        fmt::format("{}-{}", base::abbreviate(request.instance_id.value_or(client.client_id), kMaxMemberIdPrefixBytes),
                    new_member_id());
  }
  const auto join = [&](Membership& group, base::Instant now) { group.join(request, client, std::move(reply), now); };
  if (!drive(request.group_id, join)) refuse(kUnknownMemberId);
}

void GroupCoordinator::sync(const SyncGroupRequest& request, Group::SyncReply reply) {
  if (request.group_id.empty()) return reply({.error = kInvalidGroupId});
  if (const ErrorCode error = check(request.group_id); error != kNone) return reply({.error = error});
  const auto sync = [&](Membership& group, base::Instant now) { group.sync(request, std::move(reply), now); };
  if (!drive(request.group_id, sync)) reply({.error = kUnknownMemberId});
}

ErrorCode GroupCoordinator::heartbeat(const HeartbeatRequest& request) {
  if (request.group_id.empty()) return kInvalidGroupId;
  if (const ErrorCode error = check(request.group_id); error != kNone) return error;
  const auto found = groups_.find(request.group_id);
  if (found == groups_.end()) return kUnknownMemberId;
  const ErrorCode outcome = found->second.group.heartbeat(request.claim, scheduler_.now());
  // In a classic group a heartbeat only postpones a deadline, so it has no effects to carry out.
  if (found->second.group.consumer_group() != nullptr) drive(request.group_id, [](Membership&, base::Instant) {});
  return outcome;
}

ErrorCode GroupCoordinator::leave(const std::string& group_id, const LeaveGroupRequest::Member& member) {
  ErrorCode outcome = kUnknownMemberId;
  drive(group_id,
        [&](Membership& group, base::Instant now) { outcome = group.leave(member.id, member.instance_id, now); });
  return outcome;
}

ErrorCode GroupCoordinator::check_commit(const std::string& group_id, const MemberClaim& claim,
                                         const Offsets& offsets) {
  Partitions partitions;
  for (const auto& [partition, offset] : offsets) partitions.push_back({offset.topic_id, partition.partition});
  ErrorCode allowed = claim.generation < 0 ? kNone : kGroupIdNotFound;
  drive(group_id, [&](Membership& group, base::Instant now) { allowed = group.check_commit(claim, partitions, now); });
  return allowed;
}

void GroupCoordinator::commit(const std::string& group_id, const MemberClaim& claim, const Offsets& offsets,
                              const Done& done) {
  if (const ErrorCode error = check(group_id); error != kNone) return done(error);
  const ErrorCode allowed = check_commit(group_id, claim, offsets);
  if (allowed != kNone || offsets.empty()) return done(allowed);
  std::vector<GroupRecord> records;
  for (const auto& [partition, offset] : offsets) records.push_back({group_id, partition, {}, offset});
  write(std::move(records), done);
}

void GroupCoordinator::commit_in_transaction(const std::string& group_id, const MemberClaim& claim,
                                             ProducerEpoch producer, const Offsets& offsets, const Done& done) {
  if (const ErrorCode error = check(group_id); error != kNone) return done(error);
  // A producer that does not say whose offsets they are is fenced by its transactional id alone.
  if (claim.generation >= 0 || !claim.member_id.empty()) {
    const ErrorCode allowed = as_classic_error(check_commit(group_id, claim, offsets));
    // The member is of this generation, and whoever gets its partitions waits for the pending offsets.
    if (allowed != kNone && allowed != kRebalanceInProgress) return done(allowed);
  }
  std::vector<GroupRecord> records;
  for (const auto& [partition, offset] : offsets) records.push_back({group_id, partition, {}, offset});
  records.empty() ? done(kNone) : write(std::move(records), done, producer);
}

Answer<> GroupCoordinator::append_marker(Partition& partition, const Marker& marker) {
  const int32_t index = partition.key().index;
  if (!refresh(index) || !loaded_in_[index]) return reject(kCoordinatorLoadInProgress, "The groups are not loaded.");
  const Offset at = partition.log().end_offset();
  Answer<> appended = partition.append_marker(marker);
  if (partition.log().end_offset() > at) pending_offsets_[index].end(marker, at);
  return appended;
}

std::set<TopicPartition> GroupCoordinator::unstable_partitions_of(const std::string& group) const {
  return pending_offsets_[offsets_partition_of(group)].partitions_of(group);
}

GroupCoordinator::Offsets GroupCoordinator::offsets_of(const std::string& group) const {
  const auto found = groups_.find(group);
  if (found == groups_.end()) return {};
  Offsets offsets = found->second.offsets;
  std::erase_if(offsets, [this](const auto& entry) { return !is_current(entry.first, entry.second); });
  return offsets;
}

bool GroupCoordinator::subscribes(const std::string& group, std::string_view topic) const {
  const auto found = groups_.find(group);
  return found != groups_.end() && found->second.group.subscribes(topic);
}

void GroupCoordinator::remove_offsets(const std::string& group_id, const std::vector<TopicPartition>& partitions,
                                      const Done& done) {
  if (group_id.empty()) return done(kInvalidGroupId);
  if (const ErrorCode error = check(group_id); error != kNone) return done(error);
  const auto found = groups_.find(group_id);
  if (found == groups_.end()) return done(kGroupIdNotFound);
  const Membership& group = found->second.group;
  if (!group.is_empty() && group.protocol_type() != kConsumerProtocolType) return done(kNonEmptyGroup);
  if (partitions.empty()) return done(kNone);
  std::vector<GroupRecord> tombstones;
  tombstones.reserve(partitions.size());
  for (const TopicPartition& partition : partitions) tombstones.push_back({group_id, partition});
  write(std::move(tombstones), done);
}

DescribeGroupsResponse::Group GroupCoordinator::describe(const std::string& group) {
  if (const ErrorCode error = check(group); error != kNone) return {.error = error, .id = group};
  const auto found = groups_.find(group);
  auto description =
      found == groups_.end() ? DescribeGroupsResponse::Group{.state = "Dead"} : found->second.group.describe();
  description.id = group;
  return description;
}

std::vector<ListGroupsResponse::Group> GroupCoordinator::list(bool as_classic) const {
  std::vector<ListGroupsResponse::Group> listed;
  listed.reserve(groups_.size());
  for (const auto& [id, entry] : groups_) {
    const ConsumerGroup* consumers = entry.group.consumer_group();
    const std::string_view state =
        consumers == nullptr || as_classic ? name_of(entry.group.classic_state()) : consumers->state();
    listed.push_back({id, std::string(entry.group.protocol_type()), std::string(state),
                      consumers == nullptr ? "classic" : "consumer"});
  }
  return listed;
}

void GroupCoordinator::remove(const std::string& group_id, const Done& done) {
  if (const ErrorCode error = check(group_id); error != kNone) return done(error);
  const auto tidy = [](Membership& group, base::Instant now) {
    group.drop_unheard(now);
    group.retry_save();  // Or the records of members that have left could outlive the group.
  };
  if (!drive(group_id, tidy)) return done(kGroupIdNotFound);
  const Entry& entry = groups_.at(group_id);
  if (!entry.group.is_empty()) return done(kNonEmptyGroup);
  std::vector<GroupRecord> tombstones;
  for (const auto& [partition, offset] : entry.offsets) tombstones.push_back({group_id, partition});
  tombstones.push_back({group_id});
  write(std::move(tombstones), [this, group_id, done](ErrorCode outcome) {
    // A member or a commit that came meanwhile follows the tombstones in the log, and so outlives them.
    const auto found = groups_.find(group_id);
    if (outcome == kNone && found != groups_.end() && found->second.offsets.empty() && found->second.group.is_empty()) {
      groups_.extract(found).mapped().group.abandon();
    }
    done(outcome);
  });
}

void GroupCoordinator::maintain() {
  const auto ignore = [](ErrorCode) {};  // The next round tries again.
  std::ignore = refresh();               // It has logged why.
  consumer_context_.topics.trim();
  std::vector<std::string> expired;
  for (const auto& [id, entry] : groups_) {
    drive(id, [](Membership& group, base::Instant /*now*/) { group.retry_save(); });
    const base::Millis idle(scheduler_.unix_ms() - entry.active_at_ms);
    if (entry.group.is_empty() && idle >= (entry.offsets.empty() ? kBareGroupRetention : options_.offsets_retention) &&
        unstable_partitions_of(id).empty()) {
      expired.push_back(id);
    }
    // Skip topic names that are in use again: the tombstone could land after a commit that is in flight, and erase it.
    std::vector<GroupRecord> tombstones;
    for (const auto& [partition, offset] : entry.offsets) {
      if (metadata_.find_topic(partition.topic) == nullptr) tombstones.push_back({id, partition});
    }
    if (!tombstones.empty()) write(std::move(tombstones), ignore);
  }
  for (const std::string& id : expired) remove(id, ignore);
}

bool GroupCoordinator::drive(const std::string& id, const std::function<void(Membership&, base::Instant)>& input) {
  const auto found = groups_.find(id);
  if (found == groups_.end()) return false;
  Entry& entry = found->second;
  input(entry.group, scheduler_.now());

  if (std::optional<Membership::Save> save = entry.group.take_unsaved()) {
    entry.active_at_ms = scheduler_.unix_ms();
    std::vector<GroupRecord> records;
    records.reserve(save->records.size());
    for (MembershipRecord& record : save->records) records.push_back({id, {}, std::move(record)});
    write(std::move(records), [this, id, number = save->number](ErrorCode outcome) {
      drive(id, [&](Membership& group, base::Instant now) { group.saved(number, outcome, now); });
    });
  }
  const std::optional<base::Instant> deadline = entry.group.next_deadline();
  if (deadline && (!entry.timer || *deadline < entry.timer_deadline)) {
    entry.timer_deadline = *deadline;
    entry.timer = scheduler_.at(*deadline, [this, id] {
      const auto fired = std::move(groups_.at(id).timer);
      drive(id, [](Membership& group, base::Instant now) { group.tick(now); });
    });
  }
  return true;
}

void GroupCoordinator::write(std::vector<GroupRecord> records, const Done& done,
                             std::optional<ProducerEpoch> producer) {
  Partition* partition = loaded(offsets_partition_of(records.at(0).group));
  if (partition == nullptr) return done(kNotCoordinator);
  const int64_t now_ms = scheduler_.unix_ms();
  const auto placement = append_group_records(*partition, records, now_ms, producer);
  if (!placement) return done(placement.error());
  // A transaction's offsets are pending from the moment that they are in the log.
  const auto replay =
      [this, written = std::make_shared<const std::vector<GroupRecord>>(std::move(records)),
       first = RecordOrigin{placement->base_offset, now_ms, producer ? std::optional(producer->id) : std::nullopt}] {
        for (RecordOrigin origin = first; const GroupRecord& record : *written) {
          if (record.partition) replay_offset(record, origin);
          ++origin.offset;
        }
      };
  if (producer) replay();
  partition->when_committed(placement->next_offset, [replay, producer, done](const Answer<>& committed) {
    if (!committed)
      return done(code_of(committed) == kNotLeaderOrFollower ? kNotCoordinator : kCoordinatorNotAvailable);
    if (!producer) replay();
    done(kNone);
  });
}

void GroupCoordinator::replay_offset(const GroupRecord& record, const RecordOrigin& origin) {
  PendingOffsets& pending = pending_offsets_[offsets_partition_of(record.group)];
  if (origin.producer_id) return pending.add(record, origin.offset, *origin.producer_id);
  pending.supersede(record, origin.offset);
  apply_offset(record, origin.written_at_ms);
}

void GroupCoordinator::settle_transactions(int32_t index, Offset high_watermark) {
  for (const GroupRecord& record : pending_offsets_[index].settle(high_watermark))
    apply_offset(record, scheduler_.unix_ms());
}

void GroupCoordinator::apply_offset(const GroupRecord& record, int64_t written_at_ms) {
  if (record.offset) {
    Entry& entry = groups_[record.group];
    entry.offsets[*record.partition] = *record.offset;
    entry.active_at_ms = written_at_ms;
  } else if (const auto found = groups_.find(record.group); found != groups_.end()) {
    found->second.offsets.erase(*record.partition);
  }
}

bool GroupCoordinator::is_current(const TopicPartition& partition, const CommittedOffset& offset) const {
  const controller::TopicInfo* topic = metadata_.find_topic(partition.topic);
  return topic != nullptr && topic->id == offset.topic_id;
}

}  // namespace broker
