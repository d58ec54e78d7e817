// Measures Waltide's transactions beside those of Apache Kafka with fsync, with the same client.
// docs/operate/performance.md describes the method.

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <future>

#include "base/tasks/worker.h"
#include "tests/bench/support/brokers.h"
#include "tests/bench/support/measure.h"
#include "tests/bench/transactions/producer.h"
#include "tests/support/expect.h"

namespace bench {
namespace {

using support::must;

struct Load {
  const char* name;
  int producers = 0;
  int64_t records = 0;    ///< In each transaction.
  base::Millis interval;  ///< From the start of a producer's transaction to its next. Zero for as fast as it can.
};

constexpr Load kLoads[] = {
    {"1 producer, 10 records", 1, 10}, {"16 producers, 10 records", 16, 10}, {"2 producers, 5,000 records", 2, 5000}};
/// These are paced, so that they ask the same of both brokers.
constexpr Load kPacedLoads[] = {{"16 producers, 10 records every 400 ms", 16, 10, base::Millis(400)},
                                {"2 producers, 5,000 records every 150 ms", 2, 5000, base::Millis(150)}};
constexpr Load kBackground = {"", 4, 10, base::Millis(100)};

/// In milliseconds, for each transaction.
struct Timings {
  std::vector<double> commits;
  std::vector<double> wholes;
};

double p99(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() * 99 / 100);
}

/// Is deleted afterwards, so that a run needs little room on the disk.
class ScratchTopic {
 public:
  explicit ScratchTopic(const Brokers& brokers) : cluster_(brokers.cluster()) {
    static int topics = 0;
    name_ = fmt::format("load{}", ++topics);
    create_topic(brokers, {name_, kPartitions, static_cast<int32_t>(brokers.processes().size())});
    ::sync();
  }
  ~ScratchTopic() { std::ignore = support::rdkafka_client(cluster_).delete_topic(name_); }

  [[nodiscard]] std::unique_ptr<Producer> producer(const std::string& transactional_id = "") const {
    return std::make_unique<Producer>(cluster_.brokers, name_, transactional_id);
  }

  /// Throws unless a consumer can read that many committed records.
  void check_committed(int64_t records) const {
    stream::Offsets starts;
    for (int32_t partition = 0; partition < kPartitions; ++partition) starts[{name_, partition}] = 0;
    const stream::Client client = support::rdkafka_client(
        cluster_, {{"queued.max.messages.kbytes", "1000000"}, {"queued.min.messages", "10000000"}});
    const auto reader = must(client.read(starts, {.read_committed = true}));
    for (int64_t read = 0; read < records; ++read) {
      if (!must(reader->next(base::Seconds(30)))) throw std::runtime_error("a committed record is missing");
    }
  }

 private:
  support::BrokerList cluster_;
  std::string name_;
};

Timings transact(Producer& producer, const Load& load, const std::stop_token& stop) {
  Timings timings;
  base::Instant next = base::now();
  do {
    const base::Instant begun = base::now();
    producer.begin();
    producer.write(load.records);
    const base::Instant written = base::now();
    producer.commit();
    timings.commits.push_back(seconds_since(written) * 1000);
    timings.wholes.push_back(seconds_since(begun) * 1000);
    next += load.interval;
    if (next > base::now()) base::sleep_for(stop, std::chrono::ceil<base::Millis>(next - base::now()));
  } while (!stop.stop_requested());
  return timings;
}

/// Runs the load for as long as `meanwhile` takes. Gives the timings of all its producers, and its seconds.
std::pair<Timings, double> run_load(const ScratchTopic& topic, const Load& load,
                                    const std::function<void()>& meanwhile) {
  std::vector<std::unique_ptr<Producer>> producers(load.producers);
  for (int at = 0; at < load.producers; ++at) producers[at] = topic.producer(fmt::format("producer{}", at));
  std::vector<std::future<Timings>> running;
  running.reserve(producers.size());
  const std::stop_source stop;
  const base::Instant started = base::now();
  {
    // Also if `meanwhile` throws, since the futures then wait for their threads.
    const std::shared_ptr<void> stopper(nullptr, [&](void*) { std::stop_source(stop).request_stop(); });
    for (const auto& producer : producers)
      running.push_back(std::async(std::launch::async, transact, std::ref(*producer), load, stop.get_token()));
    meanwhile();
  }
  Timings all;
  for (std::future<Timings>& each : running) {
    const Timings timings = each.get();
    std::ranges::copy(timings.commits, std::back_inserter(all.commits));
    std::ranges::copy(timings.wholes, std::back_inserter(all.wholes));
  }
  const double seconds = seconds_since(started);
  int64_t written = 0;
  for (const auto& producer : producers) written += producer->written();
  topic.check_committed(written);
  return {all, seconds};
}

struct Outcome {
  double records_a_second = 0;
  double commit_p99 = 0;
  double whole_p99 = 0;
};

Outcome measure_load(const Brokers& brokers, const Load& load, base::Seconds duration) {
  const auto [timings, seconds] = run_load(ScratchTopic(brokers), load, [&] { std::this_thread::sleep_for(duration); });
  const auto records = static_cast<double>(std::ssize(timings.commits) * load.records);
  return {records / seconds, p99(timings.commits), p99(timings.wholes)};
}

/// A plain producer's megabytes a second, alone or beside transactions in the same partitions.
double plain_rate(const Brokers& brokers, int64_t megabytes, bool is_alone) {
  const ScratchTopic topic(brokers);
  const std::unique_ptr<Producer> producer = topic.producer();
  double rate = 0;
  const auto write = [&] {
    const base::Instant started = base::now();
    producer->write(megabytes * 1'000'000 / kRecordBytes);
    rate = static_cast<double>(megabytes) / seconds_since(started);
  };
  if (is_alone) {
    write();
  } else {
    run_load(topic, kBackground, write);
  }
  return rate;
}

void measure(int nodes, const Arguments& arguments, Table& transactions, Table& plain) {
  const auto theirs = Brokers::start(Brokers::Kind::kKafkaWithFsync, nodes);
  const auto ours = Brokers::start(Brokers::Kind::kWaltide, nodes);
  const auto earlier = earlier_waltide() == nullptr ? nullptr : Brokers::start(Brokers::Kind::kEarlierWaltide, nodes);
  const base::Seconds duration(arguments["--seconds"]);
  const int64_t megabytes = arguments["--megabytes"];
  const std::string size = nodes == 1 ? "1 node" : fmt::format("{} nodes", nodes);
  const bool is_paced = arguments.has("paced");
  const auto loads = is_paced ? std::span<const Load>(kPacedLoads) : std::span<const Load>(kLoads);
  // This warms Kafka up, and has both make their topic of transactions.
  for (const Load& load : kLoads) measure_load(*theirs, load, duration);
  plain_rate(*theirs, megabytes, true);
  measure_load(*ours, kLoads[0], {});
  for (int64_t round = 0; round < arguments["--rounds"]; ++round) {
    for (const Load& load : loads) {
      const Outcome a = measure_load(*theirs, load, duration);
      const Outcome b = measure_load(*ours, load, duration);
      transactions.add(fmt::format("{}, {}", load.name, size),
                       {a.records_a_second, b.records_a_second, b.records_a_second / a.records_a_second, a.commit_p99,
                        b.commit_p99, a.whole_p99, b.whole_p99});
    }
    if (is_paced) continue;
    for (const bool is_alone : {true, false}) {
      const double a = plain_rate(*theirs, megabytes, is_alone);
      const double b = plain_rate(*ours, megabytes, is_alone);
      const double before = earlier && is_alone ? plain_rate(*earlier, megabytes, true) : NAN;
      plain.add(fmt::format("{}, {}", is_alone ? "Alone" : "Beside transactions", size),
                {a, b, b / a, before, b / before});
    }
  }
}

void run(int argc, char** argv) {
  const std::set<std::string> parts = {"one", "three"};
  const Arguments arguments(argc, argv, {{"--rounds", 3}, {"--seconds", 5}, {"--megabytes", 200}},
                            {"one", "three", "paced"});
  Table transactions("Transactions", {{"Kafka, records/s"},
                                      {"Waltide, records/s"},
                                      {"Ratio", 2},
                                      {"Kafka, commit p99, ms", 1},
                                      {"Waltide, commit p99, ms", 1},
                                      {"Kafka, transaction p99, ms", 1},
                                      {"Waltide, transaction p99, ms", 1}});
  Table plain("A plain producer",
              {{"Kafka, MB/s"}, {"Waltide, MB/s"}, {"Ratio", 2}, {"Earlier build, MB/s"}, {"Ratio", 2}});
  if (arguments.picks("one", parts)) measure(1, arguments, transactions, plain);
  if (arguments.picks("three", parts)) measure(3, arguments, transactions, plain);
  transactions.print();
  if (!arguments.has("paced")) plain.print();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try { bench::run(argc, argv); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
