// Measures what an idle process takes, with many hooks or with a replica. docs/operate/performance.md describes the
// method.
#include <filesystem>
#include <thread>

#include "base/postgres/scratch_postgres.h"
#include "tests/bench/support/measure.h"
#include "tests/support/database.h"
#include "tests/support/endpoint.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

namespace {

using support::must;

constexpr int kTables = 3;
constexpr int kHooks = 50;
constexpr base::Seconds kSettlingTime{10};
constexpr base::Seconds kMeasuredTime{20};

double count_entries(pid_t process, std::string_view folder) {
  const std::filesystem::directory_iterator entries(fmt::format("/proc/{}/{}", process, folder));
  return static_cast<double>(std::distance(begin(entries), end(entries)));
}

struct Setup {
  int64_t hooks = 0;
  bool has_replica = false;
  bool is_outside = false;  ///< The log is in another process, which --brokers names.
};

struct Footprint {
  double threads = 0;
  double descriptors = 0;
  double megabytes = 0;
  double percent_of_core = 0;
};

/// Once every sink has delivered an event.
Footprint measure(const Setup& setup) {
  const auto server = must(base::ScratchPostgres::start({}));
  for (const char* database : {"shop", "copy"}) must(server->create_database(database));
  support::Database source(server->url("shop"));
  for (int table = 0; table < kTables; ++table)
    source(fmt::format("create table t{} (id int primary key, note text)", table));
  const support::Endpoint endpoint;
  std::vector<std::string> sinks;
  std::string text = fmt::format("sources:\n  shop: {{postgres: '{}'}}\nsinks:\n", source.url());
  for (int hook = 0; hook < setup.hooks; ++hook) {
    text += fmt::format("  {}: {{from: shop, webhook: '{}'}}\n", sinks.emplace_back(fmt::format("hook{}", hook)),
                        endpoint.url());
  }
  if (setup.has_replica)
    text += fmt::format("  {}: {{from: shop, postgres: '{}'}}\n", sinks.emplace_back("replica"), server->url("copy"));

  support::Waltide cluster;
  support::Waltide node;
  std::vector<std::string> arguments = {"run", node.write_pipeline(text)};
  if (setup.is_outside) {
    cluster.launch({"serve"});
    bench::await("the broker", [&] { return cluster.get("/readyz").first == 200; });
    arguments.insert(arguments.end(), {"--brokers", cluster.brokers()});
  }
  node.launch(arguments);
  node.await_state("shop", "streaming", bench::kWaitTimeout);
  for (const std::string& sink : sinks) node.await_state(sink, "streaming", bench::kWaitTimeout);
  source("insert into t0 values (1, 'first')");
  bench::await("the events", [&] { return std::cmp_greater_equal(endpoint.request_count(), setup.hooks); });

  std::this_thread::sleep_for(kSettlingTime);
  const pid_t process[] = {node.pid()};
  const double cpu_before = bench::cpu_seconds(process);
  const base::Instant start = base::now();
  double threads = 0;
  for (; base::now() - start < kMeasuredTime; std::this_thread::sleep_for(base::Millis(100))) {
    threads = std::max(threads, count_entries(node.pid(), "task"));
  }
  return {threads, count_entries(node.pid(), "fd"), bench::memory_mb(process, "VmRSS"),
          100 * (bench::cpu_seconds(process) - cpu_before) / bench::seconds_since(start)};
}

}  // namespace

int main(int argc, char** argv) try {
  const std::set<std::string> parts = {"hooks", "replica", "outside"};
  const bench::Arguments arguments(argc, argv, {{"--rounds", 3}}, parts);
  bench::Table table("One source with", {{"Threads"}, {"Descriptors"}, {"Memory, MB"}, {"Percent of a core", 1}});
  const auto run = [&](const std::string& name, const Setup& setup) {
    const Footprint taken = measure(setup);
    table.add(name, {taken.threads, taken.descriptors, taken.megabytes, taken.percent_of_core});
    return taken;
  };
  bool meets_goals = true;
  const auto expect_at_most = [&](double goal, double measured, std::string_view what) {
    if (measured <= goal) return;
    fmt::print("Over the goal of {}: {:.1f} {}\n", goal, measured, what);
    meets_goals = false;
  };
  for (int64_t round = 0; round < arguments["--rounds"]; ++round) {
    if (arguments.picks("hooks", parts)) {
      const Footprint taken = run(fmt::format("{} hooks", kHooks), {.hooks = kHooks});
      expect_at_most(48, taken.threads, "threads with hooks");
      expect_at_most(80, taken.megabytes, "MB with hooks");
      expect_at_most(3, taken.percent_of_core, "percent of a core with hooks");
    }
    if (arguments.picks("replica", parts))
      expect_at_most(24, run("a replica", {.has_replica = true}).threads, "threads with a replica");
    if (arguments.picks("outside", parts)) {
      const Footprint one = run("1 hook, on an outside cluster", {.hooks = 1, .is_outside = true});
      const Footprint many =
          run(fmt::format("{} hooks, on an outside cluster", kHooks), {.hooks = kHooks, .is_outside = true});
      expect_at_most(5, (many.threads - one.threads) / (kHooks - 1), "threads for each hook on an outside cluster");
    }
  }
  table.print();
  return meets_goals ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
