// Real consumers with group.protocol=consumer. Each library has a driver, which is run as
// DRIVER BROKERS consume STOP MODE [INSTANCE], and prints what client_run.h describes. It commits before it
// gives partitions up.
//
// | Mode               | Protocol | Subscribes to "orders"  |
// |--------------------|----------|-------------------------|
// | eager, cooperative | Classic  | By name                 |
// | uniform, range     | Consumer | By name                 |
// | regex              | Consumer | By a regular expression |

#include <gmock/gmock.h>

#include <list>
#include <thread>

#include "base/text/text.h"
#include "broker/protocol/consumer_group_messages.h"
#include "stream/group_lag.h"
#include "tests/broker/wire_client.h"
#include "tests/cluster_rig/local_cluster.h"
#include "tests/interop/client_run.h"

namespace interop {
namespace {

using support::must;
using testing::ContainsRegex;

struct MemberLibrary {
  const char* name;
  Words (*driver)();
};

Words venv_python(const char* script) {
  return {source_folder() / "build/venv/bin/python", "-u", source_folder() / "tests/interop/python" / script};
}

const MemberLibrary kJavaMember{"Java", [] { return own_java_command("GroupMember"); }};
const MemberLibrary kFranzGoMember{"FranzGo", [] { return Words{peer_folder("go") / "member"}; }};
const MemberLibrary kLibrdkafkaMember{"Librdkafka", [] { return venv_python("group_member.py"); }};

class RealMembers : public testing::TestWithParam<const MemberLibrary*> {
 protected:
  static constexpr base::Seconds kTimeout{120};

  void start(int nodes) {
    cluster.emplace(nodes);
    const Words timing = {"--group-heartbeat-interval", "200ms", "--group-session-timeout", "5m"};
    for (rig::Node& node : cluster->nodes) node.flags.insert(node.flags.end(), timing.begin(), timing.end());
    cluster->start();
    cluster->await_rest();
    cluster->create_topic({"orders", partitions, nodes});
    Words writer = venv_python("librdkafka_driver.py");
    writer.push_back(cluster->brokers().brokers);
    producer.emplace(writer, "produce", Words{"none"});
  }

  ClientRun& join(const Words& operands) {
    Words driver = GetParam()->driver();
    driver.push_back(cluster->brokers().brokers);
    running.push_back(&members.emplace_back(driver, "consume", operands));
    return members.back();
  }

  void stop(ClientRun& member) {
    EXPECT_EQ(member.stop(), 0);
    std::erase(running, &member);
  }

  static void await(const char* what, const std::function<bool()>& condition) {
    // Each look reads all that the clients have printed, so it is not repeated as often as others are.
    for (const base::Instant deadline = base::now() + kTimeout; !condition();) {
      if (base::now() > deadline) throw std::runtime_error(std::string("waited in vain for ") + what);
      std::this_thread::sleep_for(base::Millis(200));
    }
  }

  /// Until each member has a share, and the group has read what was written meanwhile.
  void await_shares() {
    await("each partition to have one member", [&] {
      std::multiset<int32_t> held;
      for (ClientRun* member : running) held.merge(member->assigned());
      return std::ssize(held) == partitions && std::set(held.begin(), held.end()).size() == held.size() &&
             std::ranges::none_of(running, [](ClientRun* member) { return member->assigned().empty(); });
    });
    const size_t goal = producer->records().size() + 30;
    await("more records", [&] { return all_read().size() >= goal; });
  }

  std::multiset<std::pair<Place, std::string>> all_read() {
    std::multiset<std::pair<Place, std::string>> read;
    for (ClientRun& member : members) std::ranges::copy(member.records(), std::inserter(read, read.end()));
    return read;
  }

  /// A record would be read twice if its partition had two owners, or moved before the last one had committed.
  void expect_each_record_read_once() {
    EXPECT_EQ(producer->stop(), 0);
    const auto acked = producer->records();
    const std::multiset<std::pair<Place, std::string>> written(acked.begin(), acked.end());
    await("the last records", [&] { return std::ranges::includes(all_read(), written); });
    EXPECT_EQ(all_read().size(), written.size());
  }

  [[nodiscard]] stream::Client admin() const {
    return support::rdkafka_client(cluster->brokers()).with_timeout(kTimeout);
  }
  rig::Node& coordinator() { return (*cluster)[must(admin().describe_group("readers")).coordinator]; }

  broker::ConsumerGroupDescribeResponse::Group describe() {
    broker::WireClient client(must(base::Address::parse(coordinator().brokers())));
    return client.call(broker::ConsumerGroupDescribeRequest{{"readers"}}).groups.at(0);
  }

  /// Gives the group's epoch once every member has reached it.
  int32_t await_stable() {
    broker::ConsumerGroupDescribeResponse::Group group;
    await("a stable group", [&] { return (group = describe()).state == "Stable"; });
    return group.epoch;
  }

  int32_t partitions = 3;
  std::optional<rig::LocalCluster> cluster;
  std::optional<ClientRun> producer;
  std::list<ClientRun> members;
  std::vector<ClientRun*> running;
};

TEST_P(RealMembers, ARollingRestartChangesTheProtocolThroughAKillOfTheCoordinator) {
  start(3);
  ClientRun& classic = join({"cooperative"});
  await_shares();
  ClientRun& by_name = join({"uniform"});
  await_shares();

  const int32_t epoch = await_stable();
  coordinator().end(SIGKILL);
  cluster->await("new leaders", [](const base::Json& view) { return view["partitions"]["displaced"].integer() > 0; });
  await_shares();
  EXPECT_EQ(await_stable(), epoch);

  ClientRun& by_regex = join({"regex"});
  await_shares();
  stop(classic);
  await_shares();
  join({"eager"});
  await_shares();
  stop(by_name);
  await_shares();
  stop(by_regex);
  await_shares();
  EXPECT_EQ(describe().error, broker::ErrorCode::kGroupIdNotFound) << "The group should be classic again.";
  expect_each_record_read_once();
}

TEST_P(RealMembers, AStaticMemberReturnsWithoutARebalanceAndNewPartitionsAreAssigned) {
  start(1);
  ClientRun& first = join({"range", "one"});
  join({"range", "two"});
  await_shares();
  const int32_t epoch = await_stable();
  EXPECT_EQ(describe().assignor, "range");
  stop(first);
  ClientRun& again = join({"range", "one"});
  await_shares();
  EXPECT_THAT(again.assigned(), testing::ElementsAre(0, 1));
  EXPECT_EQ(await_stable(), epoch);

  must(admin().grow_topic("orders", partitions = 6));
  await_shares();
  EXPECT_THAT(again.assigned(), testing::ElementsAre(0, 1, 2));
  expect_each_record_read_once();
}

std::string library_name(const testing::TestParamInfo<const MemberLibrary*>& info) { return info.param->name; }

INSTANTIATE_TEST_SUITE_P(Each, RealMembers, testing::Values(&kJavaMember, &kFranzGoMember, &kLibrdkafkaMember),
                         library_name);

using RealMembersInTools = RealMembers;

TEST_P(RealMembersInTools, KafkasToolAndOurCommandsShowAndManageTheGroup) {
  start(1);
  ClientRun& member = join({"uniform", "one"});
  await_shares();
  const std::string brokers = cluster->brokers().brokers;
  const auto tool = [&](Words words) {
    words.insert(words.end(), {"--bootstrap-server", brokers});
    const base::Finished finished = run_kafka_tool("consumer.group.ConsumerGroupCommand", words);
    return finished.output + finished.errors;
  };
  const auto ours = [&](Words words) {
    words.insert(words.end(), {"--brokers", brokers});
    const base::Finished finished = support::run_waltide(words);
    return finished.output + finished.errors;
  };
  EXPECT_THAT(tool({"--list", "--type", "consumer", "--state"}), ContainsRegex("readers +Consumer +Stable"));
  EXPECT_THAT(tool({"--describe", "--group", "readers", "--members", "--verbose"}),
              ContainsRegex("one .* 3 +2 +orders:0,1,2 +2 +orders:0,1,2"));
  EXPECT_THAT(ours({"group", "list"}), ContainsRegex("readers +[Ss]table +1"));
  EXPECT_THAT(ours({"group", "describe", "readers"}), testing::HasSubstr(describe().members.at(0).id));
  EXPECT_THAT((*cluster)[1].get("/v1/groups/describe?name=readers").second, testing::HasSubstr("uniform"));

  expect_each_record_read_once();
  stop(member);
  EXPECT_THAT(tool({"--describe", "--group", "readers"}), ContainsRegex("readers +orders +2 +[0-9]+ +[0-9]+ +0 "));
  EXPECT_THAT(ours({"group", "delete", "readers"}), ContainsRegex("members"));
  broker::WireClient(must(base::Address::parse(brokers)))
      .call(broker::LeaveGroupRequest{.group_id = "readers", .members = {{"", "one"}}});
  EXPECT_THAT(tool({"--reset-offsets", "--group", "readers", "--all-topics", "--to-earliest", "--execute"}),
              ContainsRegex("readers +orders +2 +0"));
  EXPECT_THAT(tool({"--delete", "--group", "readers"}), ContainsRegex("successful"));
}

INSTANTIATE_TEST_SUITE_P(With, RealMembersInTools, testing::Values(&kLibrdkafkaMember), library_name);

}  // namespace
}  // namespace interop
