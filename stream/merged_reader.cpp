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

constexpr auto kComesLater = [](const auto* left, const auto* right) {
  return left->head.stamp.position > right->head.stamp.position;
};

}  // namespace

void MergedReader::pause_if_idle() {
  const base::Instant now = base::now();
  if (std::exchange(was_used_, false)) used_at_ = now;
  if (now - used_at_ < kIdleBeforePause) return;
  heap_.clear();
  taken_ = nullptr;
  cursors_.clear();
}

Result<> MergedReader::start(std::span<const Range> ranges, size_t partitions) {
  heap_.clear();
  taken_ = nullptr;
  if (ranges.empty()) return {};
  was_used_ = true;
  if (partitions > 2 * sized_for_) {
    cursors_.clear();
    sized_for_ = partitions;
  }
  const size_t share = std::clamp(kPrefetchBytes / sized_for_, kMinPartitionBytes, kMaxPartitionBytes);
  std::vector<Cursor*> started;
  for (const Range& range : ranges) {
    auto& [place, cursor] = *cursors_.try_emplace(range.partition).first;
    if (!cursor.reader || range.start < cursor.next || range.start > cursor.next + kLongestSkip) {
      cursor.head = {};
      cursor.reader.reset();
      WT_ASSIGN(cursor.reader, client_.read({{place, range.start}}, {.prefetch_bytes = share}));
      cursor.place = &place;
      cursor.head.topic = &place.topic;
    }
    cursor.next = range.start;
    cursor.end = range.end;
    started.push_back(&cursor);
  }
  for (Cursor* cursor : started) WT_TRY(advance(*cursor));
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
