#include "sinks/hook/transaction/span_reader.h"

#include <algorithm>

#include "stream/client/errors.h"
#include "stream/mark_history.h"
#include "stream/topics.h"

namespace sinks::hook {
namespace {

using base::Result;
using stream::Mark;
using stream::Offsets;

constexpr int kMarksPerSpan = 1000;
constexpr size_t kMarkPrefetchBytes = 4 << 20;

bool covers_any(const Mark& mark, const Offsets& next) {
  for (const auto& [topic, table] : mark.tables) {
    for (auto own = next.lower_bound({topic, 0}); own != next.end() && own->first.topic == topic; ++own) {
      const int32_t partition = own->first.partition;
      if (partition < std::ssize(table.ends) && table.ends[partition] > own->second) return true;
    }
  }
  return false;
}

bool has_records(const stream::TableMark& table) {
  return std::ranges::any_of(table.ends, [](int64_t end) { return end > 0; });
}

}  // namespace

SpanReader::SpanReader(Catalog& catalog, stream::OnReady on_ready)
    : catalog_(catalog),
      on_ready_(std::move(on_ready)),
      source_(catalog.spec().sources().at(0)),
      marks_partition_{stream::marks_topic(source_), 0},
      merged_(catalog.client(), marks_) {}

int64_t SpanReader::end_at(const Mark& mark, const stream::TopicPartition& partition) const {
  const int64_t start = catalog_.topics().at(partition.topic).start_of(partition.partition);
  const auto table = mark.tables.find(partition.topic);
  if (table == mark.tables.end() || partition.partition >= std::ssize(table->second.ends)) return start;
  return std::max(start, table->second.ends[partition.partition]);
}

Result<> SpanReader::open() {
  WT_ASSIGN(marks_end_, catalog_.client().offset_at(marks_partition_, stream::kLatest));
  return catalog_.catch_up();
}

Result<stream::MarkState> SpanReader::open_marks(const Offsets& next) {
  const stream::Client& client = catalog_.client();
  WT_ASSIGN(const int64_t earliest, client.offset_at(marks_partition_, stream::kEarliest));
  WT_ASSIGN(stream::MarkState newest, stream::read_marks(client, source_, marks_end_));
  marks_ = newest;
  next_mark_ = marks_end_;
  for (int64_t back = stream::kCheckpointInterval; covers_any(marks_.total(), next); back *= 2) {
    next_mark_ = std::max(earliest, marks_end_ - back);
    WT_ASSIGN(marks_, stream::read_marks(client, source_, next_mark_));
  }
  WT_ASSIGN(mark_reader_, client.read({{marks_partition_, next_mark_}},
                                      {.prefetch_bytes = kMarkPrefetchBytes, .follows = true, .on_ready = on_ready_}));
  return newest;
}

Result<> SpanReader::apply_marks_while(const std::function<bool(const Mark&)>& goes_on) {
  while (!has_caught_up()) {
    WT_ASSIGN(const bool arrived, look_ahead(stream::Client::kDefaultTimeout));
    if (!arrived) return stream::no_answer("read the marks of source " + source_);
    if (!goes_on(upcoming_->second)) break;
    apply_upcoming();
  }
  return {};
}

Result<Offsets> SpanReader::seek(const Offsets& next) {
  WT_ASSIGN(const stream::MarkState newest, open_marks(next));
  WT_TRY(
      apply_marks_while([&](const Mark& mark) { return mark.kind != Mark::Kind::kCommit || !covers_any(mark, next); }));

  Offsets query = next;
  for (auto& [partition, time] : query) time = stream::kEarliest;
  WT_ASSIGN(Offsets first_kept, catalog_.client().offsets_at(query));
  for (auto& [partition, first] : first_kept) first = std::min(first, end_at(newest.total(), partition));
  WT_TRY(apply_marks_while([&](const Mark& /*mark*/) {
    std::erase_if(first_kept, [&](const auto& first) { return first.second <= end_at(marks_.total(), first.first); });
    return !first_kept.empty();
  }));
  for (const auto& [partition, offset] : next) read_to_[partition] = end_at(marks_.total(), partition);
  marked_topics_.clear();
  return read_to_;
}

Result<bool> SpanReader::look_ahead(base::Millis timeout) {
  if (upcoming_) return true;
  WT_ASSIGN(const stream::Message record, mark_reader_->next(timeout));
  if (!record) return false;
  WT_ASSIGN(Mark mark, stream::decode_mark(record.value()));
  upcoming_.emplace(record.offset(), std::move(mark));
  return true;
}

bool SpanReader::apply_upcoming() {
  const auto [offset, mark] = *std::exchange(upcoming_, std::nullopt);
  next_mark_ = offset + 1;
  const Mark& last = marks_.total();
  const bool has_news = std::ranges::any_of(mark.tables, [&](const auto& entry) {
    const auto known = last.tables.find(entry.first);
    return known == last.tables.end() || known->second.schema_version != entry.second.schema_version ||
           has_records(known->second) != has_records(entry.second);
  });
  const uint32_t generation = last.origin ? last.origin->generation : 0;
  const schemas::Lsn lsn = last.lsn;
  if (!marks_.apply(offset, mark)) return false;
  if (marks_.origin()->generation != generation) generation_ends_[generation] = lsn;
  for (const auto& [topic, table] : mark.tables) marked_topics_.insert(topic);
  return has_news;
}

Result<bool> SpanReader::next_span(base::Millis timeout) {
  merged_.pause_if_idle();
  span_.clear();
  bool has_news = false;
  int count = 0;
  for (; count < kMarksPerSpan; ++count) {
    WT_ASSIGN(const bool arrived, look_ahead(count == 0 ? timeout : base::Millis()));
    if (!arrived) break;
    has_news = apply_upcoming() || has_news;
  }
  // A table's schema is logged before its records are, but may not have reached us before the mark.
  if (has_news) WT_TRY(catalog_.catch_up());
  for (const std::string& topic : std::exchange(marked_topics_, {})) {
    const auto selected = catalog_.topics().find(topic);
    if (selected == catalog_.topics().end()) continue;
    for (int32_t index = 0; index < selected->second.partitions; ++index) {
      const stream::TopicPartition partition{topic, index};
      int64_t& start = read_to_.try_emplace(partition, selected->second.start_of(index)).first->second;
      const int64_t end = end_at(marks_.total(), partition);
      if (start < end) span_.push_back({partition, std::exchange(start, end), end});
    }
  }
  WT_TRY(merged_.start(span_));
  return count > 0;
}

Result<> SpanReader::rewind(const Offsets& starts) {
  std::vector<stream::MergedReader::Range> rest;
  for (stream::MergedReader::Range range : span_) {
    if (const auto start = starts.find(range.partition); start != starts.end()) range.start = start->second;
    if (range.start < range.end) rest.push_back(std::move(range));
  }
  return merged_.start(rest);
}

bool SpanReader::is_whole(const schemas::Position& position) const {
  const auto end = generation_ends_.find(position.generation);
  return position.from_copy() || end == generation_ends_.end() || position.lsn < end->second;
}

}  // namespace sinks::hook
