#include <librdkafka/rdkafka.h>

#include <map>
#include <set>

#include "base/tasks/process.h"
#include "broker/protocol/group_messages.h"
#include "tests/broker/node_fixture.h"

namespace broker {
namespace {

using Settings = std::map<std::string, std::string>;

class RealClients : public NodeFixture {
 protected:
  base::Finished run_kcat(const Lines& arguments, std::string_view input = {}) {
    Lines all{"kcat",      "-F",
              "/dev/null", "-q",
              "-b",        options.listen.text(),
              "-X",        "check.crcs=true",
              "-X",        "fetch.wait.max.ms=10"};
    all.insert(all.end(), arguments.begin(), arguments.end());
    return must(base::run_command({all}, input, base::Seconds(60)));
  }

  std::string kcat(const Lines& arguments, std::string_view input = {}) {
    const base::Finished finished = run_kcat(arguments, input);
    EXPECT_EQ(finished.status, 0) << finished.errors;
    return finished.output;
  }
};

std::string numbers(int first, int last) {
  std::string lines;
  for (int i = first; i <= last; ++i) lines += fmt::format("the number {}\n", i);
  return lines;
}

TEST_F(RealClients, KcatGetsBackKeysHeadersAndValuesInEveryCodec) {
  const Lines codecs{"none", "gzip", "snappy", "lz4", "zstd"};
  for (size_t codec = 0; codec < codecs.size(); ++codec) {
    const std::string& topic = codecs[codec];
    create_topic(topic);
    kcat({"-P", "-t", topic, "-z", topic, "-k", "key", "-H", "h=v", "-X", "enable.idempotence=true"},
         numbers(1, 200) + std::string(1000, 'x'));
    EXPECT_EQ(kcat({"-C", "-t", topic, "-c", "200"}), numbers(1, 200));
    EXPECT_EQ(kcat({"-C", "-t", topic, "-o", "-1", "-e", "-f", "%o %k %h %S"}), "200 key h=v 1000");
    EXPECT_EQ(Batch::parse(fetch(topic, 200).records.bytes).value().header.compression(), Compression(codec));
  }
}

TEST_F(RealClients, KcatProducesUnderEveryAcksSetting) {
  create_topic("t");
  for (int64_t produced = 0; const char* acks : {"acks=0", "acks=1", "acks=all"}) {
    kcat({"-P", "-t", "t", "-X", acks}, numbers(1, 10));
    produced += 10;
    ASSERT_TRUE(eventually([&] { return offset_at("t", ListOffsetsRequest::kLatest) == produced; })) << acks;
  }
  EXPECT_EQ(kcat({"-C", "-t", "t", "-e"}), numbers(1, 10) + numbers(1, 10) + numbers(1, 10));
}

TEST_F(RealClients, KcatSeeksByTime) {
  create_topic("t", 1, {{"retention.ms", "-1"}});
  produce("t", batch_of({"a", "b", "c"}, 5000));
  EXPECT_EQ(kcat({"-C", "-t", "t", "-o", "s@5001", "-e", "-f", "%T=%s "}), "5001=b 5002=c ");
}

TEST_F(RealClients, KcatJoinsAGroupAndResumesFromItsOffsetsAfterARestart) {
  create_topic("t");
  const Lines consume{"-G", "g", "-e", "-X", "auto.offset.reset=earliest", "t"};
  kcat({"-P", "-t", "t"}, numbers(1, 5));
  EXPECT_EQ(kcat(consume), numbers(1, 5));
  restart();
  kcat({"-P", "-t", "t"}, numbers(6, 8));
  EXPECT_EQ(kcat(consume), numbers(6, 8));
}

TEST_F(RealClients, KcatReadsACompactedTopicToItsEndOnceTombstonesAreGone) {
  options.maintenance_interval = base::Millis(10);
  restart();
  create_topic("t", 1,
               {{"cleanup.policy", "compact"},
                {"segment.ms", "10"},
                {"delete.retention.ms", "10"},
                {"min.cleanable.dirty.ratio", "0"}});
  const std::string padding(200, '.');
  for (const char* codec : {"gzip", "snappy", "lz4", "zstd"}) {
    kcat({"-P", "-t", "t", "-K", "=", "-z", codec}, fmt::format("{0}=old{1}\n{0}=new{1}\ngone=1\n", codec, padding));
  }
  kcat({"-P", "-t", "t", "-K", "=", "-Z"}, "gone=\n");
  const std::string expected = fmt::format("1:gzip=new{0} 4:snappy=new{0} 7:lz4=new{0} 10:zstd=new{0} ", padding);
  std::string found;
  EXPECT_TRUE(eventually([&] { return (found = kcat({"-C", "-t", "t", "-e", "-f", "%o:%k=%s "})) == expected; }))
      << found;
}

TEST_F(RealClients, KcatWritesInTransactions) {
  create_topic("t");
  for (const char* input : {"a\nb\n", "c\n"}) {
    const base::Finished finished = run_kcat({"-P", "-t", "t", "-X", "transactional.id=x"}, input);
    ASSERT_EQ(finished.status, 0) << finished.errors;
  }
  EXPECT_TRUE(eventually([&] { return kcat({"-C", "-t", "t", "-e", "-f", "%o:%s "}) == "0:a 1:b 3:c "; }));
}

/// A librdkafka consumer of topic t in group g, which notes its assignments and records.
class Member {
 public:
  Member(const base::Address& broker, Settings settings) {
    settings.insert({{"bootstrap.servers", broker.text()},
                     {"group.id", "g"},
                     {"session.timeout.ms", "300000"},
                     {"heartbeat.interval.ms", "50"},
                     {"fetch.wait.max.ms", "10"},
                     {"reconnect.backoff.ms", "10"},
                     {"auto.offset.reset", "earliest"},
                     {"check.crcs", "true"},
                     {"log_level", "0"}});
    rd_kafka_conf_t* conf = rd_kafka_conf_new();
    char reason[256];
    for (const auto& [name, value] : settings) {
      EXPECT_EQ(rd_kafka_conf_set(conf, name.c_str(), value.c_str(), reason, sizeof reason), RD_KAFKA_CONF_OK)
          << reason;
    }
    rd_kafka_conf_set_opaque(conf, this);
    rd_kafka_conf_set_rebalance_cb(conf, rebalance);
    client_ = rd_kafka_new(RD_KAFKA_CONSUMER, conf, reason, sizeof reason);
    rd_kafka_poll_set_consumer(client_);
    rd_kafka_topic_partition_list_t* topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, "t", RD_KAFKA_PARTITION_UA);
    EXPECT_EQ(rd_kafka_subscribe(client_, topics), RD_KAFKA_RESP_ERR_NO_ERROR);
    rd_kafka_topic_partition_list_destroy(topics);
  }

  Member(const Member&) = delete;

  ~Member() {
    rd_kafka_consumer_close(client_);
    rd_kafka_destroy(client_);
  }

  void poll() {
    while (rd_kafka_message_t* message = rd_kafka_consumer_poll(client_, 0)) {
      if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) read_from.insert(message->partition);
      rd_kafka_message_destroy(message);
    }
  }

  std::set<int32_t> owned;
  std::multiset<int32_t> read_from;
  int revoked = 0;

 private:
  static void rebalance(rd_kafka_t* client, rd_kafka_resp_err_t event, rd_kafka_topic_partition_list_t* list,
                        void* opaque) {
    Member& member = *static_cast<Member*>(opaque);
    const bool assigned = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    for (const auto& entry : std::span(list->elems, list->cnt)) {
      if (assigned) member.owned.insert(entry.partition);
      if (!assigned) member.revoked += static_cast<int>(member.owned.erase(entry.partition));
    }
    if (std::string_view(rd_kafka_rebalance_protocol(client)) != "COOPERATIVE") {
      rd_kafka_assign(client, assigned ? list : nullptr);
    } else {
      rd_kafka_error_destroy((assigned ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign)(client, list));
    }
  }

  rd_kafka_t* client_;
};

/// Sessions are far longer than a test's timeout, so nothing here can pass by waiting for one to end.
class RealGroups : public RealClients {
 protected:
  RealGroups() { create_topic("t", 4); }

  bool poll_until(const std::function<bool()>& condition) {
    return eventually([&] {
      for (std::optional<Member>* member : {&a, &b, &c}) {
        if (*member) (*member)->poll();
      }
      return condition();
    });
  }

  void split_between_two(const Settings& first, const Settings& second) {
    a.emplace(options.listen, first);
    ASSERT_TRUE(poll_until([&] { return a->owned.size() == 4; }));
    b.emplace(options.listen, second);
    ASSERT_TRUE(poll_until([&] { return a->owned.size() == 2 && b->owned.size() == 2; }));
  }

  void expect_each_to_read_its_own(Member& one, Member& other) {
    const std::string batch = batch_of({"a"}, base::unix_ms());
    client->call(ProduceRequest{.topics = {{"t", {{0, {batch}}, {1, {batch}}, {2, {batch}}, {3, {batch}}}}}});
    ASSERT_TRUE(poll_until([&] { return one.read_from.size() + other.read_from.size() == 4; }));
    EXPECT_THAT(one.read_from, testing::ElementsAreArray(one.owned));
    std::multiset<int32_t> all = one.read_from;
    all.insert(other.read_from.begin(), other.read_from.end());
    EXPECT_THAT(all, ElementsAre(0, 1, 2, 3));
  }

  std::optional<Member> a;
  std::optional<Member> b;
  std::optional<Member> c;
};

TEST_F(RealGroups, EagerMembersGiveUpEverythingToSplitThePartitions) {
  ASSERT_NO_FATAL_FAILURE(split_between_two({}, {}));
  EXPECT_EQ(a->revoked, 4);
  expect_each_to_read_its_own(*a, *b);
  b.reset();
  EXPECT_TRUE(poll_until([&] { return a->owned.size() == 4; }));
}

TEST_F(RealGroups, CooperativeMembersGiveUpOnlyWhatMoves) {
  const Settings cooperative{{"partition.assignment.strategy", "cooperative-sticky"}};
  ASSERT_NO_FATAL_FAILURE(split_between_two(cooperative, cooperative));
  expect_each_to_read_its_own(*a, *b);
  b.reset();
  EXPECT_TRUE(poll_until([&] { return a->owned.size() == 4; }));
  EXPECT_EQ(a->revoked, 2);
}

TEST_F(RealGroups, AStaticMembersSuccessorTakesItsPlaceAndDisturbsNobody) {
  ASSERT_NO_FATAL_FAILURE(split_between_two({{"group.instance.id", "one"}}, {{"group.instance.id", "two"}}));
  const std::set<int32_t> place = a->owned;
  a.reset();
  c.emplace(options.listen, Settings{{"group.instance.id", "one"}});
  ASSERT_TRUE(poll_until([&] { return c->owned == place; }));
  expect_each_to_read_its_own(*b, *c);
  EXPECT_EQ(b->revoked, 0);
}

TEST_F(RealGroups, MembersKeepTheirPartitionsThroughABrokerRestart) {
  ASSERT_NO_FATAL_FAILURE(split_between_two({}, {}));
  restart();
  expect_each_to_read_its_own(*a, *b);
  EXPECT_EQ(b->revoked, 0);
}

TEST_F(RealGroups, MembersThatDiedWithTheBrokerHoldUpNoSuccessor) {
  const Settings fixed{{"group.instance.id", "one"}};
  a.emplace(options.listen, fixed);
  ASSERT_TRUE(poll_until([&] { return a->owned.size() == 4; }));
  // A static member leaves without a LeaveGroup request, as a killed one does.
  a.reset();
  options.restored_member_grace = std::chrono::hours(1);
  restart_as_if_killed();
  b.emplace(options.listen, fixed);
  ASSERT_TRUE(poll_until([&] { return b->owned.size() == 4; }));

  b.reset();
  options.restored_member_grace = NodeOptions().restored_member_grace;
  restart_as_if_killed();
  ASSERT_EQ(client->call(DescribeGroupsRequest{{"g"}}).groups.at(0).members.size(), 1);
  c.emplace(options.listen, Settings());
  EXPECT_TRUE(poll_until([&] { return c->owned.size() == 4; }));
}

}  // namespace
}  // namespace broker
