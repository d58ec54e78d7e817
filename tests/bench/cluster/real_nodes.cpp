#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <sstream>

#include "base/files/whole_file.h"
#include "base/tasks/worker.h"
#include "tests/bench/cluster/benchmarks.h"
#include "tests/cluster_rig/local_cluster.h"
#include "tests/cluster_rig/traffic.h"
#include "tests/support/clients.h"

namespace bench {
namespace {

using namespace rig;
using base::Json;

double seconds_of(auto duration) { return std::chrono::duration<double>(duration).count(); }

double time_of(const std::function<void()>& work) {
  const base::Instant began = base::now();
  work();
  return seconds_of(base::now() - began);
}

void print_row(std::string_view what, std::vector<double> seconds) {
  std::ranges::sort(seconds);
  fmt::print("| {} | {:.2f} s | {:.2f} to {:.2f} s |\n", what, seconds[seconds.size() / 2], seconds.front(),
             seconds.back());
}

/// Looks more often than eventually() does.
void await_new_leader(const Node& witness, int old) {
  for (const base::Instant deadline = base::now() + base::Seconds(30); base::now() < deadline;
       std::this_thread::sleep_for(base::Millis(5))) {
    if (const Json leader = witness.view()["leader"]; !leader.is_null() && leader.integer() != old) return;
  }
  throw std::runtime_error("no leader was elected");
}

std::vector<int64_t> numbers_in(const std::string& text) {
  std::vector<int64_t> numbers;
  std::istringstream words(text);
  for (std::string word; words >> word;) numbers.push_back(std::strtoll(word.c_str(), nullptr, 10));
  return numbers;
}

double cpu_seconds(const Node& node) {
  const std::vector<int64_t> fields = numbers_in(must(base::read_file(fmt::format("/proc/{}/stat", node.pid()))));
  return static_cast<double>(fields.at(13) + fields.at(14)) / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

int64_t resident_mb(const Node& node) {
  return numbers_in(must(base::read_file(fmt::format("/proc/{}/statm", node.pid())))).at(1) * ::sysconf(_SC_PAGESIZE) >>
         20;
}

/// The machine's ticks so far: those in which a core had nothing to run, and all.
std::pair<int64_t, int64_t> machine_ticks() {
  const std::vector<int64_t> fields = numbers_in(must(base::read_file("/proc/stat")));
  return {fields.at(4) + fields.at(5), std::accumulate(fields.begin(), fields.begin() + 9, int64_t{0})};
}

size_t count_in_logs(const LocalCluster& cluster, std::string_view text) {
  size_t count = 0;
  for (const Node& node : cluster.nodes) {
    const std::string log = node.log();
    for (size_t at = log.find(text); at != std::string::npos; at = log.find(text, at + 1)) ++count;
  }
  return count;
}

void flood(const std::stop_token& stop, const support::BrokerList& brokers, int32_t partitions,
           std::atomic<int64_t>& written) {
  const std::string value(200, 'x');
  const auto producer = must(support::rdkafka_client(brokers).produce([&](uintptr_t, int64_t) { ++written; }));
  const stream::Producer::Topic topic = producer->topic("flood");
  for (int64_t n = 0; !stop.stop_requested(); must(producer->poll(base::Millis(1)))) {
    while (must(producer->send(topic, {static_cast<int32_t>(n % partitions), std::to_string(n), value}, 0))) ++n;
  }
}

void drain(const std::stop_token& stop, const support::BrokerList& brokers, int32_t partitions) {
  stream::Offsets starts;
  for (int32_t index = 0; index < partitions; ++index) starts[{"flood", index}] = stream::kEarliest;
  const auto reader = support::rdkafka_client(brokers, {{"auto.offset.reset", "latest"}});
  for (const auto stream = must(reader.read(starts)); !stop.stop_requested();)
    std::ignore = stream->next(base::Millis(100));
}

}  // namespace

void failover(const Size& size) {
  LocalCluster cluster(3);
  cluster.start();
  cluster.create_topic({"traffic", 6});
  Traffic traffic(cluster.brokers(), {.producer = {{"socket.timeout.ms", "2000"}}});
  std::map<std::string, std::vector<double>> figures;
  const auto measure = [&](const std::string& what, const std::function<void()>& fault,
                           const std::function<void()>& heal) {
    cluster.await_rest();
    traffic.await_progress();
    traffic.take_longest_gap();
    fault();
    traffic.await_writes();
    figures[what].push_back(seconds_of(traffic.take_longest_gap()));
    heal();
  };
  const auto restart = [&] { cluster.start(); };
  for (int64_t round = 0; round < size.rounds; ++round) {
    Node* node = &cluster[cluster.leader()];
    const auto next = [&] { return &cluster[node->id % 3 + 1]; };
    const auto strike_leader = [&](const std::string& what, int signal) {
      figures["New controller leader after " + what].push_back(time_of([&] {
        node->signal(signal);
        await_new_leader(*next(), node->id);
      }));
      if (signal == SIGKILL) node->end(SIGKILL);
    };
    measure(
        "Writes resume after kill -9 of the controller leader's node", [&] { strike_leader("kill -9", SIGKILL); },
        restart);
    measure("Writes resume after kill -9 of another node", [&] { node->end(SIGKILL); }, restart);
    measure(
        "Writes resume after SIGSTOP of another node", [&] { node->signal(SIGSTOP); }, [&] { node->signal(SIGCONT); });
    node = &cluster[cluster.leader()];
    measure(
        "Writes resume after SIGSTOP of the controller leader's node", [&] { strike_leader("SIGSTOP", SIGSTOP); },
        [&] { node->signal(SIGCONT); });
    const int64_t failed = traffic.failed_writes();
    const auto roll = [&] {
      for (Node& each : cluster.nodes) {
        each.end();
        cluster.start();
        cluster.await_rest();
      }
    };
    measure("Longest pause in a rolling restart", roll, [] {});
    if (traffic.failed_writes() > failed) throw std::runtime_error("a rolling restart failed a write");
  }
  traffic.finish();
  fmt::print("| | Median | Range |\n|---|---|---|\n");
  for (const auto& [what, seconds] : figures) print_row(what, seconds);
  fmt::print("{} records acknowledged, {} failed writes\n", traffic.acknowledged(), traffic.failed_writes());
}

void load(const Size& size) {
  constexpr int32_t kPartitions = 12;
  LocalCluster cluster(3);
  cluster.start();
  cluster.create_topic({"traffic", 6});
  cluster.create_topic({"flood", kPartitions, 3, {{"segment.bytes", "8388608"}, {"retention.bytes", "16777216"}}});
  Traffic traffic(cluster.brokers(), {.pause = base::Millis(50)});
  const int64_t term = cluster.await_rest()["term"].integer();
  const auto [idle_before, all_before] = machine_ticks();
  std::atomic<int64_t> written = 0;
  {
    const support::BrokerList brokers = cluster.brokers();
    std::vector<std::jthread> clients;
    for (int pair = 0; pair < 2; ++pair) {
      clients.emplace_back([&](const std::stop_token& stop) { flood(stop, brokers, kPartitions, written); });
      clients.emplace_back([&](const std::stop_token& stop) { drain(stop, brokers, kPartitions); });
    }
    std::this_thread::sleep_for(base::Seconds(size.seconds));
  }
  const auto [idle, all] = machine_ticks();
  const int64_t elections = cluster.await_rest()["term"].integer() - term;
  const base::Millis gap = traffic.take_longest_gap();
  traffic.finish();
  fmt::print(
      "{} s with the cores {}% busy, at {} records/s: {} elections, {} brokers fenced, {} replicas out of sync, and a "
      "longest pause of {:.2f} s\n",
      size.seconds, 100 - 100 * (idle - idle_before) / (all - all_before), written / size.seconds, elections,
      count_in_logs(cluster, "is fenced"), count_in_logs(cluster, "does not keep up"), seconds_of(gap));
}

void partitions(const Size& size) {
  constexpr int32_t kTopics = 10;
  constexpr base::Seconds kQuietFor{20};
  const auto each = static_cast<int32_t>((size.partitions > 0 ? size.partitions : 10'000) / kTopics);
  const auto report = [](std::string_view what, const std::function<void()>& work) {
    fmt::print("| {} | {:.1f} s |\n", what, time_of(work));
  };
  LocalCluster cluster(3);
  cluster.start();
  fmt::print("| {} partitions, three replicas each | |\n|---|---|\n", each * kTopics);
  report("Creating them", [&] {
    for (int32_t topic = 0; topic < kTopics; ++topic) cluster.create_topic({fmt::format("t{}", topic), each});
  });
  report("Writing a first record to each", [&] {
    int32_t left = each * kTopics;
    const auto producer = must(
        support::rdkafka_client(cluster.brokers(), {{"socket.timeout.ms", "60000"}}).produce([&](uintptr_t, int64_t) {
          --left;
        }));
    for (int32_t n = 0; n < each * kTopics; ++n)
      must(producer->send(producer->topic(fmt::format("t{}", n / each)), {n % each, "k", "v"}, 0));
    while (left > 0) must(producer->poll(base::Millis(100)));
  });
  cluster.await_rest();
  // Files are closed, and the first pass of scrubbing is over, by then.
  std::this_thread::sleep_for(kQuietFor);
  const Node& leader = cluster[cluster.leader()];
  const double cpu = cpu_seconds(leader);
  std::this_thread::sleep_for(kQuietFor);
  fmt::print("| Idle CPU of the controller leader's node | {:.1f}% of a core |\n| Its memory | {} MB |\n",
             100 * (cpu_seconds(leader) - cpu) / seconds_of(kQuietFor), resident_mb(leader));
  Node& other = cluster[leader.id % 3 + 1];
  report("From kill -9 of a node until others lead all its partitions", [&] {
    other.end(SIGKILL);
    cluster.await("the failover", [&](const Json& view) { return entry_of(view, other.id)["leaders"].integer() == 0; });
  });
  report("From its start until it is ready", [&] { cluster.start(); });
  report("From then until it is in sync and leads its share", [&] { cluster.await_rest(); });
  for (Node& node : cluster.nodes) node.signal(SIGKILL);
  for (Node& node : cluster.nodes) node.end(SIGKILL);
  report("From starting all three after kill -9 until every replica is in sync", [&] {
    cluster.start();
    cluster.await("every replica",
                  [](const Json& view) { return view["partitions"]["under_replicated"].integer() == 0; });
  });
  fmt::print("{} brokers fenced, of which one was killed; {} replicas out of sync\n",
             count_in_logs(cluster, "is fenced"), count_in_logs(cluster, "does not keep up"));
}

}  // namespace bench
