// Measures PostgreSQL-to-PostgreSQL replication beside PostgreSQL's own. docs/performance.md describes the method.

#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <thread>

#include "base/text.h"
#include "base/whole_file.h"
#include "tests/support/database.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

namespace {

using support::Database;
using support::must;

constexpr base::Seconds kPatience{900};

struct Workload {
  std::string name;
  int64_t changes = 0;
  std::function<void(Database&)> create_tables;
  std::function<void(Database&)> make_backlog;
};

void run_to_success(const base::Command& command, std::string_view input = {}) {
  const base::Finished done = must(base::run_command(command, input, kPatience));
  if (done.status != 0) throw std::runtime_error(command.arguments[0] + " failed: " + done.errors);
}

const Workload kBulk = {
    "bulk", 1'500'000,
    [](Database& source) {
      source(
          "create table orders (id bigint primary key, customer_id int, status text, total numeric(12,2), note text, "
          "created_at timestamptz)");
    },
    [](Database& source) {
      source(R"(do $$ begin
        for done in 0..999900 by 100 loop
          insert into orders select n, n % 50000, 'new', n % 100000 / 100.0, md5(n::text) || md5((-n)::text), clock_timestamp()
          from generate_series(done + 1, done + 100) n;
          commit;
        end loop;
        analyze orders;
        for done in 0..499900 by 100 loop
          update orders set status = 'paid', total = total + 1 where id between done + 1 and done + 100;
          commit;
        end loop; end $$)");
    }};

const Workload kOltp = {
    "oltp", 400'000,
    [](Database& source) {
      run_to_success(support::pgbench(source.url(), {"--initialize", "--scale=10", "--quiet"}));
      source("alter table pgbench_history replica identity full");
    },
    [](Database& source) {
      run_to_success(
          support::pgbench(source.url(), {"--no-vacuum", "--client=4", "--transactions=25000", "--protocol=prepared"}));
    }};

struct Sample {
  double native_rate = 0;
  double waltide_rate = 0;
  double cpu_seconds = 0;
  double peak_mb = 0;
};

void await(const std::string& what, const std::function<bool()>& done) {
  const base::Instant deadline = base::now() + kPatience;
  while (!done()) {
    if (base::now() > deadline) throw std::runtime_error("gave up waiting for " + what);
    std::this_thread::sleep_for(base::Millis(10));
  }
}

/// One backlog, and a target for each contender that was in step with the source before it.
class Round {
 public:
  explicit Round(const Workload& workload) : workload_(workload) {
    must(source_server_->create_database("shop"));
    for (const char* name : {"native", "waltide"}) must(target_server_->create_database(name));
    workload.create_tables(source_);
    source_("create table finish_line (id int primary key)");
    subscribe();
    launch();
    node_.await_state("shop", "streaming", kPatience);
    await("Waltide's first copy", [&] { return support::difference(source_, ours_).empty(); });
    node_.end();
    workload.make_backlog(source_);
    source_("insert into finish_line values (1)");
    // Otherwise the source's autovacuum would run during whichever turn comes first.
    source_("vacuum analyze");
  }

  Sample measure(bool native_first) {
    Sample sample;
    for (const bool native : {native_first, !native_first}) {
      if (native) {
        sample.native_rate = time(native_, [&] { native_("alter subscription peer enable"); });
        native_("alter subscription peer disable");
        verify(native_);
      } else {
        sample.waltide_rate = time(ours_, [&] { launch(); });
        read_usage(sample);
        node_.end();
        verify(ours_);
      }
    }
    return sample;
  }

 private:
  static std::unique_ptr<base::ScratchPostgres> start_server() {
    return must(base::ScratchPostgres::start(
        {"shared_buffers=512MB", "max_wal_size=4GB", "wal_retrieve_retry_interval=100ms"}));
  }

  void subscribe() {
    const base::Finished schema = must(
        base::run_command({{must(base::ScratchPostgres::find_program("pg_dump")), "--schema-only", source_.url()}}));
    run_to_success({{must(base::ScratchPostgres::find_program("psql")), "-v", "ON_ERROR_STOP=1", native_.url()}},
                   schema.output);
    source_("create publication peer for all tables");
    native_("create subscription peer connection " + base::pg::quote_text(source_.url()) + " publication peer");
    await("the peer's first copy",
          [&] { return native_("select from pg_subscription_rel where srsubstate <> 'r'").empty(); });
    native_("alter subscription peer disable");
  }

  void launch() {
    node_.launch({"run", node_.write_pipeline(fmt::format("sources:\n  shop: {{postgres: '{}', before: keys}}\n"
                                                          "sinks:\n  replica: {{from: shop, postgres: '{}'}}\n",
                                                          source_.url(), ours_.url()))});
  }

  double time(Database& target, const std::function<void()>& start) {
    target("vacuum analyze");
    for (Database* database : {&source_, &target}) (*database)("checkpoint");
    ::sync();
    const base::Instant started = base::now();
    start();
    await("the backlog", [&] { return !target("select from finish_line").empty(); });
    return static_cast<double>(workload_.changes) / std::chrono::duration<double>(base::now() - started).count();
  }

  void verify(Database& target) {
    if (const std::string difference = support::difference(source_, target); !difference.empty())
      throw std::runtime_error(difference);
    target("vacuum analyze");
  }

  void read_usage(Sample& sample) const {
    const std::string status = must(base::read_file(fmt::format("/proc/{}/status", node_.pid())));
    std::istringstream(status.substr(status.find("VmHWM:") + 6)) >> sample.peak_mb;
    sample.peak_mb /= 1024;
    const std::string stat = must(base::read_file(fmt::format("/proc/{}/stat", node_.pid())));
    const std::vector<std::string_view> fields = base::split(stat, ' ');
    for (const size_t user_then_system : {13, 14}) {
      sample.cpu_seconds +=
          base::parse_number<double>(fields.at(user_then_system)).value() / static_cast<double>(::sysconf(_SC_CLK_TCK));
    }
  }

  const Workload& workload_;
  std::unique_ptr<base::ScratchPostgres> source_server_ = start_server();
  std::unique_ptr<base::ScratchPostgres> target_server_ = start_server();
  Database source_{source_server_->url("shop")};
  Database native_{target_server_->url("native")};
  Database ours_{target_server_->url("waltide")};
  support::Waltide node_;
};

/// The median, and the range.
std::string summary(const std::vector<Sample>& samples, int decimals,
                    const std::function<double(const Sample&)>& figure) {
  std::vector<double> values(samples.size());
  std::ranges::transform(samples, values.begin(), figure);
  std::ranges::sort(values);
  const double median = (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
  return fmt::format("{1:.{0}f} ({2:.{0}f} to {3:.{0}f})", decimals, median, values.front(), values.back());
}

std::string measure(const Workload& workload, int rounds) {
  std::vector<Sample> samples;
  for (int round = 0; round < rounds; ++round) {
    const Sample& sample = samples.emplace_back(Round(workload).measure(round % 2 == 0));
    fmt::print(stderr, "{} round {}: native {:.0f}/s, Waltide {:.0f}/s, {:.1f} CPU s, {:.0f} MB\n", workload.name,
               round + 1, sample.native_rate, sample.waltide_rate, sample.cpu_seconds, sample.peak_mb);
  }
  return fmt::format("| {} | {} | {} | {} | {} | {} |\n", workload.name, summary(samples, 0, &Sample::native_rate),
                     summary(samples, 0, &Sample::waltide_rate),
                     summary(samples, 2, [](const Sample& sample) { return sample.waltide_rate / sample.native_rate; }),
                     summary(samples, 1, &Sample::cpu_seconds), summary(samples, 0, &Sample::peak_mb));
}

}  // namespace

int main(int argc, char** argv) try {
  int rounds = 4;
  std::vector<const Workload*> workloads;
  for (int i = 1; i < argc; ++i) {
    const std::string_view argument = argv[i];
    if (argument == kBulk.name || argument == kOltp.name) {
      workloads.push_back(argument == kBulk.name ? &kBulk : &kOltp);
    } else {
      rounds = argument == "--rounds" && ++i < argc ? base::parse_number<int>(argv[i]).value_or(0) : 0;
      if (rounds < 1) throw std::runtime_error("usage: scripts/bench [--rounds N] [bulk] [oltp]");
    }
  }
  if (workloads.empty()) workloads = {&kBulk, &kOltp};
  std::string table =
      "| Workload | Native, changes/s | Waltide, changes/s | Ratio | Waltide's CPU, s | Waltide's peak memory, MB "
      "|\n|---|---|---|---|---|---|\n";
  for (const Workload* workload : workloads) table += measure(*workload, rounds);
  std::fputs(table.c_str(), stdout);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
