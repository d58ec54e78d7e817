#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/interop/jobs/topic_reader.h"
#include "tests/interop/jobs/trading_shop.h"

namespace interop {
namespace {

using support::must;

/// The job of examples/flink, in one process that is the SQL client and the whole Flink cluster. The parameter is the
/// encoding of the table's topic.
class Flink : public TradingShop, public testing::WithParamInterface<std::string> {
 protected:
  /// A copy of an example that has this cluster's addresses in place of the default ones.
  [[nodiscard]] std::string addressed(const std::string& name) {
    std::string text = must(base::read_file(source_folder() / "examples/flink" / name));
    const std::map<std::string, std::string> addresses = {{"'127.0.0.1:9092'", "'" + brokers + "'"},
                                                          {"http://127.0.0.1:8470/", cluster[1].server() + "/"}};
    for (const auto& [usual, actual] : addresses) {
      for (size_t at = 0; (at = text.find(usual, at)) != std::string::npos; at += actual.size()) {
        text.replace(at, usual.size(), actual);
      }
    }
    must(base::write_file(folder.path() / name, text));
    return folder.path() / name;
  }

  /// The complete checkpoint with the highest number, of any run so far.
  [[nodiscard]] std::optional<std::filesystem::path> last_checkpoint() const {
    std::map<int, std::filesystem::path> complete;
    std::error_code gone;
    for (const auto& run : std::filesystem::directory_iterator(folder.path() / "checkpoints", gone)) {
      for (const auto& entry : std::filesystem::directory_iterator(run, gone)) {
        const std::string name = entry.path().filename();
        if (name.starts_with("chk-") && exists(entry.path() / "_metadata", gone)) {
          complete[std::stoi(name.substr(4))] = entry;
        }
      }
    }
    return complete.empty() ? std::nullopt : std::optional(complete.rbegin()->second);
  }

  /// Starts the job, from its last checkpoint if it has one.
  void start_job() {
    const std::string temporary = folder.path();
    Words command = {peer_folder("flink") / "home/bin/sql-client.sh",
                     "-i",
                     addressed("orders-" + GetParam() + ".sql"),
                     "-f",
                     addressed("revenue.sql"),
                     "--history",
                     temporary + "/history"};
    Words settings = {
        "execution.target=local",      "table.dml-sync=true",
        "parallelism.default=2",       "taskmanager.numberOfTaskSlots=2",
        "rest.bind-address=127.0.0.1", "execution.checkpointing.dir=file://" + temporary + "/checkpoints"};
    if (const auto checkpoint = last_checkpoint()) {
      settings.push_back("execution.state-recovery.path=file://" + checkpoint->string());
    }
    for (const std::string& setting : settings) command.push_back("-D" + setting);
    const std::string options = fmt::format(
        "-Xrs -Xmx700m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Djava.io.tmpdir={} "
        "-Dlog4j2.configurationFile={}/tests/interop/jobs/flink-log4j.properties",
        temporary, source_folder().string());
    job.emplace(command, Words{"FLINK_LOG_DIR=" + temporary, "JVM_ARGS=" + options});
  }

  void await_checkpoint() {
    const auto before = last_checkpoint();
    job->await("a checkpoint", [&] { return last_checkpoint() != before; });
  }

  void await_progress() {
    await_checkpoint();
    paid_orders->await_more(*job, 3);
  }

  /// Kills the job the moment that a checkpoint is complete, and restores it. True if the kill came before the job had
  /// committed that checkpoint's records, so that the restored job had to.
  bool kill_after_a_checkpoint() {
    const auto before = last_checkpoint();
    for (const base::Instant deadline = base::now() + kJobTimeout; last_checkpoint() == before;) {
      if (base::now() > deadline) throw std::runtime_error("waited in vain for a checkpoint");
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    job.reset();
    const TextRecords written = read_text_topic(brokers, "paid-orders", Isolation::kReadUncommitted);
    const TextRecords committed = read_text_topic(brokers, "paid-orders");
    start_job();
    await_progress();
    TextRecords kept;
    std::ranges::set_intersection(written, paid_orders->records(), std::back_inserter(kept));
    return kept.size() > committed.size();
  }

  /// The last row of each customer who has one, as "CUSTOMER ORDERS CENTS".
  [[nodiscard]] static std::set<std::string> latest_revenue(const TextRecords& records) {
    std::map<std::string, std::string> latest;
    for (const TextRecord& record : records) latest[record.key] = record.value;
    std::set<std::string> rows;
    for (const auto& [key, value] : latest) {
      if (value.empty()) continue;
      const base::Json row = must(base::Json::parse(value));
      rows.insert(fmt::format("{} {} {}", row["customer_id"].integer(), row["orders"].integer(),
                              std::llround(std::stod(row["total"].dump()) * 100)));
    }
    return rows;
  }

  /// The changelog's operations, as "OP ID".
  [[nodiscard]] static std::multiset<std::string> operations(const TextRecords& records) {
    std::multiset<std::string> found;
    for (const TextRecord& record : records) {
      found.insert(fmt::format("{} {}", must(base::Json::parse(record.value))["op"].text(),
                               must(base::Json::parse(record.key))["id"].integer()));
    }
    return found;
  }

  void expect_exact_results() {
    const Words changes = rows_of(
        "select 'c', id from public.ever_paid union all "
        "select 'd', id from public.ever_paid where id not in (select id from public.orders)");
    const Words totals = rows_of(
        "select customer_id, count(*), (sum(total) * 100)::bigint from public.orders where status = 'paid' group by 1");
    const std::set<std::string> expected_revenue(totals.begin(), totals.end());
    job->await("the last change", [&] { return paid_orders->records().size() >= changes.size(); });
    // The other sink has committed the same checkpoint by the time that two more are complete.
    for (int more = 0; more < 2; ++more) await_checkpoint();
    EXPECT_EQ(operations(paid_orders->final_records()), std::multiset(changes.begin(), changes.end()));
    EXPECT_EQ(latest_revenue(revenue->final_records()), expected_revenue);
  }

  std::optional<TopicFollower> revenue;
  std::optional<TopicFollower> paid_orders;
  std::optional<Job> job;
};

TEST_P(Flink, WritesExactlyOnceThroughKillsOfBrokersAndOfTheJob) {
  open("examples/flink/source-" + GetParam() + ".yaml");
  for (const char* topic : {"revenue", "paid-orders"}) cluster.create_topic({topic, 3});
  revenue.emplace(brokers, "revenue");
  paid_orders.emplace(brokers, "paid-orders");
  start_job();
  await_progress();
  kill_each_node([this] { await_progress(); });

  // Between checkpoints, the restored job has to abort what this one has written since the last.
  job->await("an open transaction", [&] {
    const size_t written = read_text_topic(brokers, "paid-orders", Isolation::kReadUncommitted).size();
    return written > read_text_topic(brokers, "paid-orders").size();
  });
  job.reset();
  start_job();
  await_progress();

  // The commit follows its checkpoint within milliseconds, so a kill can come too late. The results of each count.
  for (int kills = 1; !kill_after_a_checkpoint(); ++kills) ASSERT_LT(kills, 8) << "No kill came before the commit.";

  stop_trading();
  expect_exact_results();
}

INSTANTIATE_TEST_SUITE_P(Each, Flink, testing::Values("json", "avro"), [](const auto& each) { return each.param; });

}  // namespace
}  // namespace interop
