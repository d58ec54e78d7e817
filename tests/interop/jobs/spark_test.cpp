#include <gmock/gmock.h>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/interop/jobs/topic_reader.h"
#include "tests/interop/jobs/trading_shop.h"

namespace interop {
namespace {

using support::must;

/// The jobs of examples/spark.
class Spark : public TradingShop {
 protected:
  [[nodiscard]] base::Command submit(const std::string& script, const Words& arguments) const {
    const std::string temporary = folder.path();
    Words words = {peer_folder("spark") / "bin/spark-submit",
                   "--master=local[2]",
                   "--driver-memory=600m",
                   "--driver-class-path",
                   peer_folder("spark-connectors") / "*",
                   "--driver-java-options",
                   "-Xrs -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Djava.io.tmpdir=" + temporary};
    for (const std::string& setting : Words{"spark.ui.enabled=false", "spark.log.level=WARN",
                                            "spark.sql.shuffle.partitions=2", "spark.sql.warehouse.dir=" + temporary}) {
      words.insert(words.end(), {"--conf", setting});
    }
    words.push_back(source_folder() / script);
    words.insert(words.end(), arguments.begin(), arguments.end());
    return {words,
            {"SPARK_LOCAL_IP=127.0.0.1", "PYSPARK_PYTHON=" + (peer_folder("spark") / "bin/python").string(),
             "PYSPARK_DRIVER_PYTHON=" + (peer_folder("spark") / "bin/python").string()}};
  }

  /// Kills the job if it runs, and starts it from its checkpoint.
  void restart() {
    const base::Command command = submit("examples/spark/archive_orders.py", {brokers, folder.path()});
    job.emplace(command.arguments, command.environment);
  }

  /// The lines that a batch job prints.
  [[nodiscard]] Words run(const std::string& script) const {
    const base::Finished finished = must(base::run_command(submit(script, {folder.path()}), {}, kJobTimeout));
    EXPECT_EQ(finished.status, 0) << finished.errors;
    const std::vector<std::string_view> lines = base::split(base::trim(finished.output), '\n');
    return {lines.begin(), lines.end()};
  }

  /// How many records the checkpoint says are stored. The last line of a batch's file has its end offsets.
  [[nodiscard]] size_t archived() const {
    const std::filesystem::path checkpoint = folder.path() / "checkpoint";
    int last = -1;
    std::error_code absent;
    for (const auto& file : std::filesystem::directory_iterator(checkpoint / "commits", absent)) {
      last = std::max(last, base::parse_number<int>(file.path().filename().string()).value_or(-1));
    }
    if (last < 0) return 0;
    const std::string batch = must(base::read_file(checkpoint / "offsets" / std::to_string(last)));
    const base::Json ends = must(base::Json::parse(batch.substr(batch.rfind('\n') + 1)));
    size_t records = 0;
    for (const char* partition : {"0", "1", "2"}) records += ends["shop.public.orders"][partition].integer();
    return records;
  }

  /// Until the job has stored a record that is yet to be written.
  void await_progress() {
    const size_t written = read_text_topic(brokers, "shop.public.orders").size();
    job->await("more events in the archive", [&] { return archived() > written; });
  }

  std::optional<Job> job;
};

TEST_F(Spark, ArchivesEachEventOnceThroughKillsOfBrokersAndOfTheJob) {
  open("examples/spark/source.yaml");
  restart();
  await_progress();
  shop("truncate public.orders cascade");
  kill_each_node([this] { await_progress(); });
  restart();
  await_progress();

  stop_trading();
  const std::string confirmed = fmt::format("select confirmed_flush_lsn >= '{}' from pg_replication_slots",
                                            shop.value("select pg_current_wal_lsn()"));
  job->await("the source to catch up", [&] { return shop.value(confirmed) == "t"; });
  const TextRecords events = read_text_topic(brokers, "shop.public.orders");
  job->await("all events in the archive", [&] { return archived() == events.size(); });
  job.reset();

  Words expected;
  for (const TextRecord& event : events) {
    const base::Json value = must(base::Json::parse(event.value));
    expected.push_back(fmt::format("{} {} {}", event.partition, event.offset, value["id"].text()));
  }
  EXPECT_EQ(run("tests/interop/jobs/spark_archive.py"), expected);
  EXPECT_EQ(run("examples/spark/current_orders.py"),
            rows_of("select id, customer_id, total, status from public.orders order by id"));
}

}  // namespace
}  // namespace interop
