#include "tests/support/clients.h"

#include <gmock/gmock.h>

#include <thread>

#include "base/text/text.h"
#include "stream/group_lag.h"
#include "tests/cluster_rig/local_cluster.h"
#include "tests/interop/client_run.h"

namespace interop {
namespace {

using support::must;
using testing::HasSubstr;

constexpr base::Seconds kWaitTimeout{120};

struct Library {
  const char* name;
  Words (*driver)();
  Words codecs = {"none", "gzip", "snappy", "lz4", "zstd"};
  bool deletes_records_and_groups = true;
};

Words python(const std::string& interpreter, const char* script) {
  return {interpreter, "-u", source_folder() / "tests/interop/python" / script};
}

const Library kDebianLibrdkafka{.name = "DebianLibrdkafka",
                                .driver = [] { return python("/usr/bin/python3", "librdkafka_driver.py"); },
                                .deletes_records_and_groups = false};
const Library kNewestLibrdkafka{
    "NewestLibrdkafka", [] { return python(source_folder() / "build/venv/bin/python", "librdkafka_driver.py"); }};
const Library kKafkaPython{"KafkaPython",
                           [] { return python(source_folder() / "build/venv/bin/python", "kafka_python_driver.py"); }};
const Library kJava{"Java", [] { return own_java_command("Driver"); }};
const Library kFranzGo{"FranzGo", [] { return Words{peer_folder("go") / "franz"}; }};
const Library kSarama{"Sarama", [] { return Words{peer_folder("go") / "sarama"}; }};
const Library kKafkaJs{.name = "KafkaJs",
                       .driver = [] { return Words{"node", peer_folder("node") / "driver.js"}; },
                       .codecs = {"none", "gzip", "snappy"}};

using Case = std::tuple<const Library*, int>;

class Clients : public testing::TestWithParam<Case> {
 protected:
  Clients() {
    if (nodes == 1) cluster[1].launch({"serve"});
    cluster.start();
    if (nodes > 1) cluster.await_rest();
    driver.push_back(cluster.brokers().brokers);
  }

  std::string run(const Words& command) {
    Words words = driver;
    words.insert(words.end(), command.begin(), command.end());
    const base::Finished finished = must(base::run_command({words}, {}, kWaitTimeout));
    if (finished.status != 0) throw std::runtime_error(command[0] + " failed: " + finished.output + finished.errors);
    return finished.output;
  }

  static void await(const char* what, const std::function<bool()>& condition) {
    // Each look reads all that the clients have printed, so it is not repeated as often as others are.
    for (const base::Instant deadline = base::now() + kWaitTimeout; !condition();) {
      if (base::now() > deadline) throw std::runtime_error(std::string("waited in vain for ") + what);
      std::this_thread::sleep_for(base::Millis(300));
    }
  }

  /// Until each partition has had some more rounds of records, with every codec.
  void await_progress(ClientRun& producer) const {
    const size_t goal = producer.records().size() + 30 * library.codecs.size();
    await("more acknowledgements", [&] { return producer.records().size() >= goal; });
  }

  /// Each node leads one partition, so this takes a leader away too.
  void kill_coordinator(ClientRun& producer) {
    rig::Node& node = cluster[must(groups().describe_group("readers")).coordinator];
    node.end(SIGKILL);
    cluster.await("new leaders", [](const base::Json& view) { return view["partitions"]["displaced"].integer() > 0; });
    await_progress(producer);
  }

  /// Writes and reads through a rebalance, and with three nodes through the loss of one. Gives what the topic holds.
  std::map<Place, StoredRecord> exchange_records() {
    ClientRun producer(driver, "produce", library.codecs);
    ClientRun first(driver, "consume");
    await("the first consumer", [&] { return first.assigned().size() == 3 && !first.records().empty(); });
    ClientRun second(driver, "consume");
    await("a rebalance", [&] {
      std::set<int32_t> one = first.assigned();
      std::set<int32_t> other = second.assigned();
      one.merge(other);
      return one.size() == 3 && other.empty() && !second.records().empty();
    });
    await_progress(producer);
    if (nodes > 1) kill_coordinator(producer);
    EXPECT_EQ(producer.stop(), 0);

    const auto acked = producer.records();
    const std::set<std::pair<Place, std::string>> written(acked.begin(), acked.end());
    await("the group to read exactly what was acknowledged", [&] {
      std::set<std::pair<Place, std::string>> read;
      for (ClientRun* consumer : {&first, &second})
        std::ranges::copy(consumer->records(), std::inserter(read, read.end()));
      return read == written;
    });
    EXPECT_EQ(second.stop(), 0);
    await("the first consumer to take over", [&] { return first.assigned().size() == 3; });
    EXPECT_EQ(first.stop(), 0);
    cluster.start();
    if (nodes > 1) cluster.await_rest();

    const auto stored = stored_records(must(base::Address::parse(cluster[1].brokers())), "orders");
    EXPECT_EQ(stored.size(), acked.size());
    for (const auto& [place, key] : acked) EXPECT_EQ(stored.at(place).key, key);
    return stored;
  }

  void check_records(const std::map<Place, StoredRecord>& stored) const {
    std::set<std::string> codecs;
    std::map<std::pair<int32_t, std::string>, int> last_numbers;
    for (const auto& [place, record] : stored) {
      const std::vector<std::string_view> parts = base::split(record.key, '-');
      const int number = base::parse_number<int>(parts.at(1)).value();
      ASSERT_EQ(record.codec, parts[0]);
      ASSERT_TRUE(record.idempotent);
      ASSERT_EQ(record.value, base::join(Words(30, record.key), ""));
      ASSERT_LE(std::exchange(last_numbers[{place.first, record.codec}], number + 1), number) << "out of order";
      codecs.insert(record.codec);
    }
    EXPECT_THAT(codecs, testing::UnorderedElementsAreArray(library.codecs));
  }

  void seek_by_time(const std::map<Place, StoredRecord>& stored) {
    const int64_t time = stored.at({0, 2 * library.codecs.size() * 2}).timestamp;
    const std::string found = run({"seek", std::to_string(time)});
    for (const int32_t partition : {0, 1, 2}) {
      const auto first = std::ranges::find_if(
          stored, [&](const auto& entry) { return entry.first.first == partition && entry.second.timestamp >= time; });
      EXPECT_THAT(found, HasSubstr(fmt::format("found {} {}\n", partition, first->first.second)));
    }
  }

  void manage_and_remove(size_t records) {
    EXPECT_EQ(run({"manage"}),
              fmt::format("brokers {}\npartitions 3\nretention 3600000\ngroup readers\nstate Empty\ncommitted {}\n",
                          nodes, records));
    const auto admin = support::rdkafka_client(cluster.brokers()).with_timeout(kWaitTimeout);
    EXPECT_EQ(must(admin.topics()).at("orders").partitions, 4);
    EXPECT_EQ(must(admin.topic_settings(Words{"orders"})).at("orders").at("retention.ms"), "7200000");
    EXPECT_EQ(must(admin.offset_at({"orders", 0}, stream::kEarliest)), library.deletes_records_and_groups ? 1 : 0);
    run({"remove"});
    EXPECT_FALSE(must(admin.topics()).contains("orders"));
    EXPECT_EQ(must(groups().list_groups()).empty(), library.deletes_records_and_groups);
  }

  /// The driver aborts one record, and commits another.
  void transact() {
    must(groups().create_topics(std::vector<stream::NewTopic>{{"books", 1}}));
    run({"transact"});
    const auto read = [&](const std::string& isolation) {
      return must(base::run_command({{"kcat", "-b", cluster.brokers().brokers, "-C", "-t", "books", "-e", "-X",
                                      "isolation.level=" + isolation}}))
          .output;
    };
    await("the committed record", [&] { return read("read_committed") == "kept\n"; });
    EXPECT_EQ(read("read_uncommitted"), "lost\nkept\n");
  }

  stream::Client groups() const { return support::rdkafka_client(cluster.brokers()).with_timeout(kWaitTimeout); }

  const Library& library = *std::get<0>(GetParam());
  const int nodes = std::get<1>(GetParam());
  rig::LocalCluster cluster{nodes};
  Words driver = library.driver();
};

TEST_P(Clients, WriteReadSeekAndManage) {
  run({"create", std::to_string(nodes)});
  const std::map<Place, StoredRecord> stored = exchange_records();
  check_records(stored);
  seek_by_time(stored);
  transact();
  manage_and_remove(stored.size());
}

std::string name_of(const testing::TestParamInfo<Case>& info) {
  return fmt::format("{}On{}", std::get<0>(info.param)->name, std::get<1>(info.param) == 1 ? "OneNode" : "ThreeNodes");
}

INSTANTIATE_TEST_SUITE_P(Quick, Clients, testing::Values(Case{&kNewestLibrdkafka, 3}, Case{&kKafkaPython, 1}), name_of);
INSTANTIATE_TEST_SUITE_P(Rest, Clients, testing::Values(Case{&kNewestLibrdkafka, 1}, Case{&kKafkaPython, 3}), name_of);
INSTANTIATE_TEST_SUITE_P(Each, Clients,
                         testing::Combine(testing::Values(&kDebianLibrdkafka, &kJava, &kFranzGo, &kSarama, &kKafkaJs),
                                          testing::Values(1, 3)),
                         name_of);

}  // namespace
}  // namespace interop
