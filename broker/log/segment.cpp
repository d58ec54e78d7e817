#include "broker/log/segment.h"

#include <algorithm>

#include "base/storage/stored.h"

namespace broker {
namespace {

constexpr uint8_t kIndexVersion = 1;

}  // namespace

void Segment::Index::add(const BatchHeader& header) {
  if (covered_bytes - (entries.empty() ? 0 : entries.back().position) >= kIndexIntervalBytes) {
    entries.push_back({header.base_offset, covered_bytes, max_timestamp});
  }
  covered_bytes += header.total_bytes();
  max_timestamp = std::max(max_timestamp, header.max_timestamp);
}

base::Result<Segment> Segment::create(base::Disk& disk, const std::string& folder, SegmentName name) {
  Segment segment(disk, folder, {.name = name});
  WT_ASSIGN(segment.file_, disk.create(segment.path()));
  if (auto written = write_segment_header(*segment.file_, 0); !written) {
    std::ignore = disk.remove(segment.path());  // Recovery removes it otherwise.
    return base::Failure(written.error());
  }
  segment.index_ = Index();
  return segment;
}

base::Result<> Segment::append(const Batch& batch, int64_t now_ms) {
  WT_TRY(load_index());
  const auto header = batch.header.encode();
  if (auto written = file_->write_at(summary_.bytes, {{header.data(), header.size()}, batch.body}); !written) {
    torn_ = !file_->truncate(summary_.bytes);
    return written;
  }
  return adopt(batch.header, now_ms);
}

base::Result<> Segment::adopt(const BatchHeader& header, int64_t now_ms) {
  WT_TRY(load_index());
  index_->add(header);
  index_changed_ = true;
  if (summary_.empty()) summary_.first_append_ms = now_ms;
  summary_.last_append_ms = now_ms;
  summary_.bytes += header.total_bytes();
  summary_.next_offset = header.next_offset();
  summary_.max_timestamp = std::max(summary_.max_timestamp, header.max_timestamp);
  return {};
}

base::Result<base::FileRange> Segment::read(Offset from, Offset limit, uint64_t max_bytes, bool at_least_one) {
  WT_ASSIGN(BatchCursor front, seek([&](const IndexEntry& entry) { return entry.offset <= from; }));
  BatchHeader first;
  for (;; front.skip(first)) {
    if (front.at_end()) return base::FileRange{};
    WT_ASSIGN(first, header_at(front));
    if (first.next_offset() > from) break;
  }
  if (first.next_offset() > limit || (first.total_bytes() > max_bytes && !at_least_one)) return base::FileRange{};
  const uint64_t start = front.position();
  const uint64_t bound = start + std::max(max_bytes, first.total_bytes());
  if (summary_.next_offset <= limit && summary_.bytes <= bound) {
    return base::FileRange{file_, start, summary_.bytes - start};
  }

  // The protocol allows a batch to be cut short, but the client would then fetch those bytes twice.
  WT_ASSIGN(BatchCursor back,
            seek([&](const IndexEntry& entry) { return entry.offset <= limit && entry.position <= bound; }));
  while (!back.at_end()) {
    WT_ASSIGN(const BatchHeader next, header_at(back));
    if (next.next_offset() > limit || back.position() + next.total_bytes() > bound) break;
    back.skip(next);
  }
  return base::FileRange{file_, start, back.position() - start};
}

base::Result<std::string> Segment::read_checked(Offset from, Offset limit, uint64_t max_bytes, bool at_least_one,
                                                const std::function<bool(const BatchHeader&)>& is_plausible) {
  WT_ASSIGN(base::FileRange range, read(from, limit, max_bytes, at_least_one));
  const uint64_t size = range.size;
  if (size == 0) {
    if (at_least_one && limit >= summary_.next_offset)
      return damaged_log(path(), fmt::format("offset {} is missing", from));
    return std::string();
  }
  const bool ends_segment = range.position + size == summary_.bytes;
  if (!ends_segment) range.size = std::min(size + BatchHeader::kBytes, summary_.bytes - range.position);
  WT_ASSIGN(std::string bytes, range.read());
  std::optional<Offset> expected;
  const auto follows = [&](Offset next) {
    return expected ? summary_.name.can_follow(*expected, next) : next <= from || summary_.name.may_have_gaps();
  };
  for (size_t at = 0; at < size;) {
    const std::optional<Batch> batch = Batch::parse(std::string_view(bytes).substr(at, size - at));
    if (!batch || !follows(batch->header.base_offset) || !is_plausible(batch->header)) {
      return damaged_batch(path(), range.position + at);
    }
    expected = batch->header.next_offset();
    at += batch->header.total_bytes();
  }
  const std::optional<BatchHeader> next = BatchHeader::parse(std::string_view(bytes).substr(size));
  if (ends_segment ? expected != summary_.next_offset : !next || !follows(next->base_offset)) {
    return damaged_batch(path(), range.position + size);
  }
  bytes.resize(size);
  return bytes;
}

base::Result<> Segment::truncate(Offset end) {
  WT_TRY(load_index());
  Index index{.entries = index_->entries};
  std::erase_if(index.entries, [&](const IndexEntry& entry) { return entry.offset >= end; });
  const IndexEntry start = index.entries.empty() ? IndexEntry{summary_.name.base_offset} : index.entries.back();
  index.covered_bytes = start.position;
  index.max_timestamp = start.max_timestamp_before;
  Offset next = start.offset;
  for (BatchCursor cursor(*file_, start.position, summary_.bytes, BatchCursor::kSkimBytes); !cursor.at_end();) {
    WT_ASSIGN(const BatchHeader header, header_at(cursor));
    if (header.next_offset() > end) break;
    index.add(header);
    next = header.next_offset();
    cursor.skip(header);
  }
  summary_.next_offset = next;
  summary_.bytes = index.covered_bytes;
  summary_.max_timestamp = index.max_timestamp;
  index_ = std::move(index);
  index_changed_ = true;
  return {};
}

base::Result<std::optional<TimedOffset>> Segment::find_time(int64_t timestamp, Offset from) {
  WT_ASSIGN(BatchCursor cursor, seek([&](const IndexEntry& entry) {
              return entry.max_timestamp_before < timestamp || entry.offset <= from;
            }));
  std::optional<TimedOffset> found;
  const auto consider = [&](const Record& record) {
    if (!found && record.offset >= from && record.timestamp >= timestamp) found = {record.offset, record.timestamp};
  };
  while (!found && !cursor.at_end()) {
    WT_ASSIGN(const BatchHeader header, header_at(cursor));
    if (header.max_timestamp >= timestamp && header.next_offset() > from) {
      WT_ASSIGN(const std::optional<Batch> batch, cursor.batch());
      if (!batch || !for_each_record(*batch, consider)) return damaged_batch(path(), cursor.position());
    }
    cursor.skip(header);
  }
  return found;
}

base::Result<std::shared_ptr<base::File>> Segment::file() {
  used_ = true;
  if (!file_) {
    WT_ASSIGN(auto opened, disk_->open(path()));
    WT_TRY(read_segment_header(*opened, path()));
    WT_ASSIGN(const uint64_t size, opened->size());
    if (size < summary_.bytes) {
      return damaged_log(path(), fmt::format("it has {} bytes of the {} that were written", size, summary_.bytes));
    }
    file_ = std::move(opened);
  }
  return file_;
}

std::optional<std::string> Segment::take_index_update() {
  if (!std::exchange(index_changed_, false) || index_->entries.empty()) return std::nullopt;
  return base::encode_stored(kIndexVersion, *index_);
}

void Segment::release_if_idle() {
  if (std::exchange(used_, false)) return;
  file_.reset();
  if (!index_changed_) index_.reset();
}

void Segment::release_if_short() {
  if (file_ && disk_->is_short_of_descriptors()) file_.reset();
}

base::Result<> Segment::load_index() {
  if (!file_) WT_TRY(file());
  used_ = true;
  if (index_) return {};
  Index index;
  if (const auto bytes = disk_->read_whole(index_path())) {
    auto stored = base::decode_stored<Index>(kIndexVersion, *bytes, "an index");
    if (stored && stored->covered_bytes <= summary_.bytes) index = *std::move(stored);
  }
  const size_t stored_entries = index.entries.size();
  for (BatchCursor cursor(*file_, index.covered_bytes, summary_.bytes, BatchCursor::kSkimBytes); !cursor.at_end();) {
    WT_ASSIGN(const BatchHeader header, header_at(cursor));
    index.add(header);
    cursor.skip(header);
  }
  index_changed_ = index.entries.size() > stored_entries;
  index_ = std::move(index);
  return {};
}

base::Result<BatchCursor> Segment::seek(const std::function<bool(const IndexEntry&)>& precedes) {
  WT_TRY(load_index());
  const auto after = std::ranges::partition_point(index_->entries, precedes);
  const uint64_t position = after == index_->entries.begin() ? kSegmentHeaderBytes : std::prev(after)->position;
  return BatchCursor(*file_, position, summary_.bytes, BatchCursor::kSkimBytes);
}

base::Result<BatchHeader> Segment::header_at(BatchCursor& cursor) const {
  WT_ASSIGN(const std::optional<BatchHeader> header, cursor.header());
  if (!header || header->base_offset < summary_.name.base_offset || header->next_offset() > summary_.next_offset) {
    return damaged_batch(path(), cursor.position());
  }
  return *header;
}

}  // namespace broker
