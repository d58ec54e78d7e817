// Measures one webhook sink against an endpoint with a fixed delay. docs/operate/performance.md describes the method.

#include <set>

#include "base/net/http_client.h"
#include "base/postgres/scratch_postgres.h"
#include "base/text/text.h"
#include "tests/support/database.h"
#include "tests/support/endpoint.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

namespace {

using support::must;

constexpr int kConcurrency = 64;
constexpr base::Millis kDelay{20};
constexpr double kIdealRate = kConcurrency * 1000.0 / kDelay.count();
constexpr base::Seconds kWaitTimeout{900};

/// Requests a second, from the first one's arrival to the last one's answer.
double rate_of(const std::vector<support::Endpoint::Request>& requests) {
  return static_cast<double>(requests.size()) /
         std::chrono::duration<double>(requests.back().arrived + kDelay - requests.front().arrived).count();
}

/// What the machine and the endpoint allow a client that does nothing else.
double measure_bare_client(int events) {
  support::Endpoint endpoint;
  endpoint.answer(200, kDelay);
  const auto client = must(base::HttpClient::create(kConcurrency, base::Seconds(15)));
  const base::HttpRequest request{
      "POST", endpoint.url(), {{"Content-Type", "application/json"}}, std::string(300, ' ')};
  for (int started = 0, ended = 0; ended < events; ended += std::ssize(must(client->advance()))) {
    while (started < std::min(ended + kConcurrency, events)) must(client->start(started++, request));
    must(client->wait(base::now() + base::Seconds(1)));
  }
  return rate_of(endpoint.requests());
}

double measure_sink(int events) {
  const auto server = must(base::ScratchPostgres::start({}));
  must(server->create_database("shop"));
  support::Database source(server->url("shop"));
  source("create table orders (id int primary key, status text, total numeric(12,2), note text)");
  support::Endpoint endpoint;
  endpoint.answer(200, kDelay);
  support::Waltide node;
  node.launch(
      {"run", node.write_pipeline(fmt::format(R"(
sources:
  shop: {{postgres: '{}'}}
sinks:
  payment: {{from: shop, concurrency: {}, webhook: {{url: '{}', secret: whsec_{}}}}}
)",
                                              source.url(), kConcurrency, endpoint.url(), std::string(44, 'A')))});
  for (const char* name : {"shop", "payment"}) node.await_state(name, "streaming");
  source(
      fmt::format("insert into orders select n, 'new', n / 100.0, md5(n::text) from generate_series(1, {}) n", events));
  if (!support::eventually([&] { return std::cmp_greater_equal(endpoint.request_count(), events); }, kWaitTimeout)) {
    throw std::runtime_error("not every event arrived");
  }
  const std::vector<support::Endpoint::Request> requests = endpoint.requests();
  std::set<std::string> ids;
  for (const auto& request : requests) ids.insert(request.header("webhook-id"));
  if (std::ssize(ids) != events) throw std::runtime_error("an event arrived twice");
  return rate_of(requests);
}

}  // namespace

int main(int argc, char** argv) try {
  std::map<std::string, int> options = {{"--rounds", 3}, {"--events", 50'000}};
  for (int i = 1; i < argc; i += 2) {
    const int value = i + 1 < argc ? base::parse_number<int>(argv[i + 1]).value_or(0) : 0;
    if (value < 1 || !options.contains(argv[i]))
      throw std::runtime_error("usage: scripts/bench hooks [--rounds N] [--events N]");
    options[argv[i]] = value;
  }
  fmt::print("| Round | Requests/s | Of the ideal {:.0f}/s | A bare client, of the ideal |\n|---|---|---|---|\n",
             kIdealRate);
  for (int round = 1; round <= options["--rounds"]; ++round) {
    const double rate = measure_sink(options["--events"]);
    const double bare = measure_bare_client(options["--events"]);
    fmt::print("| {} | {:.0f} | {:.0f}% | {:.0f}% |\n", round, rate, 100 * rate / kIdealRate, 100 * bare / kIdealRate);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
