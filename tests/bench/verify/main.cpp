// Measures how long verify takes to find one changed row, beside the copy of its table. docs/operate/performance.md
// describes the method.

#include "base/text/text.h"
#include "tests/e2e/stores.h"

namespace {

using e2e::Engine;
using support::must;

constexpr base::Seconds kWaitTimeout{3600};

template <typename Work>
double seconds_for(Work work) {
  const base::Instant started = base::now();
  work();
  return std::chrono::duration<double>(base::now() - started).count();
}

void expect_verdict(const std::vector<std::string>& arguments, int status, const std::string& line) {
  const base::Finished done = must(base::run_command({arguments}, {}, kWaitTimeout));
  if (done.status != status || !done.output.contains(line))
    throw std::runtime_error("verify did not print '" + line + "': " + done.output + done.errors);
}

void measure(Engine engine, const std::string& key, int64_t rows) {
  const std::vector<std::string> settings = {"shared_buffers=512MB", "max_wal_size=4GB"};
  const auto source_server = must(base::ScratchPostgres::start(settings));
  const auto target_server = must(base::ScratchPostgres::start(settings));
  must(source_server->create_database("shop"));
  must(target_server->create_database("replica"));
  support::Database source(source_server->url("shop"));
  source(fmt::format(R"(create table orders as select n::bigint id, n % 50000 customer_id, 'new' status,
    (n % 100000 / 100.0)::numeric(12,2) total, md5(n::text) || md5((-n)::text) note, clock_timestamp() created_at
    from generate_series(1, {}) n; alter table orders add primary key (id))",
                     rows));
  source("vacuum analyze");
  source("checkpoint");
  const auto store = e2e::Store::start(engine, *target_server);
  support::Waltide node;
  const std::string file = node.write_pipeline(
      fmt::format("sources: {{shop: {{postgres: '{}', before: keys}}}}\nsinks: {{replica: {{from: shop, {}: '{}'}}}}",
                  source.url(), key, store->url()));

  const double copy = seconds_for([&] {
    node.launch({"run", file});
    node.await_state("shop", "streaming", kWaitTimeout);
    node.await_state("replica", "streaming", kWaitTimeout);
    if (!support::eventually([&] { return node.status_of("replica")["lag_events"] == base::Json(0); }, kWaitTimeout))
      throw std::runtime_error("the copy did not end");
  });
  const int64_t id = rows * 2 / 3 + 1;
  must(store->session()->run(fmt::format("update orders set total = total + 1 where id = {}", id)));
  const std::string program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", node.pid()));
  const std::string found = fmt::format("different public.orders (id={}) in total", id);
  const double verify = seconds_for([&] { expect_verdict({program, "verify", file, "replica"}, 1, found); });
  const double repair =
      seconds_for([&] { expect_verdict({program, "verify", file, "replica", "--repair"}, 0, found + ": repaired"); });
  expect_verdict({program, "verify", file, "replica"}, 0, fmt::format("{} rows, equal", rows));
  fmt::print("| {} | {:.1f} | {:.1f} | {:.2f} | {:.1f} |\n", key, copy, verify, verify / copy, repair);
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, Engine> engines = {
      {"postgres", Engine::kPostgres}, {"mysql", Engine::kMysql}, {"sqlite", Engine::kSqlite}};
  int64_t rows = 5'000'000;
  std::vector<std::string> chosen;
  for (int i = 1; i < argc; ++i) {
    if (argv[i] == std::string_view("--rows") && i + 1 < argc) {
      rows = base::parse_number<int64_t>(argv[++i]).value_or(0);
    } else {
      chosen.emplace_back(argv[i]);
    }
  }
  if (rows < 3 || !std::ranges::all_of(chosen, [&](const std::string& name) { return engines.contains(name); })) {
    fmt::print(stderr, "usage: scripts/bench verify [--rows N] [postgres] [mysql] [sqlite]\n");
    return 2;
  }
  if (chosen.empty()) chosen = {"postgres", "mysql", "sqlite"};
  fmt::print("| Target | Copy, s | Verify, s | Ratio | With --repair, s |\n|---|---|---|---|---|\n");
  for (const std::string& name : chosen) measure(engines.at(name), name, rows);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
