#include <algorithm>

#include "app/cli/common/command_flags.h"
#include "app/cli/common/output.h"
#include "app/cli/pipeline/commands.h"
#include "app/demo/examples.h"
#include "app/demo/services.h"
#include "app/demo/shop.h"
#include "app/node/host.h"
#include "app/node/signals.h"
#include "base/logging/log.h"
#include "base/postgres/scratch_postgres.h"
#include "base/text/encoding.h"

namespace app {
namespace {

using base::Result;
using base::pg::Connection;

constexpr base::Millis kTradeInterval{1000};
constexpr base::Seconds kDemoTimeout{60};

Result<std::vector<Revision>> load_examples(const base::ScratchPostgres& postgres, const Services& services) {
  std::map<std::string, std::string> variables = {{"SHOP_URL", postgres.url("shop")},
                                                  {"REPLICA_URL", postgres.url("replica")},
                                                  {"PAYMENT_URL", services.url("payment")},
                                                  {"PAYMENT_SECRET", "whsec_"},
                                                  {"SHIPPING_URL", services.url("shipping")},
                                                  {"NOTIFY_URL", services.url("notify")},
                                                  {"SLACK_WEBHOOK_URL", services.url("low_stock")}};
  base::append_base64(variables["PAYMENT_SECRET"], base::random_hex(16));
  const base::Environment environment = [&](const std::string& name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  };
  std::vector<Revision> pipelines;
  for (const std::string name : {"replica.yaml", "services.yaml", "alerts.yaml"}) {
    WT_ASSIGN(pipelines.emplace_back(), Revision::parse(example_file(name), "examples/" + name, environment));
  }
  return pipelines;
}

/// An error that may pass counts only once it `is_late`.
Result<> check_running(const ComponentStatus& component, bool is_late) {
  for (const Problem& problem : component.health.problems) {
    if (problem.level == HealthLevel::kCritical && (is_late || problem.kind != "retrying"))
      return base::fail("{}: {}", component.name, problem.message).fix("{}", problem.fix);
  }
  return {};
}

/// Polls until `done`, and fails if the pipelines do.
Result<> await(StatusReporter& status_reporter, const std::stop_token& stop, std::string_view what,
               const std::function<bool()>& done) {
  for (const base::Instant deadline = base::now() + kDemoTimeout; !done();) {
    const bool late = base::now() > deadline;
    const ClusterStatus status = status_reporter.status();
    for (const SourceEntry& source : status.sources) WT_TRY(check_running(source, late));
    for (const SinkEntry& sink : status.sinks) WT_TRY(check_running(sink, late));
    if (late || !base::sleep_for(stop, base::Millis(50))) return base::fail("the demo stopped waiting for {}", what);
  }
  return {};
}

Result<> trade(Shop& shop, int seconds, const std::stop_token& stop) {
  print_line(fmt::format("\nThe shop takes orders for {} s. What each service receives:", seconds));
  const base::Instant closing = base::now() + base::Seconds(seconds);
  do {
    WT_TRY(shop.trade());
  } while (base::sleep_for(stop, kTradeInterval) && base::now() < closing);
  return {};
}

/// Waits for the last deliveries, and compares each destination with what the shop did.
Result<> await_delivery(StatusReporter& status_reporter, const base::ScratchPostgres& postgres, const Shop& shop,
                        const Services& services) {
  WT_ASSIGN(Connection source, Connection::open(postgres.url("shop")));
  WT_ASSIGN(Connection replica, Connection::open(postgres.url("replica")));
  WT_ASSIGN(const std::string summary, shop_summary(source));
  WT_TRY(await(status_reporter, {}, "the replica to match",
               [&] { return shop_summary(replica).value_or("") == summary; }));
  WT_TRY(await(status_reporter, {}, "each service to get exactly its events",
               [&] { return services.received() == shop.expected(); }));
  const std::map<std::string, size_t> got = services.received();
  print_line(
      "\n" +
      format_table(
          {{"payment", fmt::format("got all {} new orders, each in one message with its address and items ({} in all)",
                                   got.at("payment"), got.at("payment items"))},
           {"shipping", fmt::format("got all {} paid orders", got.at("shipping"))},
           {"notify", fmt::format("got all {} changes of status", got.at("notify"))},
           {"Slack", fmt::format("got all {} low-stock alerts", got.at("low_stock"))},
           {"replica", "matches the shop: " + summary}}));
  return {};
}

Result<> run_demo(int seconds, const std::stop_token& stop) {
  print_line("Starting a throwaway PostgreSQL with a small shop...");
  WT_ASSIGN(const auto postgres, base::ScratchPostgres::start());
  for (const char* database : {"shop", "replica"}) WT_TRY(postgres->create_database(database));
  WT_ASSIGN(Connection connection, Connection::open(postgres->url("shop")));
  WT_TRY(connection.run("set search_path = public;" + example_file("shop.sql")));
  Shop shop(std::move(connection));

  WT_ASSIGN(const auto services, Services::start());
  WT_ASSIGN(const base::TempDir folder, base::TempDir::create("waltide-demo"));
  WT_ASSIGN(const base::Address listen, base::reserve_loopback_address());
  WT_ASSIGN(const base::Address http, base::reserve_loopback_address());
  WT_ASSIGN(std::vector<Revision> pipelines, load_examples(*postgres, *services));
  const HostOptions options{.data_dir = folder.path(), .listen = listen.text(), .http = http.text()};
  base::set_command_flags(flags_to_reach(options));
  WT_ASSIGN(const auto host, Host::open(options, std::move(pipelines)));
  WT_TRY(host->start());
  WT_TRY(await(host->status_reporter(), stop, "the first copy", [&] {
    return std::ranges::all_of(host->status_reporter().status().sources, [](const SourceEntry& source) {
      return source.worker.state == base::WorkerState::kStreaming;
    });
  }));
  print_line(
      fmt::format("Running examples/replica.yaml, services.yaml and alerts.yaml.\n"
                  "The console is at http://{0}/ until the demo ends; --seconds 600 leaves time to look around.\n"
                  "In another terminal, try:\n  {1}\n  {2}",
                  http.text(), base::waltide_command("status"), base::waltide_command("tail shop")));
  WT_TRY(trade(shop, seconds, stop));
  return await_delivery(host->status_reporter(), *postgres, shop, *services);
}

}  // namespace

Result<> demo_command(int seconds) {
  base::set_default_log_level(base::LogLevel::kWarn);
  WT_TRY(run_demo(seconds, stop_on_signal()));
  print_line("\nEverything that the demo started is stopped and removed.");
  return {};
}

}  // namespace app
