// Measures PostgreSQL-to-PostgreSQL replication beside PostgreSQL's own. docs/operate/performance.md describes the
// method.

#include <unistd.h>

#include "tests/bench/support/measure.h"
#include "tests/bench/support/workloads.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

namespace bench {
namespace {

using support::Database;
using support::must;

/// A source, and a target for each contender.
class Round {
 public:
  /// `source_keys` are entries of a YAML flow mapping, each after a comma.
  Round(const std::function<void(Database&)>& create_tables, std::string source_keys)
      : source_keys_(std::move(source_keys)) {
    must(source_server_->create_database("shop"));
    for (const char* name : {"native", "waltide"}) must(target_server_->create_database(name));
    create_tables(source_);
    source_("create table finish_line (id int primary key)");
    const base::Finished schema = must(
        base::run_command({{must(base::ScratchPostgres::find_program("pg_dump")), "--schema-only", source_.url()}}));
    run_to_success({{must(base::ScratchPostgres::find_program("psql")), "-v", "ON_ERROR_STOP=1", native_.url()}},
                   schema.output);
    source_("create publication peer for all tables");
  }

  /// Brings both targets in step with the source, and then makes the backlog that each is timed on.
  void measure_backlog(const Workload& workload, bool native_first, Table& table) {
    subscribe();
    await("the peer's first copy", [&] { return peer_has_copied(); });
    native_("alter subscription peer disable");
    launch();
    node_.await_state("shop", "streaming", kWaitTimeout);
    await("Waltide's first copy", [&] { return support::difference(source_, ours_).empty(); });
    node_.end();
    workload.make_backlog(source_);
    source_("insert into finish_line values (1)");
    const auto finish = [](Database& target) {
      await("the backlog", [&] { return !target("select from finish_line").empty(); });
    };
    race(workload.name, workload.total_changes(), native_first, table, [&](bool native) {
      native ? void(native_("alter subscription peer enable")) : launch();
      finish(native ? native_ : ours_);
    });
  }

 private:
  void subscribe() {
    native_("create subscription peer connection " + base::pg::quote_text(source_.url()) + " publication peer");
  }

  bool peer_has_copied() {
    return native_("select from pg_subscription_rel where srsubstate not in ('r', 's')").empty();
  }

  void launch() {
    node_.launch({"run", node_.write_pipeline(fmt::format("sources:\n  shop: {{postgres: '{}'{}}}\n"
                                                          "sinks:\n  replica: {{from: shop, postgres: '{}'}}\n",
                                                          source_.url(), source_keys_, ours_.url()))});
  }

  void race(const std::string& name, int64_t changes, bool native_first, Table& table,
            const std::function<void(bool native)>& run) {
    std::map<bool, double> rates;
    double cpu = 0;
    double memory = 0;
    for (const bool native : {native_first, !native_first}) {
      Database& target = native ? native_ : ours_;
      // Otherwise autovacuum or a checkpoint would run during someone's turn.
      for (Database* database : {&source_, &native_, &ours_}) (*database)("vacuum analyze");
      for (Database* database : {&source_, &target}) (*database)("checkpoint");
      ::sync();
      const base::Instant started = base::now();
      run(native);
      rates[native] = static_cast<double>(changes) / seconds_since(started);
      if (native) {
        native_("alter subscription peer disable");
      } else {
        cpu = cpu_seconds(std::array{node_.pid()});
        memory = memory_mb(std::array{node_.pid()});
        node_.end();
      }
      if (const std::string difference = support::difference(source_, target); !difference.empty())
        throw std::runtime_error(difference);
    }
    table.add(name, {rates[true], rates[false], rates[false] / rates[true], cpu, memory});
  }

  std::string source_keys_;
  std::unique_ptr<base::ScratchPostgres> source_server_ = start_server();
  std::unique_ptr<base::ScratchPostgres> target_server_ = start_server();
  Database source_{source_server_->url("shop")};
  Database native_{target_server_->url("native")};
  Database ours_{target_server_->url("waltide")};
  support::Waltide node_;
};

void run(int argc, char** argv) {
  const std::set<std::string> parts = {"bulk", "oltp"};
  const Arguments arguments(argc, argv, {{"--rounds", 3}}, {"bulk", "oltp", "keys"});
  const std::string source_keys = arguments.has("keys") ? ", before: keys" : "";
  Table table(
      "Workload",
      {{"Native, rows/s"}, {"Waltide, rows/s"}, {"Ratio", 2}, {"Waltide's CPU, s", 1}, {"Its peak memory, MB"}});
  for (int round = 0; round < arguments["--rounds"]; ++round) {
    for (const Workload& workload : {bulk_workload(), oltp_workload()}) {
      if (arguments.picks(workload.name, parts))
        Round(workload.create_tables, source_keys).measure_backlog(workload, round % 2 == 0, table);
    }
  }
  table.print();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try { bench::run(argc, argv); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
