// Measures what the number of tables, and the distance to the target, add to the cost of the same work.
// docs/operate/performance.md describes the method.

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "tests/bench/support/pipeline.h"
#include "tests/support/tcp_proxy.h"

namespace bench {
namespace {

/// In `statement`, %1$s is each table's number.
void for_tables(Pipeline& pipeline, int64_t tables, std::string_view statement, bool in_one_transaction = false) {
  pipeline.source(fmt::format("do $$ begin for n in 1..{} loop execute format('{}', n); {} end loop; end $$", tables,
                              statement, in_one_transaction ? "" : "commit;"));
}

void create_tables(Pipeline& pipeline, int64_t tables) {
  for_tables(pipeline, tables,
             "create table t%1$s (id int primary key, note text); "
             "insert into t%1$s select id, md5(id::text) from generate_series(1, 100) id");
  pipeline.source("vacuum analyze");
  pipeline.source("checkpoint");
  ::sync();
}

std::vector<double> measure_copy(int64_t tables, Table& table) {
  Pipeline pipeline;
  create_tables(pipeline, tables);
  const base::Instant started = base::now();
  pipeline.await_streaming();
  const double until_streaming = seconds_since(started);
  std::vector<double> figures = pipeline.time_run();
  figures.front() += until_streaming;
  figures.insert(figures.begin(), until_streaming);
  table.add(fmt::format("Copying {} tables of 100 rows", tables), figures);
  return figures;
}

/// Waltide's and the source database's milliseconds of CPU for each second of idling, and for each transaction.
std::vector<double> measure_quiet(int64_t tables, Table& table) {
  constexpr int64_t kIdleSeconds = 30;
  constexpr int64_t kTransactions = 500;
  Pipeline pipeline;
  create_tables(pipeline, tables);
  pipeline.catch_up();
  pipeline.source("vacuum analyze");
  // The broker writes a checkpoint of each new partition in this time, once.
  std::this_thread::sleep_for(base::Seconds(45));
  std::vector<double> figures;
  const auto measure = [&](int64_t count, const std::function<void(int64_t)>& work) {
    const double own = pipeline.cpu();
    const double source = server_cpu_seconds(*pipeline.source_server);
    for (int64_t done = 0; done < count; ++done) work(done);
    figures.push_back((pipeline.cpu() - own) * 1000 / static_cast<double>(count));
    figures.push_back((server_cpu_seconds(*pipeline.source_server) - source) * 1000 / static_cast<double>(count));
  };
  measure(kIdleSeconds, [](int64_t) { std::this_thread::sleep_for(base::Seconds(1)); });
  measure(kTransactions, [&](int64_t done) {
    pipeline.source(fmt::format("update t1 set note = '{}' where id = 1", done));
    std::this_thread::sleep_for(base::Millis(20));
  });
  pipeline.catch_up();
  pipeline.check();
  table.add(fmt::format("{} tables", tables), figures);
  return figures;
}

void measure_distance(Table& table) {
  constexpr int64_t kTables = 50;
  Pipeline pipeline;
  create_tables(pipeline, kTables);
  const support::TcpProxy proxy(pipeline.target_server->address(), base::Millis(20));
  pipeline.target_url = proxy.in(pipeline.target_url);
  const auto measure = [&](const std::function<void()>& work) {
    const int64_t before = proxy.round_trips();
    const base::Instant started = base::now();
    work();
    return std::vector{static_cast<double>(proxy.round_trips() - before), seconds_since(started)};
  };
  table.add("A copy of 51 tables", measure([&] { pipeline.catch_up(); }));
  for (int step = 0; step < 5; ++step) {
    std::this_thread::sleep_for(base::Millis(700));
    table.add("A step over 50", measure([&] {
                for_tables(pipeline, kTables, fmt::format("update t%s set note = {}", step), true);
                await("the step", [&] { return pipeline.target.value("select note from t1") == std::to_string(step); });
              }));
  }
  pipeline.node.end();
  pipeline.check();
}

std::vector<double> ratios(std::vector<double> large, const std::vector<double>& small) {
  std::ranges::transform(large, small, large.begin(), std::divides());
  return large;
}

void run(int argc, char** argv) {
  const std::set<std::string> parts = {"start", "copy", "quiet", "distant"};
  const Arguments arguments(argc, argv, {{"--rounds", 3}, {"--tables", 10'000}}, parts);
  Table copies("Work", {{"Until the source streams, s", 1},
                        {"Until the replica is equal, s", 1},
                        {"CPU, s", 1},
                        {"Peak memory, MB", 1}});
  Table quiet("CPU, ms", {{"Idle second", 2}, {"At the source", 2}, {"Transaction", 2}, {"At the source", 2}});
  Table distant("With 20 ms to the target", {{"Round trips"}, {"Seconds", 2}});
  for (int round = 0; round < arguments["--rounds"]; ++round) {
    if (arguments.picks("start", parts)) measure_copy(arguments["--tables"], copies);
    if (arguments.picks("copy", parts)) {
      const std::vector<double> small = measure_copy(200, copies);
      copies.add("2000 over 200", ratios(measure_copy(2000, copies), small));
    }
    if (arguments.picks("quiet", parts)) {
      const std::vector<double> small = measure_quiet(200, quiet);
      quiet.add("2000 over 200", ratios(measure_quiet(2000, quiet), small));
    }
    if (arguments.picks("distant", parts)) measure_distance(distant);
  }
  for (const Table* table : {&copies, &quiet, &distant}) table->print();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try { bench::run(argc, argv); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
