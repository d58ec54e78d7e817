// Measures an outbox beside the same table captured as a plain one. docs/operate/performance.md describes the method.

#include "tests/bench/support/measure.h"
#include "tests/support/clients.h"
#include "tests/support/database.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

namespace bench {
namespace {

using support::must;

int64_t count_records(const stream::Client& client, const std::string& topic_start) {
  stream::Offsets latest;
  for (const auto& [topic, info] : must(client.topics())) {
    for (int32_t partition = 0; topic.starts_with(topic_start) && partition < info.partitions; ++partition)
      latest[{topic, partition}] = stream::kLatest;
  }
  int64_t count = 0;
  for (const auto& [partition, end] : must(client.offsets_at(latest))) count += end;
  return count;
}

/// Gives the events a second, and the CPU seconds, of a process that works off a backlog.
std::vector<double> work_off(bool is_outbox, int64_t events, int64_t per_transaction) {
  const auto server = start_server();
  support::Database source(server->url());
  source("create table outbox (id uuid primary key, aggregatetype text, aggregateid text, type text, payload jsonb)");
  support::Waltide node;
  const std::string file = node.write_pipeline(
      fmt::format("sources: {{shop: {{postgres: '{}'{}}}}}", source.url(), is_outbox ? ", outbox: outbox" : ""));
  node.launch({"run", file});
  node.await_state("shop", "streaming");
  node.end();
  source("set synchronous_commit = off");
  source(fmt::format(R"(do $$ begin for low in 1 .. {0} by {1} loop
      insert into outbox select gen_random_uuid(), (array['order', 'payment', 'shipment'])[n % 3 + 1], n / 4, 'Changed',
        jsonb_build_object('number', n, 'status', 'paid', 'total', n % 997 * 1.25, 'note', md5(n::text))
      from generate_series(low, low + {1} - 1) n;
      commit;
    end loop; end $$)",
                     events, per_transaction));
  source("checkpoint");

  const base::Instant started = base::now();
  node.launch({"run", file});
  await("the node", [&] { return node.get("/readyz").first == 200; });
  const stream::Client client = support::rdkafka_client({node.brokers()});
  const auto logged = [&] { return count_records(client, is_outbox ? "outbox.event." : "shop.public.outbox"); };
  await("the events", [&] { return logged() >= events; });
  const double seconds = seconds_since(started);
  if (logged() != events) throw std::runtime_error("the log does not have each event once");
  const std::array processes = {node.pid()};
  return {static_cast<double>(events) / seconds, cpu_seconds(processes)};
}

void run(int argc, char** argv) {
  const Arguments arguments(argc, argv, {{"--rounds", 3}, {"--events", 500'000}}, {});
  Table table("Backlog",
              {{"Plain, events/s"}, {"Outbox, events/s"}, {"Ratio", 2}, {"Plain, CPU s", 1}, {"Outbox, CPU s", 1}});
  for (int round = 0; round < arguments["--rounds"]; ++round) {
    for (const int64_t per_transaction : {1, 1000}) {
      const std::vector<double> plain = work_off(false, arguments["--events"], per_transaction);
      const std::vector<double> outbox = work_off(true, arguments["--events"], per_transaction);
      table.add(fmt::format("{} a transaction", per_transaction),
                {plain[0], outbox[0], outbox[0] / plain[0], plain[1], outbox[1]});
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
