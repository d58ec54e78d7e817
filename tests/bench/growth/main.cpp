// Measures how time and memory grow with rows and connections, and what an idle or long-running pipeline
// takes. docs/operate/performance.md describes the method.

#include <sys/resource.h>

#include <cmath>
#include <filesystem>
#include <thread>

#include "base/tasks/worker.h"
#include "broker/protocol/record_messages.h"
#include "tests/bench/support/measure.h"
#include "tests/bench/support/pipeline.h"
#include "tests/bench/support/workloads.h"
#include "tests/broker/batches.h"
#include "tests/broker/wire_client.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

namespace bench {
namespace {

using support::must;

void grow_rows(int64_t rows, Table& table) {
  Pipeline pipeline;
  const Workload workload = bulk_workload(rows);
  workload.create_tables(pipeline.source);
  pipeline.time_run();
  workload.make_backlog(pipeline.source);
  table.add(fmt::format("A backlog of {} changes", workload.total_changes()), pipeline.time_run());
}

/// Each connection writes a hundred records, one at a time, and all have a request under way at once.
void grow_connections(int64_t connections, Table& table) {
  constexpr int64_t kEach = 100;
  support::Waltide node;
  node.launch({"serve"});
  await("the node", [&] { return node.get("/readyz").first == 200; });
  run_to_success({{support::waltide_program(), "topic", "create", "load", "--brokers", node.brokers()}});
  const std::array processes = {node.pid()};
  const double cpu_before = cpu_seconds(processes);
  const base::Instant started = base::now();
  std::deque<broker::WireClient> clients;
  while (std::ssize(clients) < connections) clients.emplace_back(must(base::Address::parse(node.brokers())));
  const std::string batch = broker::batch_of({std::string(100, 'x')});
  const broker::ProduceRequest request{.acks = -1, .topics = {{"load", {{0, {batch}}}}}};
  int64_t last = -1;
  for (int64_t round = 0; round < kEach; ++round) {
    for (broker::WireClient& client : clients) client.send(request);
    for (broker::WireClient& client : clients) {
      last = std::max(last, client.receive<broker::ProduceRequest>().topics.at(0).partitions.at(0).base_offset.value);
    }
  }
  if (last + 1 != connections * kEach) throw std::runtime_error("the log does not have each record once");
  table.add(fmt::format("{} connections that write {} records each", connections, kEach),
            {seconds_since(started), cpu_seconds(processes) - cpu_before, memory_mb(processes)});
}

void measure_idle(Table& table) {
  constexpr base::Seconds kWhile{15};
  Pipeline pipeline;
  pipeline.catch_up();
  std::this_thread::sleep_for(base::Seconds(5));
  const double before = pipeline.cpu();
  std::this_thread::sleep_for(kWhile);
  table.add("A source and a replica", {(pipeline.cpu() - before) / kWhile.count() * 100});
}

void soak(int64_t minutes) {
  constexpr int64_t kSamples = 6;
  Pipeline pipeline;
  oltp_workload().create_tables(pipeline.source);
  pipeline.catch_up();
  const std::array processes = {pipeline.node.pid()};
  Table table("Minutes", {{"Memory, MB"}, {"Open files"}, {"Threads"}});
  const auto count_in = [&](const char* folder) {
    const std::filesystem::directory_iterator entries(fmt::format("/proc/{}/{}", processes[0], folder));
    return static_cast<double>(std::distance(begin(entries), end(entries)));
  };
  for (int64_t sample = 1; sample <= kSamples; ++sample) {
    run_to_success(support::pgbench(pipeline.source.url(), {"--no-vacuum", "--client=2", "--rate=500",
                                                            fmt::format("--time={}", minutes * 60 / kSamples)}));
    table.add(std::to_string(minutes * sample / kSamples),
              {memory_mb(processes, "VmRSS"), count_in("fd"), count_in("task")});
  }
  pipeline.catch_up();
  pipeline.check();
  table.print();
}

void run(int argc, char** argv) {
  const std::set<std::string> parts = {"rows", "connections", "idle"};
  const Arguments arguments(argc, argv, {{"--rounds", 3}, {"--minutes", 30}}, {"rows", "connections", "idle", "soak"});
  if (arguments.has("soak")) return soak(arguments["--minutes"]);
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  Table growth("Work", {{"Seconds", 1}, {"CPU, s", 1}, {"Peak memory, MB"}});
  Table idle("Idle", {{"Percent of a core", 2}});
  for (int round = 0; round < arguments["--rounds"]; ++round) {
    for (const int64_t scale : {1, 10}) {
      if (arguments.picks("rows", parts)) grow_rows(200'000 * scale, growth);
      if (arguments.picks("connections", parts)) grow_connections(100 * scale, growth);
    }
    if (arguments.picks("idle", parts)) measure_idle(idle);
  }
  growth.print();
  idle.print();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try { bench::run(argc, argv); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
