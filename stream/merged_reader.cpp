#include "stream/merged_reader.h"

#include <algorithm>

#include "stream/event_record.h"

namespace stream {
namespace {

using base::Result;

constexpr size_t kPrefetchBytes = 24 << 20;
constexpr size_t kMinPartitionBytes = 64 << 10;
constexpr size_t kMaxPartitionBytes = 6 << 20;
/// Reading past this many records costs about as much as starting a new fetch.
constexpr int64_t kLongestSkip = 5000;
constexpr base::Seconds kIdleBeforePause{3};
/// Each fetch asks for all partitions that have a cursor, so no more than this are kept in case they are needed again.
constexpr size_t kMostSpareCursors = 256;

constexpr auto kComesLater = [](const auto* left, const auto* right) {
  return left->head.stamp.position > right->head.stamp.position;
};

}  // namespace

void MergedReader::pause_if_idle() {
  const base::Instant now = base::now();
  heap_.clear();
  taken_ = nullptr;
  for (Cursor* cursor : std::exchange(started_, {})) cursor->used_at = now;
  const base::Instant oldest = cursors_.size() > kMostSpareCursors ? now : now - kIdleBeforePause;
  std::erase_if(cursors_, [&](const auto& entry) { return entry.second.used_at < oldest; });
}

Result<> MergedReader::start(std::span<const Range> ranges) {
  heap_.clear();
  taken_ = nullptr;
  for (const Range& range : ranges) cursors_.try_emplace(range.partition);
  const size_t share =
      std::clamp(kPrefetchBytes / std::max<size_t>(cursors_.size(), 1), kMinPartitionBytes, kMaxPartitionBytes);
  const size_t first = started_.size();
  for (const Range& range : ranges) {
    auto& [place, cursor] = *cursors_.find(range.partition);
    const bool has_its_share = cursor.prefetch_bytes <= 2 * share && cursor.prefetch_bytes >= share / 4;
    if (!cursor.reader || !has_its_share || range.start < cursor.next || range.start > cursor.next + kLongestSkip) {
      cursor.head = {};
      cursor.reader.reset();
      WT_ASSIGN(cursor.reader, client_.read({{place, range.start}}, {.prefetch_bytes = share}));
      cursor.place = &place;
      cursor.prefetch_bytes = share;
      cursor.head.topic = &place.topic;
    }
    cursor.next = range.start;
    cursor.end = range.end;
    started_.push_back(&cursor);
  }
  for (Cursor* cursor : std::span(started_).subspan(first)) WT_TRY(advance(*cursor));
  return {};
}

Result<> MergedReader::advance(Cursor& cursor) {
  Record& head = cursor.head;
  while (cursor.next < cursor.end) {
    Result<Message> message = client_.await_record(*cursor.reader, *cursor.place, cursor.next);
    if (!message && message.error().kind == base::ErrorKind::kPermanent) {
      // The next attempt finds what retention has removed, and has that table copied again.
      return base::transient("{}", message.error().message);
    }
    WT_ASSIGN(head.message, std::move(message));
    if (head.message.offset() < cursor.next) continue;
    if (head.message.offset() > cursor.next) {
      return base::fail("partition {} of topic {} lacks the record at offset {}", cursor.place->partition, *head.topic,
                        cursor.next);
    }
    WT_ASSIGN(const schemas::Stamp stamp, stamp_of(head.message));
    const bool is_void = marks_.is_void(*head.topic, cursor.place->partition, cursor.next++, stamp.epoch);
    if (is_void || stamp.position <= head.stamp.position) continue;
    head.stamp = stamp;
    heap_.push_back(&cursor);
    std::ranges::push_heap(heap_, kComesLater);
    return {};
  }
  head.message = {};
  // A reader keeps the last batch that it has decoded.
  if (cursors_.size() > kMostSpareCursors) cursor.reader.reset();
  return {};
}

Result<const MergedReader::Record*> MergedReader::next() {
  if (Cursor* taken = std::exchange(taken_, nullptr)) WT_TRY(advance(*taken));
  if (heap_.empty()) return nullptr;
  std::ranges::pop_heap(heap_, kComesLater);
  taken_ = heap_.back();
  heap_.pop_back();
  return &taken_->head;
}

}  // namespace stream
