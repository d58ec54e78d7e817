#include "app/node/lag_probe.h"

#include <algorithm>

#include "schemas/topics.h"

namespace app {
namespace {

using base::Result;
using base::kafka::Offsets;
using base::kafka::TopicPartition;

constexpr base::Millis kTimeout{1000};
/// A record's time is fetched at most this often for a partition that keeps moving.
constexpr base::Millis kSightingLife{1000};
constexpr size_t kMaxFetches = 32;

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

Result<int64_t> LagProbe::oldest_timestamp(const std::string& group, const Offsets& pending) {
  auto& sightings = sightings_[group];
  std::erase_if(sightings, [&](const auto& entry) {
    const auto& [place, sighting] = entry;
    return !pending.contains(place) ||
           (pending.at(place) != sighting.offset && base::now() - sighting.seen > kSightingLife);
  });
  Offsets starts;
  Offsets ends;
  for (const auto& [place, offset] : pending) {
    if (sightings.contains(place) || starts.size() == kMaxFetches) continue;
    starts[place] = offset;
    ends[place] = offset + 1;
  }
  WT_TRY(reader_->scan(starts, ends, [&](const base::kafka::Message& message) -> Result<> {
    sightings[{std::string(message.topic()), message.partition()}] = {message.offset(), message.timestamp_ms(),
                                                                      base::now()};
    return {};
  }));
  int64_t oldest = base::unix_ms();
  for (const auto& [place, sighting] : sightings) oldest = std::min(oldest, sighting.timestamp_ms);
  return oldest;
}

Result<Lag> LagProbe::measure(const sinks::SinkSpec& sink) {
  const std::scoped_lock lock(mutex_);
  if (!reader_) {
    WT_ASSIGN(admin_, base::kafka::Admin::connect(cluster_, kTimeout));
    WT_ASSIGN(reader_, base::kafka::Reader::connect(cluster_, {{"max.partition.fetch.bytes", "1024"},
                                                               {"queued.max.messages.kbytes", "256"},
                                                               {"fetch.wait.max.ms", "100"}}));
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
  WT_ASSIGN(const int64_t oldest, oldest_timestamp(sink.group(), pending));
  if (!pending.empty()) lag.seconds = static_cast<double>(base::unix_ms() - oldest) / 1000;
  return lag;
}

}  // namespace app
