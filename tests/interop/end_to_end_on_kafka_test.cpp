// Runs the tests of tests/e2e as they are, with their pipelines on Apache Kafka.

#include <atomic>
#include <sstream>
#include <thread>

#include "base/text/text.h"
#include "tests/interop/apache_kafka.h"
#include "tests/support/expect.h"

namespace interop {
namespace {

using support::must;

constexpr int kTestsAtOnce = 5;

/// The tests that do not apply to an outside cluster, as patterns of --gtest_filter.
const std::vector<std::string> kLeftOut = {
    // They test a node: applied pipelines, and its broker's address, disk, metrics and routes.
    "Changing.AMissingVariableStopsOnlyItsSink*",
    "Changing.ASourceWhosePlaceAStrangerHolds*",
    "Connections.AVariablesFileIsReadAgain*",
    "MachineFaults.WhatAFailedSyncCovered*",
    "Monitoring.ARequestWithAMisspeltKey*",
    "Monitoring.MetricsPassPromtool*",
    "Shop.ARemovalIsConfirmedOnATerminal",
    "Shop.StatusIsWatchedUntilASignalAndClientsAreToldTheAdvertisedAddress",
    // They copy, restore or name a data folder that holds the log.
    "Commands.AnotherClustersSlotNeedsTakeOver",
    "Faults.AnOldBackupOfTheDataFolder*",
    "Faults.SoDoesOneWhoseLogHasGrown*",
    "Identity.ASecondCopyOfTheNode*",
    "Identity.EventsAfterARestoreOfEverything*",
    "Release/Stored.*",
    // Kafka refuses a record whose time is over an hour ahead of its own, and librdkafka pauses if the clock goes back.
    "MachineFaults.AClockThatJumps*",
    // Their records are larger than this Kafka takes.
    "LargeRows.*",
};

base::Finished run_e2e(std::vector<std::string> arguments, std::vector<std::string> environment = {}) {
  arguments.insert(arguments.begin(), std::filesystem::read_symlink("/proc/self/exe").parent_path() / "e2e_tests");
  return must(base::run_command({std::move(arguments), std::move(environment)}, {}, base::Seconds(600)));
}

/// The full names of the tests that apply. WALTIDE_TEST_FILTER narrows them.
std::vector<std::string> e2e_test_names() {
  const char* chosen = std::getenv("WALTIDE_TEST_FILTER");
  std::istringstream listing(
      run_e2e({"--gtest_list_tests",
               fmt::format("--gtest_filter={}-{}", chosen != nullptr ? chosen : "*", base::join(kLeftOut, ":"))})
          .output);
  std::vector<std::string> names;
  std::string suite;
  for (std::string line; std::getline(listing, line);) {
    std::string word;
    std::istringstream(line) >> word;
    if (line.starts_with("  ")) {
      names.push_back(suite + word);
    } else {
      suite = word;
    }
  }
  return names;
}

TEST(EndToEndSuite, PassesOnApacheKafka) {
  const std::vector<std::string> names = e2e_test_names();
  ASSERT_FALSE(names.empty());
  std::atomic<size_t> next = 0;
  std::atomic<size_t> used_cluster = 0;
  const auto run_some = [&] {
    const ApacheKafka kafka(stream::Settings{{"log.segment.delete.delay.ms", "0"}});
    const stream::Client client = support::rdkafka_client(kafka.cluster());
    for (size_t at = next++; at < names.size(); at = next++) {
      ASSERT_NO_THROW(support::empty_cluster(client));
      const base::Finished run = run_e2e({"--gtest_filter=" + names[at]}, {"WALTIDE_TEST_BROKERS=" + kafka.brokers()});
      const bool passed = run.status == 0 && run.output.contains("[  PASSED  ] 1 test.");
      fmt::print("{} {}\n", passed ? "passed" : "FAILED", names[at]);
      std::fflush(stdout);
      EXPECT_TRUE(passed) << run.output << run.errors;
      if (client.has_topic("_waltide.control").value_or(false)) ++used_cluster;
    }
  };
  std::vector<std::jthread> runners(std::min<size_t>(kTestsAtOnce, names.size()));
  for (std::jthread& runner : runners) runner = std::jthread(run_some);
  runners.clear();
  // The others run no pipeline, or apply theirs to a node.
  fmt::print("{} of {} tests ran a pipeline on Kafka\n", used_cluster.load(), names.size());
  EXPECT_GT(used_cluster, 0);
}

}  // namespace
}  // namespace interop
