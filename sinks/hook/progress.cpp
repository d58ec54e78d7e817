#include "sinks/hook/progress.h"

#include <algorithm>

#include "base/assert.h"
#include "base/text.h"
#include "schemas/versioned.h"

namespace sinks::hook {
namespace {

constexpr int64_t kFormat = 1;
constexpr size_t kLeadingFields = 3;
/// Kafka takes 4096 by default.
constexpr size_t kMaxMetadataBytes = 4000;

}  // namespace

base::Result<Progress> Progress::resume(const base::kafka::Committed& committed) {
  Progress progress;
  progress.next_ = committed.offset;
  const std::vector<std::string_view> fields = base::split(committed.metadata, ' ');
  const int64_t format = base::parse_number<int64_t>(fields[0]).value_or(0);
  if (format > kFormat) return schemas::newer_format("a hook's committed offset", format, kFormat);
  if (format < 1 || fields.size() < kLeadingFields || base::parse_number<int64_t>(fields[1]) != committed.offset) {
    return progress;
  }
  progress.highest_ = schemas::Position::parse(fields[2]);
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

bool Progress::is_handled(int64_t offset, const schemas::Position& position) const {
  const auto range = std::ranges::upper_bound(finished_ahead_, offset, {}, &Range::end);
  if (range != finished_ahead_.end() && range->start <= offset) return true;
  return !position.from_copy() && highest_ && position <= *highest_;
}

void Progress::pass(int64_t offset, const schemas::Position& position) {
  WT_ASSERT(offset >= next_);
  next_ = offset + 1;
  if (!position.from_copy() && (!highest_ || position > *highest_)) highest_ = position;
  while (!finished_ahead_.empty() && finished_ahead_.front().end <= next_) finished_ahead_.pop_front();
}

void Progress::hold(int64_t offset, const schemas::Position& position, size_t bytes) {
  held_[offset] = {highest_, bytes};
  held_bytes_ += bytes;
  pass(offset, position);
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

base::kafka::Committed Progress::commit() const {
  const int64_t offset = held_.empty() ? next_ : held_.begin()->first;
  const auto& highest = held_.empty() ? highest_ : held_.begin()->second.highest_below;
  std::string metadata = fmt::format("{} {} {}", kFormat, offset, highest ? highest->text() : "-");
  int64_t covered = offset;
  for (const auto& [start, end] : finished_ranges()) {
    if (metadata.size() > kMaxMetadataBytes) break;
    metadata += fmt::format(" {} {}", start - covered, end - start);
    covered = end;
  }
  return {offset, std::move(metadata)};
}

}  // namespace sinks::hook
