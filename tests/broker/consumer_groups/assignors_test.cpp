#include "broker/groups/consumer/assignors.h"

#include <gmock/gmock.h>

#include <deque>

namespace broker {
namespace {

using testing::ElementsAre;

constexpr Uuid kOne{0, 1};
constexpr Uuid kTwo{0, 2};

class Assignors : public testing::Test {
 protected:
  struct Member {
    std::string id;
    const TopicSizes* topics;
    std::optional<std::string> instance_id;
    Partitions partitions;
  };

  /// Gives the number of partitions that their members lost.
  size_t assign(std::string_view assignor) {
    std::vector<Assignee> assignees;
    assignees.reserve(members.size());
    for (const Member& member : members) {
      assignees.push_back({member.id, member.instance_id, member.topics, &member.partitions});
    }
    std::vector<Partitions> all = find_assignor(assignor)->assign(assignees);
    Partitions lost;
    for (size_t at = 0; at < all.size(); ++at) {
      std::ranges::set_difference(members[at].partitions, all[at], std::back_inserter(lost));
      members[at].partitions = all[at];
    }
    return lost.size();
  }

  [[nodiscard]] std::vector<std::string> shares() const {
    std::vector<std::string> all;
    for (const Member& member : members) {
      std::string& text = all.emplace_back();
      for (const auto& [topic, index] : member.partitions) text += fmt::format("{:c}{}", 'a' + topic.low - 1, index);
    }
    return all;
  }

  void expect_each_partition_once() const {
    std::set<PartitionKey> wanted;
    Partitions given;
    for (const Member& member : members) {
      for (const auto& [topic, size] : *member.topics) {
        for (int32_t index = 0; index < size; ++index) wanted.insert({topic, index});
      }
      ASSERT_TRUE(std::ranges::is_sorted(member.partitions));
      for (const PartitionKey key : member.partitions) ASSERT_TRUE(member.topics->contains(key.topic));
      std::ranges::copy(member.partitions, std::back_inserter(given));
    }
    std::ranges::sort(given);
    ASSERT_TRUE(std::ranges::equal(given, wanted));
  }

  std::vector<Member> members;
};

TEST_F(Assignors, RangeDividesTopicsOfEqualSizeAlike) {
  const TopicSizes both{{kOne, 5}, {kTwo, 5}};
  members = {{"x", &both}, {"y", &both}, {"z", &both}};
  assign("range");
  EXPECT_THAT(shares(), ElementsAre("a0a1b0b1", "a2a3b2b3", "a4b4"));
}

TEST_F(Assignors, RangeGoesByInstanceIdsSoThatARestartMovesNothing) {
  const TopicSizes one{{kOne, 3}};
  members = {{"a", &one}, {"x", &one, "second"}, {"y", &one, "first"}};
  assign("range");
  EXPECT_THAT(shares(), ElementsAre("a2", "a1", "a0"));
  members[2].id = "b";
  EXPECT_EQ(assign("range"), 0);
}

TEST_F(Assignors, UniformGivesANewcomerPartsOfEachTopic) {
  const TopicSizes both{{kOne, 4}, {kTwo, 4}};
  members = {{"x", &both}};
  assign("uniform");
  members.push_back({"y", &both});
  assign("uniform");
  EXPECT_THAT(shares(), ElementsAre("a0a1b0b1", "a2a3b2b3"));
}

TEST_F(Assignors, UniformMovesOnlyWhatANewcomerNeedsAndNothingWhenOneLeaves) {
  TopicSizes topics;
  for (uint64_t topic = 1; topic <= 20; ++topic) topics[{0, topic}] = 6;
  for (size_t count = 1; count <= 40; ++count) {
    members.push_back({std::to_string(count), &topics});
    ASSERT_EQ(assign("uniform"), count == 1 ? 0 : 120 / count);
  }
  for (; !members.empty(); members.erase(members.begin())) {
    ASSERT_EQ(assign("uniform"), 0);
    for (const Member& member : members) ASSERT_LE(member.partitions.size() - 120 / members.size(), 1);
  }
}

TEST_F(Assignors, UniformLeavesASharedTopicToThoseWithNoOther) {
  const TopicSizes both{{kOne, 3}, {kTwo, 3}};
  const TopicSizes one{{kOne, 3}};
  members = {{"x", &both}, {"y", &one}};
  assign("uniform");
  EXPECT_THAT(shares(), ElementsAre("b0b1b2", "a0a1a2"));
}

TEST_F(Assignors, AnySubscriptionsAndHistoryGiveEachPartitionToOneSubscriber) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    std::deque<TopicSizes> subscriptions(1 + random() % 4);
    for (uint64_t topic = 1; topic <= 5; ++topic) {
      const auto size = static_cast<int32_t>(1 + random() % 9);
      for (TopicSizes& sizes : subscriptions) {
        if (random() % 3 > 0) sizes[{0, topic}] = size;
      }
    }
    members.clear();
    for (size_t count = 1 + random() % 8; count > 0; --count) {
      std::set<PartitionKey> old;
      for (size_t left = random() % 20; left > 0; --left)
        old.insert({{0, random() % 7}, static_cast<int>(random() % 10)});
      members.push_back(
          {std::to_string(count), &subscriptions[random() % subscriptions.size()], {}, {old.begin(), old.end()}});
    }
    const std::string_view assignor = seed % 3 == 0 ? "range" : "uniform";
    assign(assignor);
    ASSERT_NO_FATAL_FAILURE(expect_each_partition_once());
    ASSERT_EQ(assign(assignor), 0);
    if (assignor == "range") continue;
    for (const Member& fuller : members) {
      for (const Member& emptier : members) {
        if (fuller.partitions.size() < emptier.partitions.size() + 2) continue;
        for (const PartitionKey key : fuller.partitions) ASSERT_FALSE(emptier.topics->contains(key.topic));
      }
    }
  }
}

}  // namespace
}  // namespace broker
