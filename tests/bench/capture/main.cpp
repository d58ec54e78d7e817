// Measures the way from WAL to log beside pg_recvlogical, and Debezium on Kafka. docs/operate/performance.md describes
// the method.

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/bench/capture/readers.h"
#include "tests/bench/support/measure.h"
#include "tests/bench/support/workloads.h"
#include "tests/support/clients.h"
#include "tests/support/expect.h"

namespace bench {
namespace {

using support::Database;
using support::must;
using Contenders = std::vector<std::pair<std::string, std::unique_ptr<Capturer>>>;

constexpr double kNone = NAN;

struct Source {
  explicit Source(const std::function<void(Database&)>& create_tables) {
    create_tables(database);
    database("create publication peer for all tables");
  }

  std::unique_ptr<base::ScratchPostgres> server = start_server();
  Database database{server->url()};
};

/// How many records each of the workload's tables has in the log. Nothing if the brokers do not say.
std::optional<std::map<std::string, int64_t>> count_records(const stream::Client& admin, const std::string& prefix,
                                                            const Workload& workload) {
  const auto topics = admin.topics();
  if (!topics) return std::nullopt;
  std::map<std::string, int64_t> counts;
  stream::Offsets latest;
  for (const auto& [table, changes] : workload.changes) {
    counts[table] = 0;
    const auto topic = topics->find(fmt::format("{}.public.{}", prefix, table));
    for (int32_t partition = 0; topic != topics->end() && partition < topic->second.partitions; ++partition)
      latest[{topic->first, partition}] = stream::kLatest;
  }
  const auto ends = admin.offsets_at(latest);
  if (!ends) return std::nullopt;
  for (const auto& [place, end] : *ends) counts[place.topic.substr(place.topic.rfind('.') + 1)] += end;
  return counts;
}

/// Changes a second, CPU seconds and peak megabytes. One that is resident is timed from its first record.
std::vector<double> time_backlog(Capturer& capturer, const Workload& workload,
                                 const std::map<std::string, int64_t>& copied) {
  const double cpu_before = capturer.is_resident() ? cpu_seconds(capturer.processes()) : 0;
  base::Instant started = base::now();
  capturer.start();
  const auto admin = support::rdkafka_client(capturer.cluster());
  std::map<std::string, int64_t> gained;
  await("the backlog", [&] {
    std::this_thread::sleep_for(base::Millis(10));
    const auto counts = count_records(admin, capturer.prefix(), workload);
    if (!counts) return false;
    int64_t total = 0;
    for (const auto& [table, count] : *counts)
      total += gained[table] = count - (copied.contains(table) ? copied.at(table) : 0);
    if (total == 0 && capturer.is_resident()) started = base::now();
    return total >= workload.total_changes();
  });
  const std::vector<double> figures = {static_cast<double>(workload.total_changes()) / seconds_since(started),
                                       cpu_seconds(capturer.processes()) - cpu_before, memory_mb(capturer.processes())};
  if (gained != workload.changes) throw std::runtime_error("the log does not have one event for each change");
  capturer.stop();
  return figures;
}

double time_recvlogical(Database& source, const std::string& end, const Workload& workload) {
  const base::Instant started = base::now();
  run_to_success({{must(base::ScratchPostgres::find_program("pg_recvlogical")), "--dbname", source.url(), "--slot=peer",
                   "--start", "--no-loop", "--endpos", end, "--fsync-interval=0", "-oproto_version=1",
                   "-opublication_names=peer", "--file=/dev/null"}});
  const double rate = static_cast<double>(workload.total_changes()) / seconds_since(started);
  if (source(fmt::format("select from pg_stat_replication_slots where slot_name = 'peer' and total_txns > 0")).empty())
    throw std::runtime_error("pg_recvlogical read nothing");
  return rate;
}

void measure_backlog(const Workload& workload, Contenders& contenders, Table* table) {
  Source source(workload.create_tables);
  std::map<std::string, int64_t> rows;
  for (const auto& [name, changes] : workload.changes)
    rows[name] = source.database("select count(*) from " + name).number(0, 0);
  for (auto& [name, capturer] : contenders) capturer->prepare(source.database);
  source.database("select pg_create_logical_replication_slot('peer', 'pgoutput')");
  workload.make_backlog(source.database);
  const std::string end = source.database.value("select pg_logical_emit_message(true, 'end', '')");
  source.database("vacuum analyze");
  source.database("checkpoint");
  ::sync();
  const double peer_rate = time_recvlogical(source.database, end, workload);
  if (table != nullptr)
    table->add(workload.name + ", `pg_recvlogical`", {peer_rate, kNone, kNone, kNone, kNone, kNone});
  std::vector<double> ours;
  for (auto& [name, capturer] : contenders) {
    ::sync();
    // Only Waltide has copied the rows that were there.
    const std::vector<double> own =
        time_backlog(*capturer, workload, capturer->is_resident() ? decltype(rows)() : rows);
    if (ours.empty()) ours = own;
    if (table != nullptr)
      table->add(workload.name + ", " + name,
                 {own[0], own[0] / peer_rate, own[0] / ours[0], own[1], own[2], own[2] / ours[2]});
  }
}

int64_t unix_us() {
  return std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

/// The milliseconds from just before each commit until a consumer has its event, sorted. The first third is left out.
std::vector<double> time_deliveries(Capturer& capturer, int64_t seconds) {
  Source source([](Database& database) { database("create table ticks (id serial primary key, sent_us bigint)"); });
  capturer.prepare(source.database);
  capturer.start();
  source.database("insert into ticks (sent_us) values (0)");
  const auto admin = support::rdkafka_client(capturer.cluster());
  const std::string topic = capturer.prefix() + ".public.ticks";
  await("the first event", [&] {
    return count_records(admin, capturer.prefix(), {.changes = {{"ticks", 1}}}) ==
           std::map<std::string, int64_t>{{"ticks", 1}};
  });
  stream::Offsets starts;
  const int32_t partitions = must(admin.topics()).at(topic).partitions;
  for (int32_t partition = 0; partition < partitions; ++partition) starts[{topic, partition}] = 0;
  const auto reader = support::rdkafka_client(capturer.cluster(), {{"fetch.wait.max.ms", "500"}});
  const auto stream = must(reader.read(starts));
  must(stream->next(base::Seconds(30)));

  const int64_t count = seconds * 1000;
  std::jthread writer([&, began = base::now()] {
    for (int64_t tick = 0; tick < count; ++tick) {
      std::this_thread::sleep_until(began + base::Millis(tick));
      source.database(fmt::format("insert into ticks (sent_us) values ({})", unix_us()));
    }
  });
  std::vector<double> delays;
  for (int64_t read = 0; read < count; ++read) {
    const stream::Message event = must(stream->next(base::Seconds(30)));
    if (!event) throw std::runtime_error("an event did not arrive");
    constexpr std::string_view kField = R"("sent_us":)";
    const int64_t sent = std::strtoll(
        std::string(event.value().substr(event.value().find(kField) + kField.size(), 20)).c_str(), nullptr, 10);
    if (read >= count / 3) delays.push_back(static_cast<double>(unix_us() - sent) / 1000);
  }
  writer.join();
  capturer.stop();
  std::ranges::sort(delays);
  return delays;
}

void run(int argc, char** argv) {
  const std::set<std::string> parts = {"bulk", "oltp", "steady"};
  const Arguments arguments(argc, argv, {{"--rounds", 3}, {"--seconds", 12}},
                            {"bulk", "oltp", "steady", "alone", "tuned"});
  std::optional<DebeziumStack> stack;
  Contenders contenders;
  if (!arguments.has("alone")) {
    stack.emplace();
    contenders.emplace_back("Debezium, tuned", stack->make_connector(true));
    for (const Workload& warm_up : {bulk_workload(200'000), oltp_workload(20'000)})
      measure_backlog(warm_up, contenders, nullptr);
    if (!arguments.has("tuned")) contenders.emplace_back("Debezium, defaults", stack->make_connector(false));
  }
  contenders.emplace(contenders.begin(), "Waltide, `before: keys`", make_waltide("keys"));
  contenders.emplace(contenders.begin(), "Waltide", make_waltide("complete"));
  Table rates("Backlog", {{"Changes/s"},
                          {"Times `pg_recvlogical`", 2},
                          {"Times Waltide", 2},
                          {"CPU, s", 1},
                          {"Peak memory, MB"},
                          {"Times Waltide's", 1}});
  Table delays("Commit to consumer", {{"Median, ms", 1}, {"p99, ms", 1}, {"Times Waltide's p99", 1}});
  for (int round = 0; round < arguments["--rounds"]; ++round) {
    for (const Workload& workload : {bulk_workload(), oltp_workload()}) {
      if (arguments.picks(workload.name, parts)) measure_backlog(workload, contenders, &rates);
    }
    if (!arguments.picks("steady", parts)) continue;
    std::optional<double> ours;
    for (auto& [name, capturer] : contenders) {
      const std::vector<double> sorted = time_deliveries(*capturer, arguments["--seconds"]);
      const double p99 = sorted[sorted.size() * 99 / 100];
      if (!ours) ours = p99;
      delays.add(name, {sorted[sorted.size() / 2], p99, p99 / *ours});
    }
  }
  rates.print();
  delays.print();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try { bench::run(argc, argv); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
