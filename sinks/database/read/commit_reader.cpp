#include "sinks/database/read/commit_reader.h"

#include <algorithm>

#include "stream/client/errors.h"
#include "stream/mark_history.h"
#include "stream/topics.h"

namespace sinks::database {
namespace {

using base::Result;

/// A step consumes the marks that have arrived until it covers this many records.
constexpr int64_t kStepRecords = 100000;
constexpr int kStepMarks = 20000;
/// PostgreSQL has room for only some thousands of locks, and a step takes one for each table and index that it writes.
constexpr size_t kStepTopics = 200;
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

Result<const schemas::TableSchema*> CommitReader::version(const std::string& topic, int32_t number) {
  WT_ASSIGN(const schemas::TableSchema* logged, schemas_->get(topic, number));
  const auto [version, is_new] = versions_.try_emplace(logged);
  if (is_new) version->second = schemas_->with_later_names(*logged);
  if (is_new && leaves_out_computed_) version->second = schemas::without_computed_columns(std::move(version->second));
  return &version->second;
}

std::string CommitReader::backfill_topic(const std::string& table) const {
  return stream::side_topic(spec_.full_name(), table);
}

Result<int64_t> CommitReader::include(const std::string& topic) {
  const stream::TableMark& mark = marks_.total().tables.at(topic);
  if (mark.side_of.empty()) return include_table(topic, mark);
  if (!tables_.contains(mark.side_of) || (!mark.audience.empty() && mark.audience != spec_.full_name())) return 0;
  update_copying(mark.side_of);
  return include_topic(topic);
}

Result<int64_t> CommitReader::include_table(const std::string& topic, const stream::TableMark& mark) {
  const bool is_known = tables_.contains(topic);
  if (mark.schema_version == 0 && !mark.copying && !is_known) return 0;
  // A table's first version is logged before any mark says that it is being copied.
  WT_ASSIGN(const schemas::TableSchema* schema, version(topic, std::max(mark.schema_version, 1)));
  if (!is_known && (schema->is_outbox || !spec_.follows(source_, *schema))) return 0;
  LoggedTable& table = tables_[topic];
  const bool has_moved = table.continues != mark.continues;
  LoggedTable next{schema, table.copying, mark.dormant, table.masks, mark.continues, table.rereads};
  // Parsing it costs more than all the rest of a mark.
  const size_t progress_hash = std::hash<std::string>()(mark.progress);
  if (std::exchange(progress_hashes_[&table], progress_hash) != progress_hash) {
    const base::Json progress = mark.parsed_progress();
    next.masks = schemas::masks_in(progress);
    next.rereads = progress["rereads"].integer();
  }
  if (next != table) {
    changed_.insert(topic);
    ++tables_revision_;
  }
  table = std::move(next);
  update_copying(topic);
  int64_t gained = include_topic(topic);
  if (!is_known) gained += include_topic(backfill_topic(topic)) + include_topic(stream::side_topic("", topic));
  if (!has_moved) return gained;
  for (const auto& [left, ends] : mark.continues) {
    const auto earlier = marks_.total().tables.find(left);
    if (earlier == marks_.total().tables.end() ||
        (!earlier->second.audience.empty() && earlier->second.audience != spec_.full_name()))
      continue;
    gained += include_topic(left);
    if (const auto logged = topics_.find(left); logged != topics_.end())
      logged->second.left_at = std::max(logged->second.left_at, ends);
  }
  return gained;
}

void CommitReader::update_copying(const std::string& table) {
  const auto& marks = marks_.total().tables;
  const auto backfills = marks.find(backfill_topic(table));
  const bool copying = marks.at(table).copying || (backfills != marks.end() && backfills->second.copying);
  if (std::exchange(tables_.at(table).copying, copying) != copying) changed_.insert(table);
}

int64_t CommitReader::include_topic(const std::string& topic) {
  const auto found = marks_.total().tables.find(topic);
  if (found == marks_.total().tables.end()) return 0;
  const stream::TableMark& mark = found->second;
  const bool is_side = !mark.side_of.empty();
  if (!is_side && topic.starts_with(stream::kSideTopicPrefix)) return 0;
  const auto [entry, is_new] = topics_.try_emplace(topic, LoggedTopic{is_side ? mark.side_of : topic});
  LoggedTopic& logged = entry->second;
  logged.has_removals = is_side && mark.audience.empty();
  logged.ends.resize(mark.ends.size());
  int64_t gained = 0;
  for (size_t i = 0; (is_side || mark.schema_version > 0) && i < mark.ends.size(); ++i)
    gained += mark.ends[i] - std::exchange(logged.ends[i], mark.ends[i]);
  if (is_new || gained != 0) changed_.insert({topic, logged.table});
  return gained;
}

const std::string& CommitReader::table_of(const std::string& topic, int32_t partition, int64_t offset) const {
  const LoggedTopic& logged = topics_.at(topic);
  const bool has_left = partition < std::ssize(logged.left_at) && offset < logged.left_at[partition];
  return has_left ? marks_.total().present_topic(topic, partition, offset) : logged.table;
}

std::vector<std::string> CommitReader::tables_of(const stream::MergedReader::Range& range) const {
  const auto& [topic, partition] = range.partition;
  std::vector<std::string> all;
  for (int64_t offset = range.start; offset < range.end;) {
    const stream::TopicOffsets& continues =
        marks_.total().tables.at(all.emplace_back(table_of(topic, partition, offset))).continues;
    const auto left = continues.find(topic);
    offset = left != continues.end() && left->second[partition] > offset ? left->second[partition] : range.end;
  }
  std::erase_if(all, [&](const std::string& table) { return !tables_.contains(table); });
  return all;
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
  const auto has_moved = [&](const std::string& topic, const stream::TableMark& table) {
    const auto last = marks_.total().tables.find(topic);
    return !table.continues.empty() &&
           (last == marks_.total().tables.end() || last->second.continues != table.continues);
  };
  return mark.kind == stream::Mark::Kind::kCommit && std::ranges::any_of(mark.tables, [&](const auto& entry) {
           const auto known = tables_.find(entry.first);
           if (known == tables_.end()) return has_moved(entry.first, entry.second);
           return std::max(entry.second.schema_version, 1) != known->second.schema->version;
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
  for (int count = 0; count < kStepMarks && records < kStepRecords && (records == 0 || changed_.size() < kStepTopics);
       ++count) {
    WT_ASSIGN(const bool arrived, look_ahead(mark_offset() != before ? base::Millis(0) : timeout));
    // Tables are migrated before a step's records are applied. End the step here, so that earlier records are applied
    // under the old schema.
    if (!arrived || (records > 0 && upcoming_changes_schema())) break;
    WT_ASSIGN(const int64_t gained, take_upcoming());
    records += gained;
  }
  return mark_offset() != before;
}

Result<> CommitReader::read(std::span<const stream::MergedReader::Range> ranges) {
  // The commit times of an attempt that was rolled back would be counted twice.
  commit_times_ = {};
  return merged_.start(ranges);
}

Result<const stream::MergedReader::Record*> CommitReader::next() {
  if (++records_given_ % kRecordsPerClock == 0) moved_at_ = base::now();
  Result<const stream::MergedReader::Record*> record = merged_.next();
  if (record && *record != nullptr) commit_times_.add((*record)->stamp.position, (*record)->message);
  return record;
}

Result<> CommitReader::reach(int64_t mark_offset) {
  while (marks_.commit_offset() < mark_offset) {
    WT_ASSIGN(const bool arrived, look_ahead(kMarkTimeout));
    if (!arrived) return stream::no_answer("read the marks of source " + source_);
    WT_TRY(take_upcoming());
  }
  return {};
}

}  // namespace sinks::database
