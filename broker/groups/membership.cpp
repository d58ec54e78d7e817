#include "broker/groups/membership.h"

namespace broker {

using enum ErrorCode;

Membership::Membership(const StoredMembership& stored, ConsumerGroupContext& context, base::Instant now,
                       base::Millis grace) {
  if (const auto* group = std::get_if<StoredGroup>(&stored.group)) classic_ = Group(*group, now, grace);
  if (const auto* group = std::get_if<StoredConsumerGroup>(&stored.group)) {
    consumers_.emplace(context, *group, stored.consumers, now);
    finish_input(now);
  }
}

void Membership::heartbeat(const ConsumerGroupHeartbeatRequest& request, const JoiningClient& client,
                           ConsumerGroupContext& context, HeartbeatReply reply, base::Instant now) {
  const bool joins = request.member_epoch == ConsumerGroupHeartbeatRequest::kJoinEpoch;
  if (!consumers_ && !joins) return reply(reject(kUnknownMemberId, "The group has no such member."));
  const auto not_saved = [](ErrorCode error) { return reject(error, "The coordinator could not save the group."); };
  if (joins && is_save_failing_) {
    // New members would pile up unsaved, until they did not fit one batch.
    retry_save();
    return reply(not_saved(kCoordinatorNotAvailable));
  }
  if (const Answer<> upgraded = upgrade(context, now); !upgraded) return reply(std::unexpected(upgraded.error()));
  Answer<ConsumerGroupHeartbeatResponse> answer = consumers_->heartbeat(request, client, now);
  finish_input(now);
  if (!answer) return reply(answer);
  when_saved([reply = std::move(reply), answer = std::move(answer), not_saved](ErrorCode outcome) {
    reply(outcome == kNone ? answer : not_saved(outcome));
  });
}

void Membership::join(const JoinGroupRequest& request, const JoiningClient& client, Group::JoinReply reply,
                      base::Instant now) {
  if (consumers_ && consumers_->is_empty() && request.member_id.empty()) {
    consumers_.reset();
    classic_record_.emplace();
  }
  if (!consumers_) return classic_.join(request, client, std::move(reply), now);
  if (consumers_->is_empty()) return reply({.error = kUnknownMemberId, .member_id = request.member_id});
  if (is_save_failing_) {
    retry_save();
    return reply({.error = kCoordinatorNotAvailable, .member_id = request.member_id});
  }
  JoinGroupResponse response = consumers_->join(request, client, now);
  finish_input(now);
  reply_when_saved(std::move(reply), std::move(response), {.member_id = request.member_id});
}

void Membership::sync(const SyncGroupRequest& request, Group::SyncReply reply, base::Instant now) {
  if (!consumers_) return classic_.sync(request, std::move(reply), now);
  reply_when_saved(std::move(reply), consumers_->sync(request, now), {});
}

ErrorCode Membership::heartbeat(const MemberClaim& claim, base::Instant now) {
  if (!consumers_) return classic_.heartbeat(claim, now);
  const ErrorCode outcome = consumers_->heartbeat(claim, now);
  finish_input(now);
  return outcome;
}

ErrorCode Membership::leave(const std::string& member_id, const std::optional<std::string>& instance_id,
                            base::Instant now) {
  if (!consumers_) return classic_.leave(member_id, instance_id, now);
  const ErrorCode outcome = consumers_->leave(member_id, instance_id);
  finish_input(now);
  return outcome;
}

ErrorCode Membership::check_commit(const MemberClaim& claim, const Partitions& partitions, base::Instant now) {
  return consumers_ ? consumers_->check_commit(claim, partitions) : classic_.check_commit(claim, now);
}

void Membership::abandon() {
  classic_.abandon();
  for (const auto& [number, save] : std::exchange(saves_, {})) {
    for (const Waiter& waiter : save.waiters) waiter(kNotCoordinator);
  }
  for (const Waiter& waiter : std::exchange(waiters_, {})) waiter(kNotCoordinator);
}

void Membership::tick(base::Instant now) {
  if (!consumers_) return classic_.tick(now);
  consumers_->tick(now);
  finish_input(now);
}

std::optional<base::Instant> Membership::next_deadline() const {
  return consumers_ ? consumers_->next_deadline() : classic_.next_deadline();
}

std::optional<Membership::Save> Membership::take_unsaved() {
  std::optional<StoredGroup> classic = classic_.take_unsaved();
  if (!std::exchange(wants_save_, false) && !classic) return std::nullopt;
  Save save{++last_save_};
  PendingSave& pending = saves_[save.number] = {std::exchange(unsaved_, {}), {}, std::exchange(waiters_, {})};
  for (const MemberKey& key : pending.keys) save.records.push_back(record_of(key));
  if (classic) {
    pending.classic_generation = classic->generation;
    if (classic_record_) classic_record_ = classic;
    save.records.push_back({.value = *std::move(classic)});
  } else if (consumers_) {
    save.records.push_back({.value = consumers_->stored()});
  } else {
    save.records.push_back({.value = classic_record_.value()});
  }
  return save;
}

void Membership::saved(uint64_t number, ErrorCode outcome, base::Instant now) {
  auto node = saves_.extract(number);
  if (node.empty()) return;
  PendingSave& save = node.mapped();
  if (save.classic_generation) classic_.saved(*save.classic_generation, outcome, now);
  if (outcome != kNone) {
    unsaved_.merge(save.keys);
    if (consumers_) consumers_->resend_assignments();
  }
  is_save_failing_ = outcome != kNone && !unsaved_.empty();
  if (saves_.empty() && unsaved_.empty() && !wants_save_) classic_record_.reset();
  const ErrorCode told = outcome == kNone || outcome == kNotCoordinator ? outcome : kCoordinatorNotAvailable;
  for (const Waiter& waiter : save.waiters) waiter(told);
}

bool Membership::is_empty() const {
  return consumers_ ? consumers_->is_empty() : classic_.state() == GroupState::kEmpty;
}

std::string_view Membership::protocol_type() const {
  return consumers_ ? kConsumerProtocolType : classic_.protocol_type();
}

DescribeGroupsResponse::Group Membership::describe() const {
  return consumers_ ? consumers_->describe_as_classic() : classic_.describe();
}

GroupState Membership::classic_state() const { return consumers_ ? consumers_->classic_state() : classic_.state(); }

bool Membership::subscribes(std::string_view topic) const {
  return consumers_ ? consumers_->subscribes(topic) : classic_.subscribes(topic);
}

Answer<> Membership::upgrade(ConsumerGroupContext& context, base::Instant now) {
  if (consumers_) return {};
  classic_.drop_unheard(now);
  Answer<ConsumerGroup> converted = ConsumerGroup::from_classic(context, classic_.stored(), now);
  if (!converted) return std::unexpected(converted.error());
  consumers_ = *std::move(converted);
  std::exchange(classic_, Group()).abandon(kRebalanceInProgress);
  return {};
}

void Membership::finish_input(base::Instant now) {
  std::set<MemberKey> changes = consumers_->take_changes();
  if (changes.empty()) return;
  unsaved_.merge(changes);
  wants_save_ = true;
  std::optional<StoredGroup> classic = consumers_->to_classic();
  if (!classic) return;
  unsaved_.merge(consumers_->keys());
  consumers_.reset();
  classic_ = Group(*classic, now, Group::kMaxSessionTimeout);
  classic_record_ = std::move(classic);
}

template <typename Response>
void Membership::reply_when_saved(std::function<void(const Response&)> reply, Response response, Response refusal) {
  if (response.error != kNone) return reply(response);
  when_saved([reply = std::move(reply), response = std::move(response), refusal](ErrorCode outcome) mutable {
    refusal.error = outcome;
    reply(outcome == kNone ? response : refusal);
  });
}

void Membership::when_saved(Waiter waiter) {
  retry_save();
  if (wants_save_) return waiters_.push_back(std::move(waiter));
  if (saves_.empty()) return waiter(kNone);
  saves_.rbegin()->second.waiters.push_back(std::move(waiter));
}

MembershipRecord Membership::record_of(const MemberKey& key) const {
  const StoredConsumer* member = consumers_ ? consumers_->find_stored(key.member_id) : nullptr;
  if (member == nullptr) return {key};
  if (key.part == MemberKey::Part::kProfile) return {key, member->profile};
  return {key, member->ownership};
}

}  // namespace broker
