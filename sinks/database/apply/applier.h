#pragma once

#include <unordered_map>

#include "base/tasks/async.h"
#include "schemas/formats/registry.h"
#include "schemas/formats/waltide/event_decoder.h"
#include "schemas/formats/waltide/event_encoder.h"
#include "sinks/database/apply/batch_writer.h"
#include "sinks/database/apply/row_mapper.h"
#include "sinks/database/read/change_history.h"
#include "sinks/database/read/commit_reader.h"
#include "sinks/database/state/managed_tables.h"

namespace sinks::database {

/// Applies one step's records within the target's open transaction. A large step is split into batches, and the next
/// batch is decoded while the target writes the previous one.
class Applier {
 public:
  struct Step {
    bool exclusive = true;  ///< It covers all partitions, and the other shards are locked out.
    bool in_order = false;
    const Table* history = nullptr;
  };

  /// All must outlive it.
  Applier(CommitReader& reader, Target& target, ManagedTables& managed_tables, const Writer& writer)
      : reader_(reader), target_(target), managed_tables_(managed_tables), writer_(writer), rows_(target) {}

  /// Applies the ranges that the reader was started on. False if a record requires the step to be `exclusive`, or needs
  /// a key that is deferred.
  base::Result<bool> apply(const Step& step);
  /// The topic of the table that the last step needed the key of, if any.
  [[nodiscard]] const std::optional<std::string>& needed_key() const { return needed_key_; }

  /// Ends a table's re-copy: removes the rows that it did not write.
  base::Result<> sweep(ManagedTable& managed);

  struct FailedTable {
    std::string topic;
    Fault fault = Fault::kOther;
  };
  /// The table of the row at which the last step failed. Nothing if no row caused the failure.
  std::optional<FailedTable> take_failed_table() { return std::exchange(failed_table_, std::nullopt); }

 private:
  /// What a step knows of one table.
  struct TableContext {
    ManagedTable* managed = nullptr;
    const schemas::TableSchema* version = nullptr;
    const CommitReader::LoggedTopic* topic = nullptr;  ///< Of the last record.
    bool is_in_version = false;                        ///< `version` is one of that topic's.
    std::optional<RowMapper> mapper;                   ///< Nothing if events of this version do not suit the table.
    /// By key, rows that were skipped because a value cannot be converted. The step fails unless a later change
    /// replaces them.
    std::multimap<std::string, base::Error, std::less<>> unconvertible_rows;
    std::optional<schemas::EventEncoder> encoder;  ///< Of a version that has a record key.
  };

  base::Result<> apply_records();
  /// Records that the table needs a re-copy.
  base::Result<> require(ManagedTable& managed, TableState::Need need, const std::string& reason);
  base::Result<> apply_record(const stream::MergedReader::Record& record);
  base::Result<> follow_version(TableContext& context, const std::string& topic, int32_t version);
  /// Null if the record is of a table that the sink does not keep.
  TableContext* context_of(const stream::MergedReader::Record& record);
  base::Result<> remove_partition(TableContext& context, const stream::MergedReader::Record& record);
  /// Gives the change the keys of its rows, for a table whose records are keyed by other columns.
  void identify_rows(TableContext& context, LoggedChange& change);
  base::Result<LoggedChange> decode(TableContext& context, const stream::MergedReader::Record& record);
  base::Result<> truncate(TableContext& context, const LoggedChange& change,
                          const stream::MergedReader::Record& record);
  base::Result<> start_recopy(ManagedTable& managed);
  base::Result<> change_row(TableContext& context, const LoggedChange& change, bool may_be_sentinel);
  base::Result<> write_row(TableContext& context, const LoggedChange& change, RowMapper::Match before,
                           bool may_be_sentinel);
  base::Result<> remove_row(TableContext& context, const LoggedChange& change, std::string_view key);

  /// Starts writing the current batch on another thread, and begins a new one.
  base::Result<> write_in_background();
  /// Writes the current batch, and waits until all batches are written.
  base::Result<> flush();
  /// Waits for the batch in the background. Nothing else may use the target until then.
  base::Result<> await_target();
  base::Result<> handle_write_result(const base::Result<BatchWriter::Missing>& written);

  CommitReader& reader_;
  Target& target_;
  ManagedTables& managed_tables_;
  const Writer& writer_;
  BatchWriter rows_;
  schemas::EventDecoder decoder_;
  schemas::AnyFormatDecoder encodings_;

  Step step_;
  bool needs_exclusive_ = false;
  std::optional<std::string> needed_key_;
  std::optional<FailedTable> failed_table_;
  std::optional<ChangeHistory> change_history_;
  std::map<std::string, TableContext> contexts_;  ///< By their table's topic.
  /// The same by the address of a record's topic's name, where all its records are of one table.
  std::unordered_map<const std::string*, std::pair<TableContext*, const CommitReader::LoggedTopic*>> routes_;
  Batch batch_;
  bool batch_in_order_ = false;
  Batch background_batch_;
  base::Async<base::Result<BatchWriter::Missing>> applying_;
};

}  // namespace sinks::database
