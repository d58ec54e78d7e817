#include "sinks/hook/order/barrier_poller.h"

#include <algorithm>

#include "base/logging/log.h"
#include "stream/mark_history.h"
#include "stream/topics.h"

namespace sinks::hook {
namespace {

using base::Result;
using stream::TopicPartition;

constexpr base::Millis kMinPollInterval{25};
constexpr base::Millis kMaxPollInterval{1000};
constexpr base::Seconds kTimeout{1};
/// A barrier's partner nearly always arrives within the first delay, so the marks are seldom read.
constexpr base::Seconds kBeforeFirstMarks{1};
constexpr base::Seconds kBetweenMarks{3};

}  // namespace

base::Instant BarrierPoller::maintain(base::Instant now) {
  if (now < next_poll_) return next_poll_;
  const std::vector<TopicPartition> awaited = barriers_.awaited();
  const Result<bool> changed = read_commits(awaited);
  if (!changed) base::log_debug("cannot hear from the other workers: {}", changed.error().text());
  if (awaited.empty() || changed.value_or(false)) last_change_at_ = now;
  const auto quiet = std::chrono::duration_cast<base::Millis>(now - last_change_at_);
  next_poll_ = now + std::clamp(quiet / 4, kMinPollInterval, kMaxPollInterval);

  const std::vector<TopicPartition> lacking = barriers_.missing_partners();
  if (lacking.empty()) {
    next_marks_.reset();
  } else if (!next_marks_) {
    next_marks_ = now + kBeforeFirstMarks;
  } else if (now >= *next_marks_) {
    if (const Result<> read = read_marks(lacking); !read) base::log_debug("cannot read marks: {}", read.error().text());
    next_marks_ = now + kBetweenMarks;
  }
  return awaited.empty() ? base::Instant::max() : next_poll_;
}

Result<bool> BarrierPoller::read_commits(std::span<const TopicPartition> partitions) {
  if (partitions.empty()) return false;
  WT_ASSIGN(const stream::Commits commits, read_group_(partitions, kTimeout));
  const Bookmarks bookmarks(catalog_.control(), catalog_.spec());
  bool changed = false;
  for (const TopicPartition& partition : partitions) {
    WT_ASSIGN(const Progress progress, bookmarks.progress(partition, commits, catalog_.topics()));
    changed |= barriers_.update_clearance(partition, progress.clearance());
  }
  return changed;
}

Result<> BarrierPoller::read_marks(std::span<const TopicPartition> partitions) {
  std::map<std::string, std::vector<TopicPartition>> by_source;
  for (const TopicPartition& partition : partitions)
    by_source[catalog_.topics().at(partition.topic).source].push_back(partition);
  for (const auto& [source, topic_partitions] : by_source) {
    WT_ASSIGN(const int64_t end, catalog_.client().offset_at({stream::marks_topic(source), 0}, stream::kLatest));
    WT_ASSIGN(const stream::MarkState marks, stream::read_marks(catalog_.client(), source, end));
    if (!marks.origin()) continue;
    for (const TopicPartition& topic_partition : topic_partitions) {
      // A table that the source no longer captures gets no more records.
      const auto table = marks.total().tables.find(topic_partition.topic);
      const bool listed =
          table != marks.total().tables.end() && topic_partition.partition < std::ssize(table->second.ends);
      WT_ASSIGN(const int64_t complete, listed ? table->second.ends[topic_partition.partition]
                                               : catalog_.client().offset_at(topic_partition, stream::kLatest));
      barriers_.update_end_offset(topic_partition, {marks.origin()->generation, marks.total().lsn}, complete);
    }
  }
  return {};
}

}  // namespace sinks::hook
