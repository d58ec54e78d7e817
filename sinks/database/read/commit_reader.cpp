#include "sinks/database/read/commit_reader.h"

#include <algorithm>

#include "stream/mark_history.h"
#include "stream/topics.h"

namespace sinks::database {
namespace {

using base::Result;

/// A step consumes the marks that have arrived until it covers this many records.
constexpr int64_t kStepRecords = 100000;
constexpr int kStepMarks = 20000;
constexpr size_t kMarkPrefetchBytes = 4 << 20;
constexpr uint64_t kRecordsPerClock = 64;
constexpr base::Seconds kMarkTimeout{5};

}  // namespace

CommitReader::CommitReader(const stream::Client& client, const SinkSpec& spec, const std::string& source,
                           std::atomic<base::Instant>& moved_at)
    : spec_(spec), source_(source), moved_at_(moved_at), client_(client), merged_(client, marks_) {}

Result<stream::MarkState> CommitReader::newest() {
  WT_ASSIGN(const int64_t end, client_.offset_at({stream::marks_topic(source_), 0}, stream::kLatest));
  return stream::read_marks(client_, source_, end);
}

Result<> CommitReader::fold_marks(int64_t last_offset) {
  if (folded_to_ == last_offset) return {};
  WT_ASSIGN(marks_, stream::read_marks(client_, source_, last_offset + 1));
  folded_to_ = last_offset;
  return {};
}

Result<bool> CommitReader::has_mark(int64_t offset, int64_t floor, uint32_t generation, schemas::Lsn lsn) {
  WT_ASSIGN(const int64_t end, client_.offset_at({stream::marks_topic(source_), 0}, stream::kLatest));
  if (std::max(offset, floor) >= end) return false;
  WT_TRY(fold_marks(offset));
  return !marks_.origin() || (mark_offset() == offset && this->generation() == generation && this->lsn() == lsn);
}

Result<> CommitReader::seek(int64_t mark_offset) {
  const stream::TopicPartition marks{stream::marks_topic(source_), 0};
  // If the source has trimmed our mark, the next checkpoint serves as well. Any loss shows in the tables' offsets.
  WT_ASSIGN(const int64_t earliest, client_.offset_at(marks, stream::kEarliest));
  WT_TRY(fold_marks(mark_offset));
  WT_ASSIGN(mark_stream_, client_.read({{marks, std::max(earliest, mark_offset + 1)}},
                                       {.prefetch_bytes = kMarkPrefetchBytes, .follows = true}));
  WT_ASSIGN(schemas_, stream::SchemaStore::open(client_, source_));
  // The sink may select a table now that it did not when it got this far.
  for (const auto& [topic, table] : marks_.total().tables) WT_TRY(include(topic));
  return {};
}

Result<int64_t> CommitReader::include(const std::string& topic) {
  const stream::TableMark& mark = marks_.total().tables.at(topic);
  const auto known = tables_.find(topic);
  if (mark.schema_version == 0 && !mark.copying && known == tables_.end()) return 0;
  // A table's first version is logged before any mark says that it is being copied.
  WT_ASSIGN(const schemas::TableSchema* schema, schemas_->get(topic, std::max(mark.schema_version, 1)));
  if (known == tables_.end() && !spec_.selects(source_, schema->name, schema->ancestors)) return 0;
  if (known == tables_.end()) partitions_ += mark.ends.size();
  LoggedTable& table = tables_[topic];
  table.schema = schema;
  table.copying = mark.copying;
  table.dormant = mark.dormant;
  table.masks = schemas::masks_in(mark.progress);
  table.ends.resize(mark.ends.size());
  int64_t gained = 0;
  for (size_t i = 0; mark.schema_version > 0 && i < mark.ends.size(); ++i)
    gained += mark.ends[i] - std::exchange(table.ends[i], mark.ends[i]);
  return gained;
}

Result<bool> CommitReader::look_ahead(base::Millis timeout) {
  if (upcoming_) return true;
  WT_ASSIGN(const stream::Message message, mark_stream_->next(timeout));
  if (!message) return false;
  WT_ASSIGN(stream::Mark mark, stream::decode_mark(message.value()));
  upcoming_.emplace(message.offset(), std::move(mark));
  return true;
}

bool CommitReader::upcoming_changes_schema() const {
  const stream::Mark& mark = upcoming_->second;
  return mark.kind == stream::Mark::Kind::kCommit && std::ranges::any_of(mark.tables, [&](const auto& entry) {
           const auto known = tables_.find(entry.first);
           return known != tables_.end() && std::max(entry.second.schema_version, 1) != known->second.schema->version;
         });
}

Result<int64_t> CommitReader::take_upcoming() {
  const auto [offset, mark] = *std::exchange(upcoming_, std::nullopt);
  int64_t records = 0;
  if (!marks_.apply(offset, mark)) return records;
  for (const auto& [topic, table] : mark.tables) {
    WT_ASSIGN(const int64_t gained, include(topic));
    records += gained;
  }
  return records;
}

Result<bool> CommitReader::advance(base::Millis timeout) {
  moved_at_ = base::now();
  merged_.pause_if_idle();
  const int64_t before = mark_offset();
  int64_t records = 0;
  for (int count = 0; count < kStepMarks && records < kStepRecords; ++count) {
    WT_ASSIGN(const bool arrived, look_ahead(mark_offset() != before ? base::Millis(0) : timeout));
    // Tables are migrated before a step's records are applied. End the step here, so that earlier records are applied
    // under the old schema.
    if (!arrived || (records > 0 && upcoming_changes_schema())) break;
    WT_ASSIGN(const int64_t gained, take_upcoming());
    records += gained;
  }
  return mark_offset() != before;
}

Result<> CommitReader::read(std::span<const MergedReader::Range> ranges) {
  // The commit times of an attempt that was rolled back would be counted twice.
  commit_times_ = {};
  return merged_.start(ranges, partitions_);
}

Result<const MergedReader::Record*> CommitReader::next() {
  if (++records_given_ % kRecordsPerClock == 0) moved_at_ = base::now();
  Result<const MergedReader::Record*> record = merged_.next();
  if (record && *record != nullptr) commit_times_.add((*record)->stamp.position, (*record)->message);
  return record;
}

Result<> CommitReader::reach(int64_t mark_offset) {
  while (marks_.commit_offset() < mark_offset) {
    WT_ASSIGN(const bool arrived, look_ahead(kMarkTimeout));
    if (!arrived) return base::transient("cannot read the marks of source {}: the brokers do not answer", source_);
    WT_TRY(take_upcoming());
  }
  return {};
}

}  // namespace sinks::database
