#include "app/node/lag_probe.h"

#include <algorithm>

#include "schemas/topics.h"

namespace app {
namespace {

using base::Result;
using base::kafka::Offsets;
using base::kafka::TopicPartition;

constexpr base::Millis kTimeout{1000};
constexpr int64_t kPrecision = 20;
constexpr int64_t kFinestMs = 20;

}  // namespace

Result<std::vector<TopicPartition>> LagProbe::partitions_of(const sinks::SinkSpec& sink) {
  std::vector<TopicPartition> partitions;
  for (const std::string& source : sink.sources()) {
    if (!stores_.contains(source)) {
      WT_TRY(schemas::create_source_topics(*admin_, source));
      WT_ASSIGN(auto opened, schemas::SchemaStore::open(*admin_, *reader_, source));
      stores_.emplace(source, std::move(opened));
    }
    WT_TRY(stores_.at(source).catch_up(*admin_));
    for (const schemas::TableSchema* table : stores_.at(source).tables()) {
      if (!sink.selects(source, table->name)) continue;
      for (int32_t partition = 0; partition < table->partitions; ++partition)
        partitions.push_back({table->topic, partition});
    }
  }
  return partitions;
}

Result<base::Millis> LagProbe::age_of(const Offsets& pending) {
  // Searching the time index is far cheaper than fetching a batch from each partition.
  const int64_t now = base::unix_ms();
  int64_t at_least = 0;
  std::optional<int64_t> at_most;
  while (!at_most || *at_most - at_least > std::max(at_least / kPrecision, kFinestMs)) {
    const int64_t age = at_most ? (at_least + *at_most) / 2 : std::min(std::max(at_least * 8, kFinestMs), now);
    Offsets times = pending;
    for (auto& [place, time] : times) time = now - age;
    WT_ASSIGN(const Offsets firsts, admin_->offsets_at(times));
    const bool older =
        age < now &&
        std::ranges::any_of(firsts, [&](const auto& first) { return first.second > pending.at(first.first); });
    older ? void(at_least = age) : void(at_most = age);
  }
  return base::Millis(*at_most);
}

Result<Lag> LagProbe::measure(const sinks::SinkSpec& sink) {
  const std::scoped_lock lock(mutex_);
  if (!reader_) {
    WT_ASSIGN(admin_, base::kafka::Admin::connect(cluster_, kTimeout));
    WT_ASSIGN(reader_, base::kafka::Reader::connect(cluster_, {{"fetch.wait.max.ms", "250"}}));
  }
  std::unique_ptr<base::kafka::Group>& group = groups_[sink.group()];
  if (!group) {
    WT_ASSIGN(group, base::kafka::Group::connect({cluster_.brokers}, sink.group()));
  }
  WT_ASSIGN(const std::vector<TopicPartition> partitions, partitions_of(sink));
  WT_ASSIGN(const base::kafka::Commits committed, group->committed(partitions, kTimeout));
  Offsets query;
  for (const TopicPartition& place : partitions) query[place] = base::kafka::kLatest;
  WT_ASSIGN(const Offsets ends, admin_->offsets_at(query));

  Lag lag;
  Offsets pending;
  query.clear();
  for (const auto& [place, end] : ends) {
    const int64_t done = committed.contains(place) ? committed.at(place).offset : 0;
    if (done >= end) continue;
    lag.events += end - done;
    pending[place] = done;
    query[place] = base::kafka::kEarliest;
  }
  // Where retention has overtaken the sink, the oldest record that is left has to do.
  WT_ASSIGN(const Offsets starts, admin_->offsets_at(query));
  for (auto& [place, offset] : pending) offset = std::max(offset, starts.at(place));
  std::erase_if(pending, [&](const auto& entry) { return entry.second >= ends.at(entry.first); });
  if (pending.empty()) return lag;
  WT_ASSIGN(const base::Millis age, age_of(pending));
  lag.seconds = std::chrono::duration<double>(age).count();
  return lag;
}

}  // namespace app
