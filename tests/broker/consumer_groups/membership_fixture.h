#pragma once

#include <gmock/gmock.h>

#include "broker/groups/membership.h"
#include "tests/broker/consumer_groups/topics.h"

namespace broker {

/// A group, and the topic "t" with four partitions. Saves succeed at once, unless `holds_saves` is set.
class MembershipFixture : public testing::Test, protected TestTopics {
 protected:
  static constexpr base::Seconds kSession{45};
  static constexpr base::Seconds kRebalance{60};

  /// A member as its client sees it. It takes up new partitions at once, but gives up none until a test says so.
  struct Consumer {
    std::string id;
    std::optional<std::string> instance;
    std::vector<std::string> topics = {"t"};
    std::optional<std::string> regex;
    std::optional<std::string> assignor;
    std::optional<controller::Caller> caller;

    int32_t epoch = 0;
    std::set<PartitionKey> owned;
    std::set<PartitionKey> assigned;
    std::optional<Answer<ConsumerGroupHeartbeatResponse>> answer;

    [[nodiscard]] MemberClaim claim() const { return {epoch, id, instance}; }
  };

  MembershipFixture() { grow("t", 4); }

  static ConsumerGroupHeartbeatRequest request_of(const Consumer& consumer) {
    return {"g",
            consumer.id,
            consumer.epoch,
            consumer.instance,
            {},
            base::Millis(kRebalance).count(),
            consumer.topics,
            consumer.regex,
            consumer.assignor,
            by_topic_id(consumer.owned)};
  }

  /// Gives kRequestTimedOut while the answer is held back.
  ErrorCode send(Consumer& consumer, const ConsumerGroupHeartbeatRequest& request) {
    consumer.answer.reset();
    const auto hear = [&consumer](const Answer<ConsumerGroupHeartbeatResponse>& answer) {
      consumer.answer = answer;
      if (!answer) return;
      consumer.epoch = answer->member_epoch;
      if (answer->assignment) consumer.assigned = keys_in(*answer->assignment);
      consumer.owned.insert(consumer.assigned.begin(), consumer.assigned.end());
    };
    group.heartbeat(request, {.caller = consumer.caller}, context, hear, now);
    drive();
    return consumer.answer ? code_of(*consumer.answer) : ErrorCode::kRequestTimedOut;
  }

  ErrorCode beat(Consumer& consumer) { return send(consumer, request_of(consumer)); }

  ErrorCode give_up(Consumer& consumer) {
    consumer.owned = consumer.assigned;
    return beat(consumer);
  }

  ErrorCode leave(Consumer& consumer, int32_t epoch = ConsumerGroupHeartbeatRequest::kLeaveEpoch) {
    return send(consumer, {"g", consumer.id, epoch, consumer.instance});
  }

  void settle(const std::vector<Consumer*>& consumers) {
    for (int round = 0; round < 4; ++round) {
      for (Consumer* consumer : consumers) ASSERT_EQ(give_up(*consumer), ErrorCode::kNone) << consumer->id;
    }
  }

  void drive() {
    if (std::optional<Membership::Save> save = group.take_unsaved()) saves.push_back(*std::move(save));
    if (!holds_saves) finish_saves(ErrorCode::kNone);
  }

  void finish_saves(ErrorCode outcome) {
    for (const Membership::Save& save : std::exchange(saves, {})) {
      for (const MembershipRecord& record : save.records) {
        if (outcome == ErrorCode::kNone) log.apply(record);
      }
      group.saved(save.number, outcome, now);
    }
  }

  void pass(base::Millis time) {
    now += time;
    if (group.next_deadline() && *group.next_deadline() <= now) group.tick(now);
    drive();
  }

  void fail_over() {
    group.abandon();
    saves.clear();
    group = Membership(log, context, now, Group::kMaxSessionTimeout);
    drive();
  }

  /// As in "t0 t1".
  [[nodiscard]] std::string text_of(const std::set<PartitionKey>& partitions) const {
    std::string text;
    for (const auto& [id, index] : partitions) {
      const controller::TopicInfo* topic = metadata.find_topic(id);
      text += fmt::format("{}{}{}", text.empty() ? "" : " ", topic == nullptr ? "?" : topic->name, index);
    }
    return text;
  }

  ErrorCode commit(const MemberClaim& claim, int32_t partition) {
    return group.check_commit(claim, {{id_of("t"), partition}}, now);
  }

  base::Instant now;
  Membership group;
  bool holds_saves = false;
  std::vector<Membership::Save> saves;
  StoredMembership log;
  Consumer a{"a"};
  Consumer b{"b"};
};

}  // namespace broker
