// Measures the memory that a very large copy and a very large transaction take. docs/operate/performance.md describes
// the method.

#include <filesystem>
#include <thread>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/support/database.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

namespace {

using support::must;

constexpr std::chrono::hours kWaitTimeout{2};

uint64_t folder_mb(const std::filesystem::path& folder) {
  uint64_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder))
    bytes += entry.is_regular_file() ? entry.file_size() : 0;
  return bytes >> 20;
}

class Trial {
 public:
  explicit Trial(int64_t rows) : rows_(rows) {
    for (const char* name : {"shop", "replica"}) must(server_->create_database(name));
    source_(
        "create table orders (id bigint primary key, customer_id int, status text, total numeric(12,2), note text)");
    source_("create table finish_line (id serial primary key)");
  }

  /// Runs `statement` while Waltide is stopped, and then a new process until the target equals the source.
  void measure(std::string_view name, const std::string& statement) {
    source_(fmt::format(fmt::runtime(statement), rows_));
    const std::string line = source_.value("insert into finish_line default values returning id");
    const base::Instant began = base::now();
    node_.launch(
        {"run", node_.write_pipeline(fmt::format(
                    "sources: {{shop: {{postgres: '{}'}}}}\nsinks: {{replica: {{from: shop, postgres: '{}'}}}}",
                    source_.url(), target_.url()))});
    while (target_.value_or_error("select max(id) from finish_line") != line ||
           node_.status_of("shop")["state"].text() != "streaming" ||
           node_.status_of("replica")["lag_events"] != base::Json(0)) {
      if (base::now() - began > kWaitTimeout) throw std::runtime_error("the target did not catch up");
      std::this_thread::sleep_for(base::Seconds(1));
    }
    const double seconds = std::chrono::duration<double>(base::now() - began).count();
    const std::string status = must(base::read_file(fmt::format("/proc/{}/status", node_.pid())));
    const int64_t peak_mb = std::stoll(status.substr(status.find("VmHWM:") + std::string_view("VmHWM:").size())) >> 10;
    node_.end();
    if (const std::string difference = support::difference(source_, target_); !difference.empty())
      throw std::runtime_error(difference);
    const uint64_t store_mb = folder_mb(node_.data_dir() + "/rows");
    fmt::print("| {} | {} | {:.0f} | {} | {} | {} | {} |\n", name, rows_, seconds, peak_mb,
               source_.value("select pg_table_size('orders') >> 20"), folder_mb(node_.data_dir()) - store_mb, store_mb);
    std::fflush(stdout);
  }

 private:
  const int64_t rows_;
  std::unique_ptr<base::ScratchPostgres> server_ =
      must(base::ScratchPostgres::start({"shared_buffers=512MB", "max_wal_size=4GB", "autovacuum=off"}));
  support::Database source_{server_->url("shop")};
  support::Database target_{server_->url("replica")};
  support::Waltide node_;
};

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::optional<int64_t> rows =
        argc == 3 && std::string_view(argv[1]) == "--rows" ? base::parse_number<int64_t>(argv[2]) : std::nullopt;
    if (argc > 1 && !rows) throw std::runtime_error("usage: scripts/bench scale [--rows N]");
    Trial trial(rows.value_or(10'000'000));
    fmt::print(
        "| Work | Rows | Seconds | Peak memory, MB | Table, MB | Log so far, MB | Row store, MB "
        "|\n|---|---|---|---|---|---|---|\n");
    trial.measure("The first copy",
                  "insert into orders select n, n % 50000, 'new', n % 100000 / 100.0, md5(n::text) from "
                  "generate_series(1, {}) n");
    trial.measure("One transaction that updates every row", "update orders set status = 'paid' where id <= {}");
    return 0;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    std::fputc('\n', stderr);
    return 1;
  }
}
