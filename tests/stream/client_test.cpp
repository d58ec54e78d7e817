// What both backends must do alike.
#include <atomic>
#include <fstream>

#include "base/files/whole_file.h"
#include "base/text/encoding.h"
#include "broker/server/traffic.h"
#include "stream/cluster_facts.h"
#include "tests/stream/client_fixture.h"
#include "tests/support/transactional_producer.h"

namespace stream {
namespace {

using support::error_of;
using support::eventually;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;

TEST_P(ClientTest, ManagesTopics) {
  EXPECT_FALSE(must(client.has_topic("orders")));
  create("orders", 2, {{"retention.ms", "5000000"}});
  const NewTopic again{"orders", 5};
  EXPECT_EQ(must(client.create_topics({&again, 1})), 0);
  EXPECT_TRUE(must(client.has_topic("orders")));
  must(client.grow_topic("orders", 3));
  EXPECT_EQ(must(client.topics()).at("orders").partitions, 3);
  EXPECT_EQ(must(client.metadata()).topics.at("orders").at(2).leader, must(client.metadata()).brokers.begin()->first);

  const Texts names = {"orders"};
  EXPECT_EQ(must(client.topic_settings(names)).at("orders"), (Settings{{"retention.ms", "5000000"}}));
  must(client.set_topic_settings("orders", {{"cleanup.policy", "compact"}}));
  EXPECT_EQ(must(client.topic_settings(names)).at("orders"), (Settings{{"cleanup.policy", "compact"}}));
  EXPECT_THAT(error_of(client.set_topic_settings("orders", {{"retention.ms", "soon"}})), HasSubstr("retention.ms"));

  const NewTopic misnamed{"no spaces"};
  const base::Result<size_t> refused = client.create_topics({&misnamed, 1});
  ASSERT_FALSE(refused);
  EXPECT_EQ(refused.error().kind, base::ErrorKind::kPermanent);
  must(client.delete_topic("orders"));
  EXPECT_FALSE(must(client.has_topic("orders")));
  EXPECT_EQ(must(read_cluster_facts(client)).number("min.insync.replicas"), 1);
  EXPECT_EQ(must(client.cluster_id()), must(connect(BackendKind::kRdKafka).cluster_id()));
}

TEST_P(ClientTest, TheOtherBackendReadsWhatItWrites) {
  create("orders", 1, {{"max.message.bytes", "10000000"}});
  const std::string large = base::random_hex(3 << 20);
  const schemas::Header headers[] = {{"a", "1"}, {"empty", ""}, {"a", "2"}};
  const schemas::Record records[] = {{.key = "k", .value = "v", .headers = headers}, {.key = "gone"}, {.value = large}};
  const int64_t before = base::unix_ms();
  EXPECT_EQ(must(client.append("orders", records)), 2);

  std::vector<Message> read;
  const Client other = connect(GetParam() == BackendKind::kNative ? BackendKind::kRdKafka : BackendKind::kNative);
  must(other.scan({{{"orders", 0}, 0}}, {{{"orders", 0}, 3}}, [&](const Message& message) -> base::Result<> {
    read.push_back(message);
    return {};
  }));
  ASSERT_EQ(read.size(), 3);
  EXPECT_EQ(read[0].topic(), "orders");
  EXPECT_EQ(read[0].key(), "k");
  EXPECT_GE(read[0].timestamp_ms(), before);
  EXPECT_EQ(read[0].header("a"), "2");
  EXPECT_EQ(read[0].header("empty"), "");
  EXPECT_EQ(read[0].header("b"), std::nullopt);
  EXPECT_EQ(read[0].record().headers().size(), 3);
  EXPECT_EQ(read[1].record().value, std::nullopt);
  EXPECT_EQ(read[2].record().key, std::nullopt);
  EXPECT_TRUE(read[2].value() == large);
}

TEST_P(ClientTest, AProducerWritesEachRecordOnceAndInOrderThroughARestart) {
  constexpr int kPartitions = 3;
  constexpr int kRecords = 30'000;
  create("orders", kPartitions);
  int delivered = 0;
  const auto producer = must(client.produce([&](uintptr_t tag, int64_t offset) {
    EXPECT_EQ(offset, tag / kPartitions);
    ++delivered;
  }));
  const auto reader = must(client.read({{{"orders", 1}, kEarliest}}));
  Texts expected;
  for (int index = 0; index < kRecords; ++index) {
    const std::string value = fmt::format("{:0200}", index);
    ASSERT_TRUE(
        must(producer->send(producer->topic("orders"), {.partition = index % kPartitions, .value = value}, index)));
    if (index % kPartitions == 1) expected.push_back(value);
    if (index % 100 == 0) must(producer->poll(base::Millis(1)));
    if (index == kRecords / 3) node.reset();
    if (index == kRecords / 2) start_broker();
  }
  ASSERT_TRUE(eventually([&] { return producer->poll(base::Millis(10)) && delivered == kRecords; }));
  EXPECT_TRUE(take(*reader, expected.size()) == expected);
  EXPECT_EQ(must(client.offset_at({"orders", 1}, kLatest)), expected.size());
}

TEST_P(ClientTest, AProducerFailsForGoodOnceARecordIsRefused) {
  create("orders", 1, {{"max.message.bytes", "1000"}});
  const auto producer = must(client.produce());
  const base::Result<int64_t> refused =
      producer->send_and_wait(producer->topic("orders"), {.value = base::random_hex(5000)});
  ASSERT_FALSE(refused);
  EXPECT_EQ(refused.error().kind, base::ErrorKind::kPermanent);
  EXPECT_FALSE(producer->send_and_wait(producer->topic("orders"), {.value = "small"}));
  EXPECT_EQ(must(client.offset_at({"orders", 0}, kLatest)), 0);
}

TEST_P(ClientTest, AReaderStartsWithinABatchAndTellsOfTheEndAndOfNews) {
  create("orders");
  append("orders", {"a", "b", "c"});
  std::atomic<int> wakes = 0;
  int64_t end = -1;
  const auto reader =
      must(client.read({{{"orders", 0}, 1}}, {.on_ready = [&] { ++wakes; },
                                              .at_end = [&](const auto& /*partition*/, int64_t at) { end = at; }}));
  EXPECT_THAT(take(*reader, 2), ElementsAre("b", "c"));
  ASSERT_TRUE(eventually([&] { return !must(reader->next({})) && end == 3; }));
  const int before = wakes;
  append("orders", {"d"});
  ASSERT_TRUE(eventually([&] { return wakes > before; }));
  EXPECT_THAT(take(*reader, 1), ElementsAre("d"));
  EXPECT_EQ(must(client.offset_at({"orders", 0}, base::unix_ms() + 60'000)), 4);
}

TEST_P(ClientTest, ACommittedReaderSkipsWhatIsAbortedAndWaitsForWhatIsOpen) {
  create("orders");
  support::TransactionalProducer producer(address.text(), "shop");
  producer.begin("orders", {"a"});
  producer.commit();
  producer.begin("orders", {"aborted", "too"});
  append("orders", {"b"});
  producer.abort();
  producer.begin("orders", {"c"});
  append("orders", {"d"});

  const Offsets start = {{{"orders", 0}, 0}};
  Texts scanned;
  const auto keep = [&](const Message& message) -> base::Result<> {
    scanned.emplace_back(message.value());
    return {};
  };
  must(client.scan(start, {{{"orders", 0}, 8}}, keep, true));
  EXPECT_THAT(scanned, ElementsAre("a", "b"));
  EXPECT_THAT(take(*must(client.read(start)), 6), ElementsAre("a", "aborted", "too", "b", "c", "d"));
  const auto reader = must(client.read(start, {.read_committed = true}));
  EXPECT_THAT(take(*reader, 2), ElementsAre("a", "b"));
  producer.commit();
  EXPECT_THAT(take(*reader, 2), ElementsAre("c", "d"));
}

TEST_P(ClientTest, AReaderNeverSkipsWhatRetentionHasRemoved) {
  create("orders");
  append("orders", {"a", "b", "c"});
  must(client.delete_records_before({"orders", 0}, 2));
  EXPECT_EQ(must(client.offset_at({"orders", 0}, kEarliest)), 2);
  const base::Result<Message> failed = must(client.read({{{"orders", 0}, 0}}))->next(base::Seconds(30));
  EXPECT_THAT(error_of(failed), HasSubstr("no longer holds the next record"));

  bool told = false;
  const auto reader =
      must(client.read({{{"orders", 0}, 0}}, {.out_of_range = [&](const auto& /*partition*/) { told = true; }}));
  EXPECT_TRUE(eventually([&] { return !must(reader->next({})) && told; }));
}

TEST_P(ClientTest, AReaderThatStandsStillHoldsBackNoOtherAndMissesNothing) {
  create("orders");
  create(kControlTopic);
  const auto still = must(client.read({{{"orders", 0}, 0}}, {.prefetch_bytes = 64 << 10}));
  const auto moving = must(client.read({{{"orders", 0}, 0}}));
  Texts values;
  for (int index = 0; index < 40; ++index) {
    append("orders", {values.emplace_back(base::random_hex(50'000))});
    ASSERT_TRUE(take(*moving, 1) == Texts{values.back()});
  }
  EXPECT_TRUE(take(*still, values.size()) == values);
}

TEST_P(ClientTest, FollowersShareTheNewestRecordOfEachKeyUntilTheTopicIsMadeAnew) {
  const auto follow = [&] { return must(client.follow("settings", TopicCache::Keep::kNewestOfEachKey)); };
  const auto set = [&](std::string_view key, std::string_view value) {
    const auto producer = must(client.produce());
    must(producer->send_and_wait(producer->topic("settings"), {.key = key, .value = value}));
  };
  create("settings");
  const auto first = follow();
  for (const auto& [key, value] : {std::pair("a", "1"), {"b", "2"}, {"a", "3"}}) {
    set(key, value);
    EXPECT_THAT(take(*first, 1), ElementsAre(value));
  }
  EXPECT_THAT(take(*follow(), 2), ElementsAre("2", "3"));
  must(client.delete_topic("settings"));
  create("settings");
  set("c", "4");
  EXPECT_THAT(take(*follow(), 1), ElementsAre("4"));
}

TEST_P(ClientTest, SaysSoWhenNoBrokerAnswers) {
  node.reset();
  const base::Result<Metadata> failed = client.with_timeout(base::Millis(300)).metadata();
  ASSERT_THAT(error_of(failed), HasSubstr("the brokers do not answer"));
  EXPECT_EQ(failed.error().kind, base::ErrorKind::kTransient);
}

INSTANTIATE_TEST_SUITE_P(Backends, ClientTest, testing::Values(BackendKind::kNative, BackendKind::kRdKafka),
                         backend_name);

class NativeClientTest : public ClientTest {};

TEST_P(NativeClientTest, ManyReadersOfATopicCostOneFetch) {
  constexpr int kReaders = 50;
  create("orders");
  std::vector<std::unique_ptr<Reader>> readers;
  readers.reserve(kReaders);
  for (int index = 0; index < kReaders; ++index) readers.push_back(must(client.read({{{"orders", 0}, 0}})));
  append("orders", {"first"});
  for (const auto& reader : readers) ASSERT_THAT(take(*reader, 1), ElementsAre("first"));

  const std::string value = base::random_hex(100'000);
  const uint64_t before = broker::traffic().sent_bytes;
  append("orders", {value});
  for (const auto& reader : readers) ASSERT_TRUE(take(*reader, 1) == Texts{value});
  EXPECT_LT(broker::traffic().sent_bytes - before, 2 * value.size());
}

TEST_P(NativeClientTest, AReaderFailsWhenItsTopicIsMadeAnew) {
  create("orders");
  append("orders", {"old"});
  const auto reader = must(client.read({{{"orders", 0}, 0}}));
  ASSERT_THAT(take(*reader, 1), ElementsAre("old"));
  must(client.delete_topic("orders"));
  create("orders");
  append("orders", {"new", "newer"});
  EXPECT_THAT(error_of(reader->next(base::Seconds(30))), HasSubstr("cannot read partition 0 of topic orders"));
}

TEST_P(NativeClientTest, AReaderGetsWhatLiesBeforeADamagedBatchAndNothingBeyond) {
  create("orders");
  for (const char* value : {"first", "second", "third", "fourth"}) append("orders", {value});
  int damaged_files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder.path())) {
    if (!entry.is_regular_file() || !entry.path().string().contains("orders")) continue;
    const size_t at = must(base::read_file(entry.path())).find("third");
    if (at == std::string::npos) continue;
    std::fstream(entry.path(), std::ios::in | std::ios::out).seekp(static_cast<std::streamoff>(at)).put('X');
    ++damaged_files;
  }
  ASSERT_EQ(damaged_files, 1);
  const auto reader = must(client.read({{{"orders", 0}, 0}}));
  ASSERT_THAT(take(*reader, 2), ElementsAre("first", "second"));
  for (int call = 0; call < 2; ++call)
    EXPECT_THAT(error_of(reader->next(base::Seconds(30))), HasSubstr("the record batch at offset 2 is damaged"));
}

INSTANTIATE_TEST_SUITE_P(Backends, NativeClientTest, testing::Values(BackendKind::kNative), backend_name);

}  // namespace
}  // namespace stream
