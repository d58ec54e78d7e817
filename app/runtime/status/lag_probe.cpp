#include "app/runtime/status/lag_probe.h"

#include <algorithm>
#include <ranges>

#include "sinks/hook/admin/hook_admin.h"
#include "sinks/hook/state/dead_letters.h"
#include "stream/topics.h"

namespace app {
namespace {

using base::Result;
using sinks::hook::SelectedTopics;
using stream::Offsets;

constexpr base::Millis kTimeout{2000};
constexpr int64_t kPrecision = 20;
constexpr int64_t kFinestMs = 20;
/// Each search reads a batch on the broker's loop, so more partitions than this are sampled.
constexpr size_t kMostSearchedPartitions = 500;

}  // namespace

LagProbe::LagProbe(const stream::Client& client) : client_(client.with_timeout(kTimeout)), retention_(client_) {}

void LagProbe::begin_round() {
  std::erase_if(stores_, [this](const auto& entry) { return !current_stores_.contains(entry.first); });
  current_stores_.clear();
  if (!std::exchange(control_is_current_, false)) control_.reset();
}

Result<> LagProbe::catch_up_control() {
  if (control_is_current_) return {};
  if (control_) {
    WT_TRY(control_->catch_up());
  } else {
    WT_ASSIGN(control_, stream::ControlLog::open(client_));
  }
  control_is_current_ = true;
  return {};
}

Result<> LagProbe::catch_up_schemas(const std::string& source) {
  if (current_stores_.contains(source)) return {};
  if (stores_.contains(source)) {
    WT_TRY(stores_.at(source).catch_up());
  } else {
    WT_TRY(stream::create_source_topics(client_, source));
    WT_ASSIGN(auto opened, stream::SchemaStore::open(client_, source));
    stores_.emplace(source, std::move(opened));
  }
  current_stores_.insert(source);
  return {};
}

Result<SelectedTopics> LagProbe::topics_of(const Component& sink, Lag& lag) {
  const sinks::SinkSpec& spec = sink.spec;
  for (const std::string& source : spec.sources()) WT_TRY(catch_up_schemas(source));
  std::vector<std::string> plain = spec.topics;
  if (sink.summary.has_dead_letters) plain.push_back(sinks::hook::retry_topic(spec));
  std::map<std::string, stream::TopicInfo> existing;
  if (!plain.empty()) {
    WT_ASSIGN(existing, client_.topics());
  }
  for (const std::string& topic : spec.topics) {
    if (!existing.contains(topic)) lag.warnings.push_back(fmt::format("topic {} does not exist yet", topic));
  }
  if (existing.contains(sinks::hook::dead_letter_topic(spec))) {
    WT_ASSIGN(lag.dead_letters, sinks::hook::count_dead(client_, *control_, spec));
  }
  return sinks::hook::select_topics(spec, sinks::hook::select_tables(spec, stores_, sink.is_hook()), *control_, plain,
                                    existing);
}

Result<sinks::hook::ProgressByPartition> LagProbe::read_progress(const Component& sink, const SelectedTopics& topics) {
  const Offsets partitions = sinks::hook::partitions_of(topics);
  const auto places = std::views::keys(partitions);
  WT_ASSIGN(stream::Commits committed, client_.committed(sink.spec.group()));
  const sinks::hook::Bookmarks bookmarks(*control_, sink.spec);
  sinks::hook::ProgressByPartition progress_by_partition;
  for (const stream::TopicPartition& place : places) {
    if (sink.is_hook()) {
      WT_ASSIGN(progress_by_partition[place], bookmarks.progress(place, committed, topics));
    } else {
      progress_by_partition[place].move_to(committed[place].offset, 0);
    }
  }
  return progress_by_partition;
}

Result<base::Millis> LagProbe::age_of(const Backlogs& backlogs) {
  // Searching the time index is far cheaper than fetching a batch from each partition.
  const int64_t now = base::unix_ms();
  const size_t stride = backlogs.size() / kMostSearchedPartitions + 1;
  int64_t at_least = 0;
  std::optional<int64_t> at_most;
  while (!at_most || *at_most - at_least > std::max(at_least / kPrecision, kFinestMs)) {
    const int64_t age = at_most ? (at_least + *at_most) / 2 : std::min(std::max(at_least * 8, kFinestMs), now);
    Offsets times;
    for (size_t count = 0; const auto& [place, backlog] : backlogs) {
      if (count++ % stride == 0) times[place] = now - age;
    }
    WT_ASSIGN(const Offsets firsts, client_.offsets_at(times));
    const bool older =
        age < now &&
        std::ranges::any_of(firsts, [&](const auto& first) { return first.second > backlogs.at(first.first).first; });
    older ? void(at_least = age) : void(at_most = age);
  }
  return base::Millis(*at_most);
}

Result<Lag> LagProbe::measure(const Component& sink) {
  WT_TRY(catch_up_control());
  Lag lag;
  WT_ASSIGN(const SelectedTopics topics, topics_of(sink, lag));
  for (const auto& [topic, selected] : topics) {
    if (topic != sinks::hook::retry_topic(sink.spec) && selected.side_of.empty()) lag.topics.push_back(topic);
  }
  WT_ASSIGN(const sinks::hook::ProgressByPartition progress_by_partition, read_progress(sink, topics));
  WT_ASSIGN(const Offsets ends, client_.offsets_at(sinks::hook::partitions_of(topics, stream::kLatest)));
  Offsets query;
  for (const auto& [place, end] : ends) {
    const sinks::hook::Progress& progress = progress_by_partition.at(place);
    if (progress.next() >= end) continue;
    const int64_t waiting = std::max<int64_t>(end - progress.next() - progress.count_ahead(), 1);
    lag.events += waiting;
    lag.events_by_topic[place.topic] += waiting;
    query[place] = stream::kEarliest;
  }
  WT_ASSIGN(const Offsets starts, client_.offsets_at(query));
  Backlogs backlogs;
  int64_t removed = 0;
  for (const auto& [place, start] : starts) {
    const int64_t first = std::max(start, progress_by_partition.at(place).next());
    removed += first - progress_by_partition.at(place).next();
    if (first < ends.at(place)) backlogs[place] = {first, ends.at(place)};
  }
  if (removed > 0) {
    lag.warnings.push_back(fmt::format("retention has removed {} events that it has not handled", removed));
    lag.retention_used = 1;
  }
  if (backlogs.empty()) return lag;
  WT_ASSIGN(const base::Millis age, age_of(backlogs));
  lag.seconds = std::chrono::duration<double>(age).count();
  // The lag is worth showing even if the limits cannot be read.
  const RetentionMonitor::Use use = retention_.measure(backlogs, age).value_or(RetentionMonitor::Use());
  lag.retention_used = std::max(lag.retention_used, use.share);
  if (use.warning) lag.warnings.push_back(*use.warning);
  return lag;
}

}  // namespace app
