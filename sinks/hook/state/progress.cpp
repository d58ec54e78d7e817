#include "sinks/hook/state/progress.h"

#include <algorithm>

#include "base/assert.h"
#include "base/storage/newer_format.h"
#include "base/text/text.h"

namespace sinks::hook {
namespace {

constexpr int64_t kProgressFormat = 1;
constexpr size_t kLeadingFields = 5;
/// Kafka takes 4096 by default.
constexpr size_t kMaxMetadataBytes = 4000;

}  // namespace

base::Result<Progress> Progress::resume(const stream::Committed& committed) {
  Progress progress;
  progress.next_ = committed.offset;
  const std::vector<std::string_view> halves = base::split(committed.metadata, '|');
  const std::vector<std::string_view> fields = base::split(halves[0], ' ');
  const int64_t format = base::parse_number<int64_t>(fields[0]).value_or(0);
  if (format > kProgressFormat) return base::newer_format("a hook's committed offset", format, kProgressFormat);
  if (format < 1 || fields.size() < kLeadingFields) return progress;
  progress.bookmark_ = base::parse_number<int64_t>(fields[2]);
  if (base::parse_number<int64_t>(fields[1]) != committed.offset) return progress;
  progress.ms_ = base::parse_number<int64_t>(fields[3]).value_or(0);
  progress.highest_ = schemas::Position::parse(fields[4]);
  if (halves.size() > 1) progress.published_ = BarrierClearance::parse(halves[1]);
  int64_t end = committed.offset;
  for (size_t at = kLeadingFields; at + 1 < fields.size(); at += 2) {
    const auto unfinished = base::parse_number<uint32_t>(fields[at]);
    const auto finished = base::parse_number<uint32_t>(fields[at + 1]);
    if (!unfinished || !finished || end > INT64_MAX / 2) break;
    const int64_t start = end + *unfinished;
    end = start + *finished;
    progress.finished_ahead_.push_back({start, end});
  }
  return progress;
}

void Progress::move_to(int64_t offset, int64_t ms) {
  next_ = offset;
  ms_ = ms;
  highest_.reset();
  finished_ahead_.clear();
  published_.reset();
}

void Progress::skip_to(int64_t offset, int64_t ms) {
  pass({offset - 1, std::nullopt, ms});
  published_.reset();
}

void Progress::rewind(int64_t offset, int64_t ms) {
  if (offset < next_) return move_to(offset, ms);
  published_.reset();
  std::erase_if(finished_ahead_, [&](const Range& range) { return range.start >= offset; });
  if (!finished_ahead_.empty()) finished_ahead_.back().end = std::min(finished_ahead_.back().end, offset);
}

bool Progress::is_handled(const RecordLocation& location) const {
  const auto range = std::ranges::upper_bound(finished_ahead_, location.offset, {}, &Range::end);
  if (range != finished_ahead_.end() && range->start <= location.offset) return true;
  return location.change && location.change <= highest_;
}

int64_t Progress::count_ahead() const {
  int64_t count = 0;
  for (const auto& [start, end] : finished_ahead_) count += end - start;
  return count;
}

void Progress::pass(const RecordLocation& location) {
  WT_ASSERT(location.offset >= next_);
  next_ = location.offset + 1;
  ms_ = std::max<int64_t>(location.ms, 0);
  highest_ = std::max(highest_, location.change);
  while (!finished_ahead_.empty() && finished_ahead_.front().end <= next_) finished_ahead_.pop_front();
}

void Progress::hold(const RecordLocation& location, size_t bytes) {
  held_[location.offset] = {highest_, bytes, std::max<int64_t>(location.ms, 0)};
  held_bytes_ += bytes;
  pass(location);
}

void Progress::finish(int64_t offset) {
  const auto entry = held_.extract(offset);
  WT_ASSERT(entry);
  held_bytes_ -= entry.mapped().bytes;
}

std::vector<Progress::Range> Progress::finished_ranges() const {
  std::vector<Range> ranges;
  for (auto held = held_.begin(); held != held_.end();) {
    const int64_t start = held->first + 1;
    const int64_t end = ++held == held_.end() ? next_ : held->first;
    if (start < end) ranges.push_back({start, end});
  }
  for (const auto& [start, end] : finished_ahead_) ranges.push_back({std::max(start, next_), end});
  return ranges;
}

stream::Committed Progress::commit(const BarrierClearance* clearance) const {
  const int64_t offset = first_unfinished();
  const auto& highest = held_.empty() ? highest_ : held_.begin()->second.highest_below;
  std::string metadata = fmt::format("{} {} {} {} {}", kProgressFormat, offset, bookmark_.value_or(-1), time_ms(),
                                     highest ? highest->text() : "-");
  const std::string ending = clearance == nullptr ? "" : "|" + clearance->text();
  int64_t covered = offset;
  for (const auto& [start, end] : finished_ranges()) {
    if (metadata.size() + ending.size() > kMaxMetadataBytes) break;
    metadata += fmt::format(" {} {}", start - covered, end - start);
    covered = end;
  }
  return {offset, metadata + ending};
}

}  // namespace sinks::hook
