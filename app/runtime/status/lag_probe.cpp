#include "app/runtime/status/lag_probe.h"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "sinks/hook/admin/hook_admin.h"
#include "sinks/hook/kind/kind.h"
#include "sinks/hook/state/dead_letters.h"
#include "stream/event_record.h"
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
/// A sink that is nearer to the log's end is as far behind as its source, and no record need be read to tell.
constexpr base::Seconds kReadCommitTimeAfter{1};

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
  WT_ASSIGN(const bool has_letters, sink.is_hook() ? client_.has_topic(sinks::hook::dead_letter_topic(spec)) : false);
  if (has_letters) plain.push_back(sinks::hook::retry_topic(spec));
  std::map<std::string, stream::TopicInfo> existing;
  if (!plain.empty()) {
    WT_ASSIGN(existing, client_.topics());
  }
  for (const std::string& topic : spec.topics) {
    if (!existing.contains(topic)) lag.warnings.push_back(fmt::format("topic {} does not exist yet", topic));
  }
  // Letters outlast the setting.
  if (has_letters) {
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

Result<LagProbe::Oldest> LagProbe::find_oldest(const Backlogs& backlogs) {
  // Searching the time index is far cheaper than fetching a batch from each partition.
  const int64_t now = base::unix_ms();
  const size_t stride = backlogs.size() / kMostSearchedPartitions + 1;
  int64_t at_least = 0;
  std::optional<int64_t> at_most;
  stream::TopicPartition partition = backlogs.begin()->first;
  while (!at_most || *at_most - at_least > std::max(at_least / kPrecision, kFinestMs)) {
    const int64_t age = at_most ? (at_least + *at_most) / 2 : std::min(std::max(at_least * 8, kFinestMs), now);
    Offsets times;
    for (size_t count = 0; const auto& [place, backlog] : backlogs) {
      if (count++ % stride == 0) times[place] = now - age;
    }
    WT_ASSIGN(const Offsets firsts, client_.offsets_at(times));
    const auto older =
        std::ranges::find_if(firsts, [&](const auto& first) { return first.second > backlogs.at(first.first).first; });
    if (age < now && older != firsts.end()) {
      at_least = age;
      partition = older->first;
    } else {
      at_most = age;
    }
  }
  return Oldest{base::Millis(*at_most), partition};
}

std::optional<int64_t> LagProbe::commit_time_at(const std::string& sink, const stream::TopicPartition& partition,
                                                int64_t offset) {
  auto& [read_partition, read_offset, commit_ms] = commit_times_[sink];
  if (read_partition == partition && read_offset == offset) return commit_ms;
  commit_ms.reset();
  const auto look = [&found = commit_ms](const stream::Message& record) -> Result<> {
    const Result<schemas::Stamp> stamp = stream::stamp_of(record);
    if (stamp && !stamp->position.from_copy()) found = stream::commit_time(record);
    return {};
  };
  const bool was_read = client_.scan({{partition, offset}}, {{partition, offset + 1}}, look).has_value();
  read_partition = partition;
  read_offset = was_read ? offset : -1;
  return commit_ms;
}

Result<Lag> LagProbe::measure(const ComponentSpec& spec) {
  const Component& sink = spec.component;
  WT_TRY(catch_up_control());
  Lag lag;
  if (sink.is_hook()) {
    const sinks::hook::HookConfig* hook = spec.sink ? sinks::hook::HookConfig::of(*spec.sink) : nullptr;
    lag.gaps =
        sinks::hook::open_gap_statuses(*control_, sink.spec, hook == nullptr ? nullptr : &hook->options().filter);
    lag.missing_table = sinks::hook::missing_table(*control_, sink.spec);
  }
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
  // A hook that runs may still hold those events, and records the gap itself if it does not.
  if (removed > 0 && sink.is_hook() && spec.is_paused) {
    WT_ASSIGN(const auto unmet, sinks::hook::unmet_gaps(client_, *control_, sink.spec, topics, progress_by_partition));
    std::ranges::transform(unmet, std::back_inserter(lag.gaps), &sinks::hook::Gap::status);
  }
  if (removed > 0 && (spec.is_paused || backlogs.empty())) {
    lag.seconds.reset();
    return lag;
  }
  if (backlogs.empty()) return lag;
  WT_ASSIGN(const Oldest oldest, find_oldest(backlogs));
  const std::optional<int64_t> commit_ms =
      oldest.age < kReadCommitTimeAfter
          ? std::nullopt
          : commit_time_at(sink.id(), oldest.partition, backlogs.at(oldest.partition).first);
  const base::Millis since_commit(commit_ms ? base::unix_ms() - *commit_ms : 0);
  lag.seconds = std::chrono::duration<double>(std::max(oldest.age, since_commit)).count();
  // The lag is worth showing even if the limits cannot be read.
  const RetentionMonitor::Use use = retention_.measure(backlogs, oldest.age).value_or(RetentionMonitor::Use());
  lag.retention_used = std::max(lag.retention_used, use.share);
  if (use.warning) lag.warnings.push_back(*use.warning);
  return lag;
}

}  // namespace app
