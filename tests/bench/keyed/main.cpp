// Measures the ClickHouse, search and cache sinks beside the log alone and beside each server's own bulk client.
// docs/operate/performance.md describes the method.

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "tests/bench/keyed/bulk_client.h"
#include "tests/bench/support/measure.h"
#include "tests/bench/support/workloads.h"
#include "tests/support/clients.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

namespace bench {
namespace {

using keyed_tests::Store;
using support::Database;
using support::must;

struct Product {
  const char* part;
  const char* name;
  std::unique_ptr<Store> (*start)();
  std::unique_ptr<BulkClient> (*make_client)(Store&);
  int64_t row_divisor = 1;  ///< A slow server gets only a part of `--rows`.
};

constexpr std::array kProducts = {
    Product{"clickhouse", "ClickHouse", keyed_tests::start_clickhouse, make_clickhouse_client},
    Product{"opensearch", "OpenSearch", keyed_tests::start_opensearch, make_opensearch_client, 5},
    Product{"redis", "Redis", keyed_tests::start_redis, make_redis_client},
    Product{"valkey", "Valkey", keyed_tests::start_valkey, make_redis_client}};

std::string source_text(const Database& source) {
  return fmt::format("sources: {{shop: {{postgres: '{}'}}}}\n", source.url());
}

std::string sink_text(const Store& store) {
  return fmt::format("sinks: {{out: {{from: shop, {}: '{}'}}}}\n", store.kind(), store.url());
}

/// Zero if the brokers do not say.
int64_t count_records(const stream::Client& admin, const std::string& topic) {
  const auto topics = admin.topics();
  if (!topics || !topics->contains(topic)) return 0;
  stream::Offsets latest;
  for (int32_t partition = 0; partition < topics->at(topic).partitions; ++partition)
    latest[{topic, partition}] = stream::kLatest;
  int64_t records = 0;
  for (const auto& [partition, end] : admin.offsets_at(latest).value_or(stream::Offsets())) records += end;
  return records;
}

/// One table, which goes in turn to the log alone, through the sink, and through the server's own client.
class Race {
 public:
  Race(const Product& product, int64_t rows)
      : product_(product), rows_(rows), store_(product.start()), client_(product.make_client(*store_)) {
    create_orders(source_, rows);
  }

  void run(Table& table) {
    measure("first copy", "new", table);
    source_(fmt::format(R"(do $$ begin for done in 0..{} - 1 by 100 loop
                             update orders set status = 'paid', total = total + 1 where id between done + 1 and done + 100;
                             commit; end loop; end $$)",
                        rows_));
    measure("bulk update", "paid", table);
  }

 private:
  /// The rows that a second of `work` takes.
  double rate_of(const std::function<void()>& work) const {
    ::sync();
    const base::Instant started = base::now();
    work();
    return static_cast<double>(rows_) / seconds_since(started);
  }

  void measure(const std::string& phase, const std::string& status, Table& table) {
    source_("vacuum analyze");
    source_("checkpoint");
    const double log_rate = rate_of([&] { fill_log(); });
    stop(log_node_);

    const std::string file = sink_node_.write_pipeline(source_text(source_) + sink_text(*store_));
    const double sink_rate = rate_through_sink(file, status);
    const std::array processes = {sink_node_.pid()};
    const double cpu = cpu_seconds(processes);
    const double memory = memory_mb(processes);
    run_to_success({{support::waltide_program(), "verify", file, "out"}});
    stop(sink_node_);

    client_->prepare(source_, rows_);
    const double client_rate = rate_of([&] { client_->send(); });
    table.add(fmt::format("{}, {}", product_.name, phase),
              {sink_rate, log_rate, client_rate, sink_rate / std::min(log_rate, client_rate), cpu, memory});
  }

  void fill_log() {
    log_node_.launch({"run", log_node_.write_pipeline(source_text(source_), "alone.yaml")});
    logged_ += rows_;
    await_log(log_node_);
  }

  void await_log(const support::Waltide& node) const {
    const auto admin = support::rdkafka_client({node.brokers()});
    await("the log", [&] { return count_records(admin, "shop.public.orders") >= logged_; });
  }

  /// The target is asked only once the log has all rows, since its answers would take the cores from the sink.
  double rate_through_sink(const std::string& file, const std::string& status) {
    ::sync();
    const base::Instant started = base::now();
    sink_node_.launch({"run", file});
    await_log(sink_node_);
    await("the last row", [&] {
      std::this_thread::sleep_for(base::Millis(40));
      return client_->has(rows_, status);
    });
    double seconds = 0;
    await("all rows", [&] {
      seconds = seconds_since(started);
      return client_->has_all(rows_, status);
    });
    return static_cast<double>(rows_) / seconds;
  }

  /// A source that is stopped before it has finished with its copy would begin that again.
  static void stop(support::Waltide& node) {
    node.await_state("shop", "streaming", kWaitTimeout);
    node.end();
  }

  const Product& product_;
  const int64_t rows_;
  int64_t logged_ = 0;
  std::unique_ptr<Store> store_;
  std::unique_ptr<BulkClient> client_;
  std::unique_ptr<base::ScratchPostgres> server_ = start_server();
  Database source_{server_->url()};
  support::Waltide log_node_;
  support::Waltide sink_node_;
};

/// The milliseconds from just before each commit until Redis shows its row, sorted, at 1,000 one-row transactions a
/// second. The first third is left out.
std::vector<double> time_deliveries(const Product& product, int64_t seconds) {
  constexpr std::chrono::microseconds kPoll{200};
  const std::unique_ptr<Store> store = product.start();
  const std::unique_ptr<base::ScratchPostgres> server = start_server();
  Database source(server->url());
  create_orders(source, 0);
  support::Waltide node;
  node.launch({"run", node.write_pipeline(source_text(source) + sink_text(*store))});
  node.await_state("shop", "streaming");
  node.await_state("out", "streaming");

  const int64_t count = seconds * 1000;
  std::vector<base::Instant> sent_at(count);
  std::atomic<int64_t> sent = 0;
  std::future<void> writer = std::async(std::launch::async, [&, began = base::now()] {
    for (int64_t id = 0; id < count; ++id) {
      std::this_thread::sleep_until(began + base::Millis(id));
      sent_at[id] = base::now();
      sent = id + 1;
      source(fmt::format("insert into orders values ({}, 1, 'new', 1.5, repeat('x', 64), now())", id));
    }
  });
  std::vector<double> delays;
  std::vector<int64_t> awaited;
  const base::Instant deadline = base::now() + base::Seconds(60 + 10 * seconds);
  for (int64_t next = 0; next < count || !awaited.empty(); std::this_thread::sleep_for(kPoll)) {
    if (base::now() > deadline) throw std::runtime_error("a row did not arrive");
    while (next < sent) awaited.push_back(next++);
    if (awaited.empty()) continue;
    const std::vector<int64_t> ids = std::exchange(awaited, {});
    const std::vector<std::string> rows = read_cached_orders(*store, ids);
    for (size_t at = 0; at < ids.size(); ++at) {
      if (rows[at].empty()) awaited.push_back(ids[at]);
      if (!rows[at].empty() && ids[at] >= count / 3) delays.push_back(seconds_since(sent_at[ids[at]]) * 1000);
    }
  }
  writer.get();
  std::ranges::sort(delays);
  return delays;
}

void run(int argc, char** argv) {
  const std::set<std::string> products = {"clickhouse", "opensearch", "redis", "valkey"};
  const std::set<std::string> loads = {"bulk", "steady"};
  const Arguments arguments(argc, argv, {{"--rounds", 1}, {"--rows", 1'000'000}, {"--seconds", 12}},
                            {"clickhouse", "opensearch", "redis", "valkey", "bulk", "steady"});
  Table rates("Rows/s", {{"Through the sink"},
                         {"Into the log alone"},
                         {"From the server's own client"},
                         {"Sink over the lower", 2},
                         {"CPU, s", 1},
                         {"Peak memory, MB"}});
  Table delays("Commit to visible", {{"Median, ms", 1}, {"p99, ms", 1}});
  for (int64_t round = 0; round < arguments["--rounds"]; ++round) {
    for (const Product& product : kProducts) {
      const std::string part = product.part;
      if (part == "valkey" ? !arguments.has(part) : !arguments.picks(part, products)) continue;
      if (arguments.picks("bulk", loads))
        Race(product, std::max<int64_t>(arguments["--rows"] / product.row_divisor, 1)).run(rates);
      if (!arguments.picks("steady", loads) || product.make_client != make_redis_client) continue;
      const std::vector<double> sorted = time_deliveries(product, arguments["--seconds"]);
      delays.add(product.name, {sorted[sorted.size() / 2], sorted[sorted.size() * 99 / 100]});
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
