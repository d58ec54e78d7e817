#include <gmock/gmock.h>

#include "tests/interop/jobs/number_feed.h"
#include "tests/interop/jobs/topic_reader.h"

namespace interop {
namespace {

using support::must;

class KafkaStreams : public testing::Test {
 protected:
  KafkaStreams() {
    cluster.start();
    cluster.await_rest();
    for (const char* topic : {"numbers", "totals"}) cluster.create_topic({topic, 3});
    cluster.await_rest();
  }

  /// An instance that has run before finds its state folder as the kill left it.
  [[nodiscard]] std::unique_ptr<Job> start(const std::string& instance) const {
    const std::string path = fmt::format("{}/*:{}/*:{}", peer_folder("kafka").string(), peer_folder("streams").string(),
                                         peer_folder("java").string());
    // RocksDB unpacks its library into the temporary folder, and a killed JVM leaves it there.
    auto job = std::make_unique<Job>(java_command("StreamsTotals", {brokers, folder.path() / instance},
                                                  {"-cp", path, "-Djava.io.tmpdir=" + folder.path().string()}));
    job->await("Streams to run", [&] { return job->count("RUNNING") > 0; });
    return job;
  }

  /// Each digit's count must rise in steps of one, and each step must add another of its numbers to the sum.
  static void expect_exact_totals(const TextRecords& numbers, const TextRecords& totals) {
    std::map<std::string, std::multiset<int64_t>> expected;
    for (const TextRecord& number : numbers) {
      expected[number.value.substr(number.value.size() - 1)].insert(std::stoll(number.value));
    }
    std::map<std::string, std::multiset<int64_t>> added;
    std::map<std::string, int64_t> sums;
    for (const TextRecord& total : totals) {
      const int64_t sum = std::stoll(total.value.substr(total.value.find(' ')));
      added[total.key].insert(sum - std::exchange(sums[total.key], sum));
      ASSERT_EQ(std::stoull(total.value), added[total.key].size()) << total;
    }
    EXPECT_EQ(added, expected);
  }

  rig::LocalCluster cluster{3};
  const std::string brokers = cluster.brokers().brokers;
  base::TempDir folder = must(base::TempDir::create("waltide-streams"));
};

TEST_F(KafkaStreams, TotalsAreExactThroughKillsOfBrokersAndInstances) {
  TopicFollower totals(brokers, "totals");
  std::jthread feed = feed_numbers(cluster.brokers());
  std::unique_ptr<Job> running = start("first");
  totals.await_more(*running, 10);
  kill_each_node(cluster, [&] { cluster.start(); }, [&] { totals.await_more(*running, 10); });

  // The other instance joins, and then takes over the tasks of the killed one from their changelogs.
  for (const char* instance : {"second", "first"}) {
    std::unique_ptr<Job> other = start(instance);
    totals.await_more(*other, 10);
    running = std::move(other);
    totals.await_more(*running, 10);
  }

  feed = {};
  const TextRecords numbers = read_text_topic(brokers, "numbers");
  running->await("a total for each number", [&] { return totals.records().size() >= numbers.size(); });
  expect_exact_totals(numbers, totals.final_records());
}

}  // namespace
}  // namespace interop
