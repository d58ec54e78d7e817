#include "sinks/database/commit_reader.h"

#include "schemas/mark_history.h"
#include "schemas/topics.h"

namespace sinks::database {
namespace {

using base::Result;

/// A step takes in the marks that have arrived until it has this many records.
constexpr int64_t kStepRecords = 100000;
constexpr int kStepMarks = 20000;

}  // namespace

CommitReader::CommitReader(const base::kafka::Cluster& cluster, const SinkSpec& spec, const std::string& source)
    : spec_(spec), source_(source), merged_(cluster, marks_, schemas::schemas_topic(source)) {}

Result<std::unique_ptr<CommitReader>> CommitReader::open(const base::kafka::Cluster& cluster, const SinkSpec& spec,
                                                         const std::string& source) {
  std::unique_ptr<CommitReader> self(new CommitReader(cluster, spec, source));
  WT_ASSIGN(self->admin_, base::kafka::Admin::connect(cluster));
  WT_ASSIGN(self->reader_, base::kafka::Reader::connect(cluster, {{"queued.max.messages.kbytes", "4096"}}));
  return self;
}

Result<std::optional<schemas::Origin>> CommitReader::read_origin() {
  WT_ASSIGN(const int64_t end, admin_->offset_at({schemas::marks_topic(source_), 0}, base::kafka::kLatest));
  WT_ASSIGN(const schemas::MarkState newest, schemas::read_marks(*admin_, *reader_, source_, end));
  return newest.origin();
}

Result<> CommitReader::seek(LogPosition position) {
  position_ = std::move(position);
  const base::kafka::TopicPartition marks{schemas::marks_topic(source_), 0};
  WT_ASSIGN(const int64_t end, admin_->offset_at(marks, base::kafka::kLatest));
  if (position_.mark_offset >= end) {
    return base::fail("the target is at mark {} of source {}, but the log ends at {}", position_.mark_offset, source_,
                      end)
        .fix("use the data folder that filled the target, not an older copy of it");
  }
  // If the source has trimmed our mark, the next checkpoint serves as well. Any loss shows in the tables' offsets.
  WT_ASSIGN(const int64_t earliest, admin_->offset_at(marks, base::kafka::kEarliest));
  WT_ASSIGN(marks_, schemas::read_marks(*admin_, *reader_, source_, position_.mark_offset + 1));
  WT_ASSIGN(mark_stream_, reader_->open({{marks, std::max(earliest, position_.mark_offset + 1)}}));
  WT_ASSIGN(schemas_, schemas::SchemaStore::open(*admin_, *reader_, source_));
  sought_ = marks_.origin().has_value();
  return {};
}

Result<> CommitReader::include(const std::string& topic) {
  const schemas::TableMark& mark = marks_.total().tables.at(topic);
  if (mark.schema_version == 0 && !mark.copying) return {};
  // A table's first version is logged before any mark says that it is being copied.
  WT_ASSIGN(const schemas::TableSchema* schema, schemas_->get(topic, std::max(mark.schema_version, 1)));
  if (!spec_.selects(source_, schema->name)) return {};
  if (!tables_.contains(topic)) partitions_ += mark.ends.size();
  tables_[topic] = {schema->name, mark.schema_version == 0 ? nullptr : schema, mark.copying};
  // Its records wait until a mark gives the table a shape.
  if (mark.schema_version == 0) return {};

  std::vector<int64_t>& offsets = position_.offsets[topic];
  offsets.resize(mark.ends.size());
  for (int32_t partition = 0; partition < std::ssize(offsets); ++partition) {
    if (mark.ends[partition] <= offsets[partition]) continue;
    step_starts_.try_emplace({topic, partition}, offsets[partition]);
    step_records_ += mark.ends[partition] - std::exchange(offsets[partition], mark.ends[partition]);
  }
  return {};
}

Result<bool> CommitReader::start_step(base::Millis timeout) {
  step_starts_.clear();
  step_records_ = 0;
  // The sink may select a table now that it did not when it got this far.
  bool moved = std::exchange(sought_, false);
  if (moved) {
    for (const auto& [topic, table] : marks_.total().tables) WT_TRY(include(topic));
  }
  for (int count = 0; count < kStepMarks && step_records_ < kStepRecords; ++count) {
    WT_ASSIGN(const base::kafka::Message message, mark_stream_->next(moved ? base::Millis(0) : timeout));
    if (!message) break;
    WT_ASSIGN(const schemas::Mark mark, schemas::decode_mark(message.value()));
    if (!marks_.apply(message.offset(), mark)) continue;
    moved = true;
    for (const auto& [topic, table] : mark.tables) WT_TRY(include(topic));
  }
  if (!moved) return false;
  position_.mark_offset = marks_.commit_offset();
  position_.lsn = marks_.total().lsn;

  std::vector<MergedReader::Range> ranges;
  ranges.reserve(step_starts_.size());
  for (const auto& [place, start] : step_starts_) {
    ranges.push_back({place, start, position_.offsets.at(place.topic)[place.partition]});
  }
  WT_TRY(merged_.start(ranges, partitions_));
  return true;
}

}  // namespace sinks::database
