#include <filesystem>

#include "base/text/text.h"
#include "tests/e2e/random_workload.h"
#include "tests/e2e/rig.h"
#include "tests/support/clients.h"

namespace e2e {
namespace {

using base::Json;

/// The limit makes each copy take several chunks, and last long enough to be interrupted.
constexpr const char* kCopyKeys = ", exclude_tables: [audit.*], copy: {workers: 3, rate_limit: 900}";

/// Follows the topics as a consumer would, and checks each old row against the key's last event and the database's own.
class ChangeHistory {
 public:
  /// Takes in the events since the last call. If `complete`, the tables without schema changes must lack no value.
  void review(const std::string& brokers, Database& source, bool complete) {
    truths_.clear();
    const base::pg::Rows rows = source("delete from audit.old_rows returning xid, old");
    for (int row = 0; row < rows.size(); ++row) {
      Json old = must(Json::parse(rows.view(row, 1)));
      truths_[rows.text(row, 0) + " " + old["id"].text()].push_back(std::move(old));
    }
    for (const auto& [topic, info] : must(support::rdkafka_client({brokers}).topics())) {
      if (!topic.starts_with("shop.public.") || topic.ends_with("heartbeat")) continue;
      for (const LoggedEvent& event : read_topic(brokers, topic, &offsets_)) {
        take(topic.substr(topic.rfind('.') + 1), event, complete);
        if (testing::Test::HasFailure()) return;
      }
    }
  }

  int old_rows = 0;
  int links = 0;

 private:
  struct Partition {
    std::string position;
    uint32_t generation = 0;
    std::map<std::string, Json> rows;
  };

  static bool agrees(const Json& before, const Json& other, const std::function<bool(const std::string&)>& counts) {
    return std::ranges::all_of(
        before.keys(), [&](const std::string& column) { return !counts(column) || before[column] == other[column]; });
  }

  void take(const std::string& table, const LoggedEvent& event, bool complete) {
    SCOPED_TRACE(table + " " + event.value.dump());
    Partition& partition = partitions_[{table, event.partition}];
    EXPECT_LT(std::exchange(partition.position, event.position), event.position);
    // Changes were lost between generations.
    if (std::exchange(partition.generation, event.stamp.position.generation) != event.stamp.position.generation)
      partition.rows.clear();
    const Json& before = event.value["before"];
    const Json& after = event.value["after"];
    if (event.op() == "t" && (!event.stamp.resync || table == "parts")) partition.rows.clear();
    if (!before.is_null() && !event.stamp.resync) {
      ++old_rows;
      // The stream shows no trace of a renamed enum label, so for a moment an old row can have the old one.
      const std::vector<Json>& truths = truths_[event.value["source"]["txId"].text() + " " + before["id"].text()];
      EXPECT_TRUE(std::ranges::any_of(truths,
                                      [&](const Json& truth) {
                                        return agrees(before, truth,
                                                      [](const std::string& column) { return column != "xmood"; });
                                      }))
          << "the old row was one of " << Json::array(truths).dump();
    }
    if (complete && (table == "steady" || table == "pairs") && event.op() != "t") {
      for (const Json* row : {&before, &after}) EXPECT_TRUE(row->is_null() || (row->has("n") && row->has("body")));
    }
    if (table == "bag" || table == "heir" || table.starts_with("spare") || event.op() == "t") return;
    if (const auto last = partition.rows.find(event.key); last != partition.rows.end() && !before.is_null()) {
      ++links;
      // A schema change can give a column new values without an event.
      EXPECT_TRUE(
          agrees(before, last->second,
                 [&](const std::string& column) { return !column.starts_with('x') && last->second.has(column); }))
          << "the key's last event had " << last->second.dump();
    }
    after.is_null() ? void(partition.rows.erase(event.key)) : void(partition.rows[event.key] = after);
  }

  stream::Offsets offsets_;
  std::map<std::string, std::vector<Json>> truths_;
  std::map<std::pair<std::string, int32_t>, Partition> partitions_;
};

class Random : public Rig {
 protected:
  /// Kills, restarts and copies again, for one round.
  void disturb(base::Millis duration) {
    for (const base::Instant end = base::now() + duration; base::now() < end;) {
      std::this_thread::sleep_for(base::Millis(random() % 1800));
      const uint64_t dice = random() % 8;
      if (dice < 3) {
        // It is refused while the node starts.
        const char* table = std::array{"steady", "pairs", "bag", "*"}[random() % 4];
        resyncs +=
            support::run_waltide({"resync", "shop", "--table", table, "--server", node.server()}).status == 0 ? 1 : 0;
      } else if (dice < 6) {
        restart(dice == 3 ? SIGTERM : SIGKILL,
                [&] { std::this_thread::sleep_for(base::Millis(random() % 2 * (random() % 1500))); });
      }
    }
  }

  void restart(int signal, const std::function<void()>& meanwhile) {
    node.end(signal);
    ++restarts;
    meanwhile();
    source_keys = fmt::format("{}, catch_up: {}", kCopyKeys, random() % 2 == 0 ? "never" : "2kB");
    launch();
  }

  void lose_state(bool slot) {
    restart(SIGKILL, [&] {
      if (!slot) return void(std::filesystem::remove_all(node.data_dir() + "/rows"));
      ASSERT_TRUE(eventually(
          [&] { return source.value_or_error("select pg_drop_replication_slot('waltide_store_shop')").empty(); }));
    });
  }

  const uint64_t seed = support::test_seed();
  std::mt19937_64 random{seed};
  int resyncs = 0;
  int restarts = 0;
};

TEST_F(Random, ChangesSchemaChangesCopiesAndKillsLeaveATrueLogAndAnEqualReplica) {
  const char* asked = std::getenv("WALTIDE_SOAK_SECONDS");
  const base::Instant end = base::now() + base::Seconds(asked == nullptr ? 0 : base::parse_number<int>(asked).value());
  RandomWorkload workload(source.url(), seed);
  target_additions = RandomWorkload::tables_that_go();
  source_keys = kCopyKeys;
  launch();
  ChangeHistory historian;
  for (int round = 0; round < 4 || base::now() < end; ++round) {
    const bool loses_state = round % 4 >= 2;
    workload.start();
    if (loses_state) lose_state(round % 4 == 3);
    disturb(base::Seconds(asked == nullptr ? 4 : 15));
    workload.stop();
    node.await_state("shop", "streaming");
    sync();
    node.await_state("shop", "streaming");
    const std::string family = "select count(*) || ' ' || coalesce(sum(n), 0) from shifting";
    EXPECT_TRUE(eventually([&] { return target.value(family) == source.value(family); }));
    historian.review(node.brokers(), source, round > 0 && !loses_state);
    ASSERT_FALSE(HasFailure()) << "in round " << round;
  }
  fmt::print(
      "{} commits, {} schema changes, {} restarts, {} requests to copy, {} old rows checked, {} against the last "
      "event\n",
      workload.commits(), workload.schema_changes(), restarts, resyncs, historian.old_rows, historian.links);
  EXPECT_GT(workload.schema_changes(), 0);
  EXPECT_GT(historian.links, 0);
}

}  // namespace
}  // namespace e2e
