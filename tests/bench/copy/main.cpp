// Measures a first copy beside PostgreSQL's own, pgcopydb and pg_dump. docs/operate/performance.md describes the
// method.

#include <unistd.h>

#include <cmath>

#include "tests/bench/support/measure.h"
#include "tests/bench/support/workloads.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

namespace bench {
namespace {

using support::Database;
using support::must;

constexpr std::array<std::string_view, 4> kContenders = {"native", "Waltide", "`pgcopydb`", "`pg_dump | pg_restore`"};
constexpr const char* kIndexCount = "select count(*) from pg_index where indrelid = 'orders'::regclass and indisvalid";
constexpr const char* kHasKey = "select from pg_constraint where conrelid = 'orders'::regclass and contype = 'p'";

std::string program(std::string_view name) { return must(base::ScratchPostgres::find_program(name)); }

/// One source, which each contender copies in turn into a new server.
class Race {
 public:
  Race(int64_t rows, bool is_indexed, bool keeps_rows) : rows_(rows), keeps_rows_(keeps_rows) {
    create_orders(source_, rows);
    if (is_indexed) source_("create index on orders (customer_id); create index on orders (created_at)");
    source_("vacuum analyze");
  }

  /// Rows a second. For Waltide also its CPU seconds, peak megabytes and its busiest thread's share of the CPU.
  std::vector<double> run(size_t contender) {
    const std::unique_ptr<base::ScratchPostgres> server = start_server();
    Database target(server->url());
    if (contender == 0) prepare_native(target);
    source_("checkpoint");
    ::sync();
    std::vector<double> figures = {0, NAN, NAN, NAN};
    support::Waltide node;
    const base::Instant started = base::now();
    switch (contender) {
      case 0:
        copy_natively(target);
        break;
      case 1:
        copy_with(node, target);
        break;
      case 2:
        copy_with_pgcopydb(target);
        break;
      default:
        copy_with_pg_dump(target);
    }
    figures[0] = static_cast<double>(rows_) / seconds_since(started);
    if (node.launched()) {
      const std::array processes = {node.pid()};
      const double cpu = cpu_seconds(processes);
      figures = {figures[0], cpu, memory_mb(processes), busiest_thread_seconds(node.pid()) / cpu};
      node.end();
    }
    if (const std::string difference = support::difference(source_, target); !difference.empty())
      throw std::runtime_error(difference);
    if (!has_indexes(target)) throw std::runtime_error("the copy lacks an index");
    must(server->stop(base::ScratchPostgres::Shutdown::kCrash));
    clear_source();
    return figures;
  }

 private:
  bool has_indexes(Database& target) {
    return target.value_or_error(kIndexCount) == source_.value(kIndexCount) && !target(kHasKey).empty();
  }

  void prepare_native(Database& target) {
    const base::Finished schema = must(base::run_command({{program("pg_dump"), "--schema-only", source_.url()}}));
    run_to_success({{program("psql"), "-v", "ON_ERROR_STOP=1", target.url()}}, schema.output);
    source_("create publication peer for all tables");
  }

  void copy_natively(Database& target) {
    target("create subscription peer connection " + base::pg::quote_text(source_.url()) + " publication peer");
    await("the peer's copy",
          [&] { return target("select from pg_subscription_rel where srsubstate not in ('r', 's')").empty(); });
  }

  void copy_with(support::Waltide& node, Database& target) {
    node.launch(
        {"run", node.write_pipeline(fmt::format(
                    "sources: {{shop: {{postgres: '{}'{}}}}}\nsinks: {{replica: {{from: shop, postgres: '{}'}}}}",
                    source_.url(), keeps_rows_ ? "" : ", before: keys", target.url()))});
    // The sink stores this with the copy's last rows, or later. Asking the node for its status would slow it down.
    await("the copy", [&] {
      return target.value_or_error("select state::json ->> 'copying' from waltide.tables") == "false" &&
             has_indexes(target);
    });
  }

  void copy_with_pgcopydb(Database& target) {
    const base::TempDir folder = must(base::TempDir::create("waltide-bench"));
    run_to_success({{"pgcopydb", "clone", "--source", source_.url(), "--target", target.url(), "--dir",
                     folder.path() / "work", "--split-tables-larger-than", "300MB"}});
  }

  void copy_with_pg_dump(Database& target) {
    run_to_success({{"bash", "-c", R"(set -o pipefail; "$0" --format=custom --compress=0 "$1" | "$2" --dbname "$3")",
                     program("pg_dump"), source_.url(), program("pg_restore"), target.url()}});
  }

  void clear_source() {
    await("the slots to be free", [&] { return source_("select from pg_replication_slots where active").empty(); });
    source_("select pg_drop_replication_slot(slot_name) from pg_replication_slots");
    const base::pg::Rows publications = source_("select quote_ident(pubname) from pg_publication");
    for (int row = 0; row < publications.size(); ++row) source_("drop publication " + publications.text(row, 0));
  }

  const int64_t rows_;
  const bool keeps_rows_;
  std::unique_ptr<base::ScratchPostgres> server_ = start_server();
  Database source_{server_->url()};
};

void run(int argc, char** argv) {
  const std::set<std::string> parts = {"plain", "indexed"};
  const Arguments arguments(argc, argv, {{"--rounds", 3}, {"--rows", 5'000'000}}, {"plain", "indexed", "keys"});
  Table table(
      "First copy",
      {{"Rows/s"}, {"Waltide's speed over its", 2}, {"CPU, s", 1}, {"Peak memory, MB"}, {"Busiest thread's share", 2}});
  for (const std::string part : {"plain", "indexed"}) {
    if (!arguments.picks(part, parts)) continue;
    Race race(arguments["--rows"], part == "indexed", !arguments.has("keys"));
    for (int64_t round = 0; round < arguments["--rounds"]; ++round) {
      std::array<std::vector<double>, kContenders.size()> figures;
      for (size_t turn = 0; turn < figures.size(); ++turn) {
        const size_t contender = (turn + round) % figures.size();
        figures[contender] = race.run(contender);
      }
      for (size_t contender = 0; contender < figures.size(); ++contender) {
        const std::vector<double>& own = figures[contender];
        table.add(fmt::format("{}, {}", part, kContenders[contender]),
                  {own[0], figures[1][0] / own[0], own[1], own[2], own[3]});
      }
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
