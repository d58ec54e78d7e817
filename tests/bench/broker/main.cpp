// Measures Waltide's broker beside Apache Kafka's, with the same client. docs/operate/performance.md describes the
// method.

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "base/bytes.h"
#include "tests/bench/support/brokers.h"
#include "tests/bench/support/measure.h"
#include "tests/cluster_rig/traffic.h"
#include "tests/support/clients.h"
#include "tests/support/expect.h"

namespace bench {
namespace {

using support::must;

constexpr int32_t kPartitions = 6;

struct Load {
  int32_t replicas = 1;
  int64_t record_bytes = 0;
  int64_t records = 0;
};

/// Megabytes a second, and the brokers' CPU seconds for each gigabyte.
struct Pace {
  double rate = 0;
  double cpu = 0;
};

void produce(const support::BrokerList& cluster, const std::string& name, const Load& load) {
  std::string value(load.record_bytes, ' ');
  std::ranges::generate(value, std::minstd_rand());
  int64_t delivered = 0;
  const auto producer =
      must(support::rdkafka_client(cluster, {{"compression.type", "none"}}).produce([&](uintptr_t, int64_t) {
        ++delivered;
      }));
  const stream::Producer::Topic topic = producer->topic(name);
  for (int64_t sent = 0; delivered < load.records; must(producer->poll(base::Millis(5)))) {
    for (; sent < load.records; ++sent) {
      base::store_be(value.data(), sent);
      if (!must(producer->send(topic, {static_cast<int32_t>(sent % kPartitions), {}, value}, 0))) break;
    }
  }
}

/// Throws unless every record is there once, in order.
void fetch(const support::BrokerList& cluster, const std::string& name, const Load& load) {
  stream::Offsets starts;
  for (int32_t partition = 0; partition < kPartitions; ++partition) starts[{name, partition}] = 0;
  // A client whose queue is full pauses, which would hide the brokers' pace.
  const auto reader = support::rdkafka_client(
      cluster, {{"queued.max.messages.kbytes", "1000000"}, {"queued.min.messages", "10000000"}});
  const auto stream = must(reader.read(starts));
  for (int64_t read = 0; read < load.records; ++read) {
    const stream::Message record = must(stream->next(base::Seconds(30)));
    if (!record || base::load_be<int64_t>(record.value().data()) != record.offset() * kPartitions + record.partition())
      throw std::runtime_error("a record is missing or out of place");
  }
}

/// For producing, and for fetching.
std::array<Pace, 2> exercise(const Brokers& brokers, const Load& load, const stream::Settings& settings = {}) {
  static int topics = 0;
  const std::string name = fmt::format("load{}", ++topics);
  create_topic(brokers, {name, kPartitions, load.replicas, settings});
  ::sync();
  const double megabytes = static_cast<double>(load.records * load.record_bytes) / 1e6;
  const auto pace_of = [&](auto work) {
    const double cpu_before = cpu_seconds(brokers.processes());
    const base::Instant started = base::now();
    work(brokers.cluster(), name, load);
    return Pace{megabytes / seconds_since(started), (cpu_seconds(brokers.processes()) - cpu_before) / megabytes * 1000};
  };
  return {pace_of(produce), pace_of(fetch)};
}

void measure_throughput(Brokers& theirs, Brokers& ours, int32_t replicas, const Arguments& arguments, Table& table) {
  // Round zero warms Kafka up. By default Waltide syncs, and Kafka does not.
  for (int64_t round = 0; round <= arguments["--rounds"]; ++round) {
    for (const int64_t bytes : {100, 1000}) {
      const Load load{replicas, bytes, arguments["--megabytes"] * 1'000'000 / bytes};
      const std::array<Pace, 2> syncing = exercise(theirs, load, {{"flush.messages", "1"}});
      const std::array<Pace, 2> lax = exercise(theirs, load);
      if (round == 0) continue;
      const std::array<Pace, 2> own = exercise(ours, load);
      const std::array<Pace, 2> own_lax = exercise(ours, load, {{"sync.before.ack", "false"}});
      const auto add = [&](const char* what, Pace a, Pace b) {
        table.add(fmt::format("{}, {} B, {} replica{}", what, bytes, replicas, replicas == 1 ? "" : "s"),
                  {a.rate, b.rate, b.rate / a.rate, a.cpu, b.cpu, b.cpu / a.cpu});
      };
      add("Produce with fsync", syncing[0], own[0]);
      add("Produce without", lax[0], own_lax[0]);
      add("Fetch", lax[1], own[1]);
    }
  }
}

/// Seconds until a node with an empty log serves again, and its megabytes a while later.
std::pair<double, double> restart(Brokers& brokers) {
  brokers.kill_node(0);
  const base::Instant started = base::now();
  brokers.start_node(0);
  const double seconds = seconds_since(started);
  std::this_thread::sleep_for(base::Seconds(3));
  return {seconds, memory_mb(brokers.processes(), "VmRSS")};
}

double failover_seconds(Brokers& brokers, int round) {
  // In a new topic every node leads some partition.
  const std::string name = fmt::format("traffic{}", round);
  create_topic(brokers, {name, kPartitions, 3, {{"min.insync.replicas", "2"}}});
  rig::Traffic traffic(brokers.cluster(), {.topic = name, .partitions = kPartitions});
  traffic.await_writes();
  traffic.take_longest_gap();
  brokers.kill_node(round % 3);
  traffic.await_writes();
  const double seconds = std::chrono::duration<double>(traffic.take_longest_gap()).count();
  brokers.start_node(round % 3);
  traffic.finish();
  return seconds;
}

void run(int argc, char** argv) {
  const std::set<std::string> parts = {"start", "one", "three", "failover"};
  const Arguments arguments(argc, argv, {{"--rounds", 3}, {"--megabytes", 200}}, parts);
  Table paces("Load", {{"Kafka, MB/s"},
                       {"Waltide, MB/s"},
                       {"Ratio", 2},
                       {"Kafka, CPU s/GB", 2},
                       {"Waltide, CPU s/GB", 2},
                       {"Ratio", 2}});
  Table others("", {{"Kafka", 2}, {"Waltide", 2}, {"Ratio", 3}});
  const auto compare = [&](const std::string& row, double theirs, double ours) {
    others.add(row, {theirs, ours, ours / theirs});
  };
  for (const int nodes : {1, 3}) {
    const bool loads = arguments.picks(nodes == 1 ? "one" : "three", parts);
    const bool kills = arguments.picks(nodes == 1 ? "start" : "failover", parts);
    if (!loads && !kills) continue;
    const auto theirs = Brokers::start(Brokers::Kind::kKafka, nodes);
    const auto ours = Brokers::start(Brokers::Kind::kWaltide, nodes);
    for (int round = 0; kills && round < arguments["--rounds"]; ++round) {
      if (nodes == 3) {
        compare("Writes resume after a kill, s", failover_seconds(*theirs, round), failover_seconds(*ours, round));
        continue;
      }
      const auto [their_seconds, their_memory] = restart(*theirs);
      const auto [our_seconds, our_memory] = restart(*ours);
      compare("Start-up, s", their_seconds, our_seconds);
      compare("Idle memory, MB", their_memory, our_memory);
    }
    if (loads) measure_throughput(*theirs, *ours, nodes, arguments, paces);
  }
  paces.print();
  others.print();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try { bench::run(argc, argv); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
