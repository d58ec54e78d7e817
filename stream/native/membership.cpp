#include "stream/native/membership.h"

#include <algorithm>

#include "stream/client/errors.h"
#include "stream/native/group_requests.h"

namespace stream::native {
namespace {

/// How long the group waits for a member to finish its work and join again.
constexpr base::Millis kRebalanceTimeout{300'000};
constexpr base::Millis kCoordinatorRetryPause{50};
constexpr base::Seconds kRareGrowthCheck{60};

std::vector<TopicPartition> without(const std::vector<TopicPartition>& all, const std::vector<TopicPartition>& some) {
  std::vector<TopicPartition> rest;
  std::ranges::set_difference(all, some, std::back_inserter(rest));
  return rest;
}

}  // namespace

void Membership::start() {
  claim_.instance_id = settings_.instance;
  join();
  tick();
}

void Membership::enter(State state) {
  state_ = state;
  ++state_changes_;
  awaiting_answer_ = false;
  retry_timer_.reset();
}

void Membership::count_partitions(const std::set<std::string>& topics, const std::function<void()>& then) {
  cluster_.refresh(topics, in_this_state([this, topics, then](const Answer<>& refreshed) {
                     if (!refreshed) return join_failed(refreshed.error());
                     partition_counts_.clear();
                     for (const std::string& name : topics) {
                       const Cluster::Topic* topic = cluster_.find_topic(name);
                       partition_counts_[name] = topic == nullptr ? 0 : static_cast<int32_t>(topic->leaders.size());
                     }
                     counted_at_ = cluster_.loop().now();
                     then();
                   }));
}

void Membership::join() {
  enter(State::kJoining);
  count_partitions({settings_.topics.begin(), settings_.topics.end()}, [this] { send_join(); });
}

void Membership::send_join() {
  using broker::JoinGroupRequest;
  JoinGroupRequest request{settings_.group,
                           static_cast<int32_t>(session_timeout().count()),
                           static_cast<int32_t>(kRebalanceTimeout.count()),
                           claim_.member_id,
                           claim_.instance_id,
                           "consumer",
                           {{protocol_name(settings_.assignor), {encode_subscription({settings_.topics, owned_})}}}};
  // That error is no failure: it brings the id under which to join.
  const auto error_of = [](const broker::JoinGroupResponse& response) {
    return response.error == ErrorCode::kMemberIdRequired ? ErrorCode::kNone : response.error;
  };
  const auto done = in_this_state([this](const Answer<Reply<JoinGroupRequest>>& reply) {
    awaiting_answer_ = false;
    if (!reply) return join_failed(reply.error());
    const bool was_unknown = std::exchange(claim_.member_id, reply->member_id).empty();
    if (reply->error == ErrorCode::kMemberIdRequired) return send_join();
    // A static member that restarts gets its old assignment, which lacks any partition added meanwhile, and is not told
    // if it leads. Joining again has the leader rebalance, and only repeats a follower's answer.
    if (was_unknown && claim_.instance_id && reply->leader != reply->member_id) return send_join();
    claim_.generation = reply->generation;
    heard_at_ = cluster_.loop().now();
    reply->leader == reply->member_id ? lead(*reply) : sync({});
  });
  awaiting_answer_ = true;
  cluster_.send_to_coordinator(settings_.group, std::move(request), error_of, done, kRebalanceTimeout);
}

void Membership::lead(const broker::JoinGroupResponse& joined) {
  std::map<std::string, MemberSubscription> members;
  std::set<std::string> topics;
  for (const auto& member : joined.members) {
    const MemberSubscription& subscription = members[member.id] = decode_subscription(member.metadata.bytes);
    topics.insert(subscription.topics.begin(), subscription.topics.end());
  }
  count_partitions(topics, [this, members] {
    std::vector<broker::SyncGroupRequest::Assignment> assignments;
    for (const auto& [id, partitions] : assign_partitions(settings_.assignor, members, partition_counts_)) {
      assignments.push_back({id, {encode_assignment(partitions)}});
    }
    sync(std::move(assignments));
  });
}

void Membership::sync(std::vector<broker::SyncGroupRequest::Assignment> assignments) {
  using broker::SyncGroupRequest;
  const auto done = in_this_state([this](const Answer<Reply<SyncGroupRequest>>& reply) {
    awaiting_answer_ = false;
    reply ? take_assignment(decode_assignment(reply->assignment.bytes)) : join_failed(reply.error());
  });
  awaiting_answer_ = true;
  cluster_.send_to_coordinator(
      settings_.group,
      SyncGroupRequest{settings_.group, claim_, "consumer", protocol_name(settings_.assignor), std::move(assignments)},
      own_error, done, kRebalanceTimeout);
}

void Membership::take_assignment(const std::vector<TopicPartition>& assigned) {
  heard_at_ = cluster_.loop().now();
  enter(State::kStable);
  std::vector<TopicPartition> taken_away = without(owned_, assigned);
  const std::vector<TopicPartition> gained = without(assigned, owned_);
  std::ranges::copy(gained, std::back_inserter(owned_));
  std::ranges::sort(owned_);
  tell_owner_({Event::Kind::kAssigned, gained});
  // The cooperative protocol hands those to their new owner only in another round.
  if (!taken_away.empty()) give_up(std::move(taken_away), false);
}

void Membership::join_failed(const ApiError& error) {
  if (take_group_error(error)) return;
  if (!is_retriable(error.code)) {
    return fail(error);
  }
  retry_timer_ = cluster_.loop().at(cluster_.loop().now() + kCoordinatorRetryPause, in_this_state([this] { join(); }));
}

bool Membership::take_group_error(const ApiError& error) {
  if (error.code == ErrorCode::kRebalanceInProgress) {
    heard_at_ = cluster_.loop().now();
    if (state_ != State::kRevoking) rebalance();
  } else if (error.code == ErrorCode::kUnknownMemberId || error.code == ErrorCode::kIllegalGeneration) {
    if (error.code == ErrorCode::kUnknownMemberId) claim_.member_id.clear();
    claim_.generation = -1;
    if (!owned_.empty()) {
      give_up(owned_, true);
    } else if (state_ != State::kRevoking) {
      state_ == State::kStable ? give_up({}, true) : join();
    }
  } else if (is_permanent(error.code)) {
    fail(error);
  } else {
    return false;
  }
  return true;
}

void Membership::fail(const ApiError& error) {
  enter(State::kClosed);
  base::Error permanent = failure(error, "be a member of group " + settings_.group).error();
  permanent.kind = base::ErrorKind::kPermanent;
  tell_owner_({Event::Kind::kFailed, {}, std::move(permanent)});
}

void Membership::rebalance() {
  if (state_ == State::kJoining || settings_.assignor == Assignor::kCooperativeSticky) return join();
  give_up(owned_, false);
}

void Membership::give_up(std::vector<TopicPartition> partitions, bool lost) {
  enter(State::kRevoking);
  owned_ = without(owned_, partitions);
  ++revocations_;
  tell_owner_({lost ? Event::Kind::kLost : Event::Kind::kRevoked, std::move(partitions)});
}

void Membership::revoked() {
  if (--revocations_ == 0 && state_ == State::kRevoking) join();
}

void Membership::tick() {
  if (state_ == State::kClosed) return;
  const base::Instant now = cluster_.loop().now();
  tick_timer_ = cluster_.loop().at(now + session_timeout() / GroupOptions::kHeartbeatsPerSession, [this] { tick(); });
  const bool may_be_expelled = now - heard_at_ > session_timeout();
  if (state_ == State::kJoining) {
    if (may_be_expelled && !awaiting_answer_ && !owned_.empty()) give_up(owned_, true);
  } else if (may_be_expelled && state_ == State::kStable) {
    give_up(owned_, true);
  } else if (!awaiting_answer_) {
    send_heartbeat();
  }
  if (state_ == State::kStable) look_for_new_partitions();
}

void Membership::send_heartbeat() {
  using broker::HeartbeatRequest;
  if (claim_.generation < 0) return;
  const auto done =
      in_this_state([this, sent_at = cluster_.loop().now()](const Answer<Reply<HeartbeatRequest>>& reply) {
        awaiting_answer_ = false;
        reply ? void(heard_at_ = sent_at) : void(take_group_error(reply.error()));
      });
  awaiting_answer_ = true;
  cluster_.send_to_coordinator(settings_.group, HeartbeatRequest{settings_.group, claim_}, own_error, done);
}

void Membership::look_for_new_partitions() {
  const bool lacks_a_topic =
      std::ranges::any_of(partition_counts_, [](const auto& entry) { return entry.second == 0; });
  const base::Millis interval = lacks_a_topic               ? base::Millis()
                                : settings_.topics_may_grow ? GroupOptions::kGrowthCheckInterval
                                                            : base::Millis(kRareGrowthCheck);
  if (cluster_.loop().now() - counted_at_ < interval) return;
  counted_at_ = cluster_.loop().now();
  std::set<std::string> topics;
  for (const auto& [name, count] : partition_counts_) topics.insert(name);
  cluster_.refresh(topics, in_this_state([this](const Answer<>& /*refreshed*/) {
                     const bool has_grown = std::ranges::any_of(partition_counts_, [this](const auto& entry) {
                       const Cluster::Topic* topic = cluster_.find_topic(entry.first);
                       return topic != nullptr && std::ssize(topic->leaders) > entry.second;
                     });
                     if (has_grown) rebalance();
                   }));
}

void Membership::commit(const Commits& commits, base::Instant deadline, Done done) {
  // Without a generation it would count as the commit of a client outside the group, which an empty group accepts.
  if (claim_.generation < 0) return done(std::unexpected(ApiError{ErrorCode::kUnknownMemberId}));
  commits_.push_back({commit_request(settings_.group, claim_, commits), deadline, std::move(done)});
  if (commits_.size() == 1) send_commit();
}

void Membership::send_commit() {
  using broker::OffsetCommitRequest;
  const auto done = [weak = weak_from_this(), this](const Answer<Reply<OffsetCommitRequest>>& reply) {
    const auto self = weak.lock();
    if (!self) return;
    const base::Instant retry_at = cluster_.loop().now() + kCoordinatorRetryPause;
    if (!reply && is_coordinator_error(reply.error().code) && retry_at < commits_.front().deadline) {
      commit_timer_ = cluster_.loop().at(retry_at, [this] { send_commit(); });
      return;
    }
    commits_.front().done(reply ? Answer<>() : std::unexpected(reply.error()));
    commits_.pop_front();
    if (!commits_.empty()) send_commit();
    // The heartbeat finds out whether the refusal means that the partitions are lost.
    if (!reply && state_ == State::kStable && !awaiting_answer_) send_heartbeat();
  };
  cluster_.send_to_coordinator(settings_.group, commits_.front().request, commit_error, done);
}

void Membership::leave(const Done& done) {
  using broker::LeaveGroupRequest;
  enter(State::kClosed);
  if (claim_.instance_id || claim_.member_id.empty()) return done({});
  cluster_.send_to_coordinator(settings_.group,
                               LeaveGroupRequest{.group_id = settings_.group, .members = {{claim_.member_id}}},
                               own_error, [done](const auto& /*reply*/) { done({}); });
}

}  // namespace stream::native
