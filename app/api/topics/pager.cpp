#include "app/api/topics/pager.h"

#include <algorithm>
#include <deque>

#include "app/api/topics/record_json.h"
#include "base/text/text.h"
#include "schemas/event.h"

namespace app {
namespace {

using base::Result;
using stream::ConsumerRecord;
using stream::OffsetRange;

constexpr size_t kMaxPageBytes = 8 << 20;
constexpr size_t kLeastShare = 4;
/// Shared among the partitions, this bounds one read.
constexpr int64_t kWidestRead = 30'000;

struct Entry {
  int64_t offset = 0;
  int64_t timestamp_ms = 0;
  std::string position;  ///< Orders a source's events within a millisecond.
  std::string undecided;
  base::Json shown;  ///< Null unless it is wanted.
  size_t bytes = 0;
};

/// The records that have been read ahead from one partition, and wait to be merged.
struct PartitionBuffer {
  int64_t taken_to = 0;       ///< The cursor.
  int64_t read_to = 0;        ///< `waiting` has every record between the cursor and this.
  int64_t last = 0;           ///< Where reading ends.
  int64_t width = 0;          ///< How many offsets the next read covers.
  std::deque<Entry> waiting;  ///< By offset.
  size_t wanted = 0;
  size_t bytes = 0;

  [[nodiscard]] bool needs_refill() const { return waiting.empty() && read_to != last; }

  Entry pop(bool newest) {
    Entry entry = std::move(newest ? waiting.back() : waiting.front());
    newest ? waiting.pop_back() : waiting.pop_front();
    wanted -= entry.shown.is_null() ? 0 : 1;
    bytes -= entry.bytes;
    return entry;
  }
};

class Merge {
 public:
  Merge(const PageQuery& query, const PageSource& source)
      : query_(query),
        source_(source),
        partition_count_(std::max<size_t>(query.held.size(), 1)),
        share_(std::min(query.limit, std::max(2 * query.limit / partition_count_, kLeastShare))),
        widest_(std::max<int64_t>(kWidestRead / partition_count_, share_)) {
    for (const auto& [partition, held] : query.held) {
      const int64_t from = query.from.at(partition);
      const int64_t width = query.filtered ? std::max<int64_t>(widest_ / 8, share_) : share_;
      buffers_[partition] = {from, from, query.backward ? held.first : held.end, width};
    }
  }

  Result<Page> run() {
    for (bool first = true; page_.records.size() < query_.limit && page_bytes_ < kMaxPageBytes; first = false) {
      // The merge can pick the next record only while every unfinished partition has one buffered.
      if (std::ranges::any_of(buffers_, [](const auto& buffer) { return buffer.second.needs_refill(); })) {
        if (!first && !source_.should_continue(page_.scanned)) break;
        WT_TRY(refill());
      } else if (!take_next()) {
        break;
      }
    }
    Cursor reached;
    for (const auto& [partition, buffer] : buffers_)
      reached[partition] = buffer.waiting.empty() ? buffer.read_to : buffer.taken_to;
    page_.older = query_.backward ? reached : query_.from;
    page_.newer = query_.backward ? query_.from : reached;
    if (query_.backward) std::ranges::reverse(page_.records);
    return std::move(page_);
  }

 private:
  Result<> refill() {
    std::map<int32_t, OffsetRange> ranges;
    for (auto& [partition, buffer] : buffers_) {
      if (!buffer.needs_refill()) continue;
      buffer.taken_to = buffer.read_to;
      buffer.read_to = query_.backward ? std::max(buffer.read_to - buffer.width, buffer.last)
                                       : std::min(buffer.read_to + buffer.width, buffer.last);
      ranges[partition] = {std::min(buffer.taken_to, buffer.read_to), std::max(buffer.taken_to, buffer.read_to)};
      buffer.width = std::min(buffer.width * 2, widest_);
    }
    return source_.read(ranges, [this](const ConsumerRecord& record) { return add(record); });
  }

  /// A buffer keeps only its share of the matching records, those nearest to the cursor. The rest are read again if
  /// they are needed.
  Result<> add(const ConsumerRecord& record) {
    PartitionBuffer& buffer = buffers_.at(record.partition);
    if (!query_.backward && record.offset >= buffer.read_to) return {};
    PageSource::Verdict verdict = source_.evaluate(record);
    Entry& entry = buffer.waiting.emplace_back(
        record.offset, record.timestamp_ms,
        std::string(record.header(schemas::kPositionHeader).value_or("").substr(0, 64)), std::move(verdict.undecided));
    if (!verdict.wanted) return {};
    WT_ASSIGN(entry.shown, source_.show(record));
    entry.bytes = shown_bytes(entry.shown);
    ++buffer.wanted;
    buffer.bytes += entry.bytes;
    while (buffer.wanted > share_ || (buffer.wanted > 1 && buffer.bytes > 2 * kMaxPageBytes / partition_count_)) {
      buffer.read_to = query_.backward ? buffer.pop(false).offset + 1 : buffer.pop(true).offset;
      buffer.width = query_.filtered ? buffer.width : std::ssize(buffer.waiting);
    }
    return {};
  }

  bool take_next() {
    const auto head = [&](const PartitionBuffer& buffer) {
      const Entry& entry = query_.backward ? buffer.waiting.back() : buffer.waiting.front();
      return std::tie(entry.timestamp_ms, entry.position);
    };
    PartitionBuffer* next = nullptr;
    for (auto& [partition, buffer] : buffers_) {
      if (buffer.waiting.empty()) continue;
      if (next == nullptr || (query_.backward ? head(buffer) >= head(*next) : head(buffer) < head(*next)))
        next = &buffer;
    }
    if (next == nullptr) return false;
    Entry entry = next->pop(query_.backward);
    next->taken_to = query_.backward ? entry.offset : entry.offset + 1;
    ++page_.scanned;
    if (!entry.undecided.empty() && page_.undecided++ == 0) page_.undecided_reason = std::move(entry.undecided);
    page_bytes_ += entry.bytes;
    if (!entry.shown.is_null()) page_.records.push_back(std::move(entry.shown));
    return true;
  }

  const PageQuery& query_;
  const PageSource& source_;
  const size_t partition_count_;
  const size_t share_;
  const int64_t widest_;
  std::map<int32_t, PartitionBuffer> buffers_;
  Page page_;
  size_t page_bytes_ = 0;
};

}  // namespace

Result<Cursor> parse_cursor(std::string_view text) {
  Cursor cursor;
  for (const std::string_view item : base::split(text, ',')) {
    const size_t colon = item.find(':');
    const auto partition = base::parse_number<int32_t>(item.substr(0, colon));
    const auto offset = base::parse_number<int64_t>(colon == std::string_view::npos ? "" : item.substr(colon + 1));
    if (!partition || !offset || *partition < 0 || *offset < 0 || !cursor.emplace(*partition, *offset).second) {
      return base::bad_usage("'cursor' is malformed").fix("pass the 'older' or 'newer' of an earlier answer");
    }
  }
  return cursor;
}

std::string cursor_text(const Cursor& cursor) {
  std::string text;
  for (const auto& [partition, offset] : cursor)
    text += fmt::format("{}{}:{}", text.empty() ? "" : ",", partition, offset);
  return text;
}

Result<Page> read_page(const PageQuery& query, const PageSource& source) { return Merge(query, source).run(); }

}  // namespace app
