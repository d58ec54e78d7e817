#include "sinks/hook/order/barrier_poller.h"

#include <algorithm>

#include "base/logging/log.h"
#include "stream/mark_history.h"
#include "stream/topics.h"

namespace sinks::hook {
namespace {

using base::Result;
using stream::TopicPartition;

constexpr base::Millis kShortestLookPause{25};
constexpr base::Millis kLongestLookPause{1000};
constexpr base::Seconds kTimeout{1};
/// A partner nearly always shows up by itself within the first.
constexpr base::Seconds kBeforeFirstMarks{1};
constexpr base::Seconds kBetweenMarks{3};

}  // namespace

base::Instant BarrierPoller::maintain(base::Instant now) {
  if (now < next_look_) return next_look_;
  const std::vector<TopicPartition> awaited = barriers_.awaited();
  const Result<bool> news = read_commits(awaited);
  if (!news) base::log_debug("cannot hear from the other workers: {}", news.error().text());
  if (awaited.empty() || news.value_or(false)) last_news_ = now;
  const auto quiet = std::chrono::duration_cast<base::Millis>(now - last_news_);
  next_look_ = now + std::clamp(quiet / 4, kShortestLookPause, kLongestLookPause);

  const std::vector<TopicPartition> lacking = barriers_.lacking();
  if (lacking.empty()) {
    next_marks_.reset();
  } else if (!next_marks_) {
    next_marks_ = now + kBeforeFirstMarks;
  } else if (now >= *next_marks_) {
    if (const Result<> read = read_marks(lacking); !read) base::log_debug("cannot read marks: {}", read.error().text());
    next_marks_ = now + kBetweenMarks;
  }
  return awaited.empty() ? base::Instant::max() : next_look_;
}

Result<bool> BarrierPoller::read_commits(std::span<const TopicPartition> partitions) {
  if (partitions.empty()) return false;
  WT_ASSIGN(const stream::Commits commits, read_group_(partitions, kTimeout));
  const Bookmarks bookmarks(catalog_.control(), catalog_.spec());
  bool news = false;
  for (const TopicPartition& partition : partitions) {
    WT_ASSIGN(const Progress progress, bookmarks.progress(partition, commits, catalog_.topics()));
    news |= barriers_.hear(partition, progress.clearance());
  }
  return news;
}

Result<> BarrierPoller::read_marks(std::span<const TopicPartition> partitions) {
  std::map<std::string, std::vector<TopicPartition>> by_source;
  for (const TopicPartition& partition : partitions)
    by_source[catalog_.topics().at(partition.topic).source].push_back(partition);
  for (const auto& [source, places] : by_source) {
    WT_ASSIGN(const int64_t end, catalog_.client().offset_at({stream::marks_topic(source), 0}, stream::kLatest));
    WT_ASSIGN(const stream::MarkState marks, stream::read_marks(catalog_.client(), source, end));
    if (!marks.origin()) continue;
    for (const TopicPartition& place : places) {
      // A table that the source has let go of gets no more records.
      const auto table = marks.total().tables.find(place.topic);
      const bool listed = table != marks.total().tables.end() && place.partition < std::ssize(table->second.ends);
      WT_ASSIGN(const int64_t complete,
                listed ? table->second.ends[place.partition] : catalog_.client().offset_at(place, stream::kLatest));
      barriers_.hear_complete(place, {marks.origin()->generation, marks.total().lsn}, complete);
    }
  }
  return {};
}

}  // namespace sinks::hook
