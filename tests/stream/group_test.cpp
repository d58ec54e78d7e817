// Consumer groups, with members of both backends.
#include <set>
#include <thread>

#include "stream/group_lag.h"
#include "stream/group_lease.h"
#include "stream/native/assignors.h"
#include "tests/stream/client_fixture.h"

namespace stream {
namespace {

using support::error_of;
using support::eventually;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;

/// A member of group g that reads topic orders from the group's offsets.
struct TestMember {
  explicit TestMember(const Client& client, Assignor assignor = Assignor::kRoundRobin) {
    const auto assigned = [this](std::span<const TopicPartition> partitions) -> base::Result<Offsets> {
      WT_ASSIGN(Commits commits, member->committed(partitions, Client::kDefaultTimeout));
      Offsets starts;
      for (const TopicPartition& partition : partitions) {
        held.insert(partition.partition);
        starts[partition] = commits[partition].offset;
      }
      return starts;
    };
    const auto revoked = [this](std::span<const TopicPartition> partitions, bool lost) {
      for (const TopicPartition& partition : partitions) held.erase(partition.partition);
      losses += lost ? 1 : 0;
    };
    member = must(client.join({.group = "g",
                               .topics = {"orders"},
                               .assignor = assignor,
                               .topics_may_grow = true,
                               .assigned = assigned,
                               .revoked = revoked}));
  }

  /// Takes in what has arrived, and gives how many partitions it holds.
  size_t poll() {
    while (const Message message = member->poll(base::Millis(5)).value_or(Message()))
      values.emplace_back(message.value());
    return held.size();
  }

  std::set<int32_t> held;
  std::vector<std::string> values;
  int losses = 0;
  std::unique_ptr<GroupMember> member;
};

class GroupTest : public ClientTest {
 protected:
  [[nodiscard]] Client other_backend() const {
    return connect(GetParam() == BackendKind::kNative ? BackendKind::kRdKafka : BackendKind::kNative);
  }
};

TEST_P(GroupTest, SharesPartitionsWithAMemberOfTheOtherBackend) {
  create("orders", 4);
  for (const Assignor assignor : {Assignor::kRoundRobin, Assignor::kRange}) {
    TestMember first(client, assignor);
    ASSERT_TRUE(eventually([&] { return first.poll() == 4; }));
    {
      TestMember second(other_backend(), assignor);
      ASSERT_TRUE(eventually([&] { return first.poll() + second.poll() == 4 && second.held.size() == 2; }));
      for (const int32_t partition : first.held) EXPECT_FALSE(second.held.contains(partition));
      const GroupDescription group = must(client.describe_group("g"));
      EXPECT_EQ(group.state, "Stable");
      ASSERT_EQ(group.members.size(), 2);
      EXPECT_EQ(group.members[0].assigned.size(), 2);
      EXPECT_THAT(error_of(client.delete_group("g")), HasSubstr("it has members"));
    }
    EXPECT_TRUE(eventually([&] { return first.poll() == 4; }));
    EXPECT_EQ(first.losses, 0);
  }
}

TEST_P(GroupTest, PausesResumesAndGoesOnFromItsCommit) {
  create("orders");
  const TopicPartition partition{"orders", 0};
  {
    TestMember reader(client);
    append("orders", {"a"});
    ASSERT_TRUE(eventually([&] { return reader.poll() == 1 && reader.values.size() == 1; }));
    must(reader.member->pause(partition));
    append("orders", {"b", "c"});
    must(reader.member->start_commit({{partition, {1, "so far"}}}));
    ASSERT_TRUE(eventually([&] { return reader.poll() == 1 && !reader.member->commit_running(); }));
    EXPECT_TRUE(reader.member->take_commit_outcome().value().has_value());
    EXPECT_EQ(must(client.committed("g")).at(partition).metadata, "so far");
    EXPECT_THAT(reader.values, ElementsAre("a"));
    must(reader.member->resume(partition));
    ASSERT_TRUE(eventually([&] { return reader.poll() == 1 && reader.values.size() == 3; }));
    EXPECT_THAT(reader.values, ElementsAre("a", "b", "c"));
    must(reader.member->commit({{partition, {2}}}, Client::kDefaultTimeout));
    EXPECT_THAT(error_of(client.set_group_offsets("g", {{partition, 0}})), HasSubstr("it has members"));
  }
  EXPECT_EQ(must(read_group_lag(client, "g")).value().lag(), 1);
  TestMember next(client);
  ASSERT_TRUE(eventually([&] { return next.poll() == 1 && !next.values.empty(); }));
  EXPECT_THAT(next.values, ElementsAre("c"));
}

TEST_P(GroupTest, IsListedMovedAndDeleted) {
  create("orders");
  EXPECT_EQ(must(read_group_lag(client, "g")), std::nullopt);
  must(client.set_group_offsets("g", {{{"orders", 0}, 7}}));
  EXPECT_EQ(must(client.committed("g")).at({"orders", 0}).offset, 7);
  EXPECT_EQ(must(client.list_groups()).at(0).name, "g");
  must(client.delete_group("g"));
  EXPECT_THAT(error_of(client.delete_group("g")), HasSubstr("there is no such group"));
}

TEST_P(GroupTest, LagsByAllOfAPartitionThatItHasYetToRead) {
  create("orders", 2);
  append("orders", {"a", "b", "c"}, 0);
  append("orders", {"d", "e", "f", "g"}, 1);
  must(client.delete_records_before({"orders", 1}, 1));
  must(client.set_group_offsets("g", {{{"orders", 0}, 1}}));
  const GroupLag group = must(read_group_lag(client, "g")).value();
  EXPECT_EQ(group.lag(), 2 + 3);
  EXPECT_FALSE(group.is_partial());
  EXPECT_EQ(group.partitions.at(1).committed, std::nullopt);
}

TEST_P(GroupTest, HasAPartialLagWhileItReadsATopicWithoutAnyCommit) {
  create("orders");
  create("refunds");
  append("orders", {"a"});
  append("refunds", {"b", "c"});
  must(client.set_group_offsets("g", {{{"refunds", 0}, 0}}));
  TestMember reader(client);
  ASSERT_TRUE(eventually([&] { return reader.poll() == 1; }));
  const GroupLag group = must(read_group_lag(client, "g")).value();
  EXPECT_EQ(group.lag(), 2);
  EXPECT_TRUE(group.is_partial());
}

TEST_P(GroupTest, TakesUpNewPartitionsAndKnowsWhenItHasLostThem) {
  create("orders");
  TestMember reader(client);
  ASSERT_TRUE(eventually([&] { return reader.poll() == 1; }));
  must(client.grow_topic("orders", 2));
  ASSERT_TRUE(eventually([&] { return reader.poll() == 2; }));
  node.reset();
  ASSERT_TRUE(eventually([&] { return reader.poll() == 0; }));
  EXPECT_GT(reader.losses, 0);
  EXPECT_FALSE(reader.member->joined());
  start_broker();
  EXPECT_TRUE(eventually([&] { return reader.poll() == 2; }));
}

TEST_P(GroupTest, StaticMembersTakeUpPartitionsThatWereAddedWhileTheyWereAway) {
  const auto members_share = [this](size_t partitions) {
    TestMember first(support::native_client(address.text(), "first"));
    TestMember second(support::native_client(address.text(), "second"));
    return eventually(
        [&] { return first.poll() + second.poll() == partitions && first.held.size() == partitions / 2; });
  };
  create("orders", 2);
  ASSERT_TRUE(members_share(2));
  must(client.grow_topic("orders", 4));
  EXPECT_TRUE(members_share(4));
}

TEST_P(GroupTest, ALeaseStaysWithItsHolderUntilThatLeaves) {
  base::StatusBoard board("test");
  GroupLease holder(client, "g", "shop");
  ASSERT_TRUE(must(holder.acquire({}, board)));
  GroupLease standby(other_backend(), "g", "shop");
  std::jthread waiting([&](const std::stop_token& stop) { EXPECT_TRUE(must(standby.acquire(stop, board))); });
  ASSERT_TRUE(eventually([&] {
    EXPECT_TRUE(must(holder.is_held()));
    const GroupDescription group = must(client.describe_group("g"));
    return group.members.size() == 2 && group.state == "Stable" && board.snapshot().standby;
  }));
  EXPECT_FALSE(must(standby.is_held()));
  holder.report({{{"_waltide.shop.marks", 0}, 5}});
  EXPECT_TRUE(eventually([&] { return must(client.committed("g")).size() == 1; }));
  holder.leave();
  EXPECT_FALSE(must(holder.is_held()));
  ASSERT_TRUE(eventually([&] { return must(standby.is_held()); }));
  waiting.join();
}

INSTANTIATE_TEST_SUITE_P(Backends, GroupTest, testing::Values(BackendKind::kNative, BackendKind::kRdKafka),
                         backend_name);

TEST(Assignors, GiveEachPartitionToOneOfItsSubscribers) {
  using Partitions = std::vector<TopicPartition>;
  const std::map<std::string, native::MemberSubscription> members = {
      {"m1", {{"a", "b"}}}, {"m2", {{"a"}, {{"a", 0}}}}, {"m3", {{"gone"}}}};
  const auto shares = [&](Assignor assignor) {
    return native::assign_partitions(assignor, members, {{"a", 4}, {"b", 1}});
  };
  EXPECT_EQ(shares(Assignor::kRoundRobin).at("m1"), (Partitions{{"a", 0}, {"a", 2}, {"b", 0}}));
  EXPECT_EQ(shares(Assignor::kRange).at("m1"), (Partitions{{"a", 0}, {"a", 1}, {"b", 0}}));
  EXPECT_EQ(shares(Assignor::kCooperativeSticky).at("m2"), (Partitions{{"a", 0}, {"a", 3}}));
  EXPECT_EQ(shares(Assignor::kRange).at("m3"), Partitions());
  EXPECT_EQ(native::decode_subscription(native::encode_subscription(members.at("m2"))).owned, (Partitions{{"a", 0}}));
  EXPECT_EQ(native::decode_assignment("\0\0\xff"), Partitions());
}

}  // namespace
}  // namespace stream
