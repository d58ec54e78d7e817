#include "tests/cluster_rig/traffic.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/tasks/worker.h"
#include "tests/support/clients.h"
#include "tests/support/expect.h"

namespace rig {
namespace {

using support::must;

constexpr int64_t kMaxUnacknowledged = 2000;
constexpr base::Seconds kTrafficTimeout{90};

}  // namespace

Traffic::Traffic(support::BrokerList cluster, Options options)
    : cluster_(std::move(cluster)), options_(std::move(options)) {
  for (int32_t index = 0; index < options_.partitions; ++index) {
    partitions_.push_back({sim::History(fmt::format("{}/{}", options_.topic, index))});
  }
  for (const auto attempt : {&Traffic::write, &Traffic::read, &Traffic::commit}) threads_.push_back(keep(attempt));
}

std::jthread Traffic::keep(base::Result<> (Traffic::*attempt)(const std::stop_token&)) {
  return std::jthread([this, attempt](const std::stop_token& stop) {
    try {
      do {
        const base::Result<> outcome = (this->*attempt)(stop);
        if (outcome) continue;
        fmt::print("a client starts over: {}\n", outcome.error().message);
        failed_writes_ += attempt == &Traffic::write ? 1 : 0;
        if (outcome.error().kind != base::ErrorKind::kTransient) throw sim::Violation(outcome.error().message);
      } while (base::sleep_for(stop, base::Millis(100)));
    } catch (const sim::Violation& violation) {
      const std::lock_guard lock(mutex_);
      if (violation_.empty()) violation_ = violation.what();
    }
  });
}

base::Result<> Traffic::write(const std::stop_token& stop) {
  // A producer that has failed may still have records on their way, so its successor is another writer.
  const int64_t writer = failed_writes_;
  const auto value_of = [&](int64_t n) { return sim::History::value_of(writer, n, options_.record_bytes); };
  const auto delivered = [&](uintptr_t tag, int64_t offset) {
    const std::lock_guard lock(mutex_);
    Partition& partition = partitions_[tag % partitions_.size()];
    partition.acknowledged = static_cast<int64_t>(tag / partitions_.size()) + 1;
    partition.history.acknowledged(offset, value_of(partition.acknowledged - 1));
    longest_gap_ = std::max(longest_gap_, base::now() - std::exchange(partition.acknowledged_at, base::now()));
    ++acknowledged_;
  };
  WT_ASSIGN(const auto producer, connect(options_.producer).produce(delivered));
  const stream::Producer::Topic topic = producer->topic(options_.topic);
  for (std::vector<int64_t> first_sent(partitions_.size(), -1); !stop.stop_requested();) {
    for (int32_t index = 0; index < options_.partitions; ++index) {
      const std::lock_guard lock(mutex_);
      Partition& partition = partitions_[index];
      if (first_sent[index] < 0) first_sent[index] = partition.sent;
      if (partition.sent - std::max(partition.acknowledged, first_sent[index]) > kMaxUnacknowledged) continue;
      const std::string value = value_of(partition.sent);
      WT_ASSIGN(const bool queued, producer->send(topic, {.partition = index, .value = value},
                                                  partition.sent * partitions_.size() + index));
      partition.sent += queued ? 1 : 0;
    }
    for (const base::Instant until = base::now() + options_.pause; base::now() < until;)
      WT_TRY(producer->poll(options_.pause));
  }
  return {};
}

base::Result<> Traffic::read(const std::stop_token& stop) {
  stream::Offsets starts;
  for (int32_t index = 0; index < options_.partitions; ++index)
    starts[{options_.topic, index}] = partitions_[index].position;
  WT_ASSIGN(const auto stream, connect().read(starts));
  while (!stop.stop_requested()) {
    WT_ASSIGN(const stream::Message message, stream->next(base::Millis(100)));
    if (!message) continue;
    const std::lock_guard lock(mutex_);
    Partition& partition = partitions_[message.partition()];
    const int64_t from = std::exchange(partition.position, message.offset() + 1);
    partition.history.read("a consumer", from, partition.position, {{message.offset(), std::string(message.value())}});
  }
  return {};
}

base::Result<> Traffic::commit(const std::stop_token& stop) {
  const stream::TopicPartition partition{options_.topic, 0};
  const stream::Client client = connect();
  const std::string group = options_.topic + "-group";
  do {
    // A commit that failed may still land, so the same number is sent until it succeeds.
    if (unconfirmed_offset_ < 0) unconfirmed_offset_ = offsets_.next();
    WT_TRY(client.set_group_offsets(group, {{partition, unconfirmed_offset_}}));
    offsets_.acknowledged(std::exchange(unconfirmed_offset_, -1));
    WT_ASSIGN(const stream::Commits found, client.committed(group));
    offsets_.fetched(found.empty() ? -1 : found.at(partition).offset);
    ++commits_;
  } while (base::sleep_for(stop, base::Millis(50)));
  return {};
}

stream::Client Traffic::connect(const stream::Settings& settings) const {
  return options_.is_native ? support::native_client(cluster_.brokers) : support::rdkafka_client(cluster_, settings);
}

void Traffic::rethrow() {
  const std::lock_guard lock(mutex_);
  if (!violation_.empty()) throw sim::Violation(violation_);
}

void Traffic::await_writes() {
  std::vector<int64_t> goals;
  const auto is_past = [&] {
    rethrow();
    const std::lock_guard lock(mutex_);
    while (goals.size() < partitions_.size()) goals.push_back(partitions_[goals.size()].sent);
    return std::ranges::equal(partitions_, goals, std::greater(), &Partition::acknowledged);
  };
  if (!support::eventually(is_past, kTrafficTimeout)) throw sim::Violation("writes do not resume");
}

void Traffic::await_progress() {
  const int64_t commits = commits_;
  await_writes();
  const bool committed = support::eventually([&] { return commits_ > commits + 1; }, kTrafficTimeout);
  rethrow();
  if (!committed) throw sim::Violation("the group's commits do not resume");
}

base::Millis Traffic::take_longest_gap() {
  const std::lock_guard lock(mutex_);
  return std::chrono::duration_cast<base::Millis>(std::exchange(longest_gap_, {}));
}

void Traffic::finish() {
  await_progress();
  threads_.clear();
  rethrow();
  stream::Offsets starts;
  stream::Offsets latest;
  for (int32_t index = 0; index < options_.partitions; ++index) {
    starts[{options_.topic, index}] = 0;
    latest[{options_.topic, index}] = stream::kLatest;
  }
  const auto admin = support::rdkafka_client(cluster_);
  base::Result<stream::Offsets> ends = base::transient("not asked");
  // A partition may be going back to its preferred leader just now.
  std::ignore = support::eventually([&] { return (ends = admin.offsets_at(latest)).has_value(); });
  std::vector<sim::History::Records> logs(partitions_.size());
  const auto reader = support::rdkafka_client(
      cluster_, {{"queued.min.messages", "10000000"}, {"queued.max.messages.kbytes", "1000000"}});
  must(reader.scan(starts, must(ends), [&](const stream::Message& message) -> base::Result<> {
    logs[message.partition()].emplace_back(message.offset(), message.value());
    return {};
  }));
  for (size_t index = 0; index < logs.size(); ++index) partitions_[index].history.read_whole("the log", 0, logs[index]);
}

}  // namespace rig
