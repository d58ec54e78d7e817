#pragma once

#include <unordered_map>

#include "base/tasks/async.h"
#include "schemas/formats/waltide/event_decoder.h"
#include "sinks/database/apply/batch_writer.h"
#include "sinks/database/apply/row_mapper.h"
#include "sinks/database/read/change_history.h"
#include "sinks/database/read/commit_reader.h"
#include "sinks/database/state/managed_tables.h"

namespace sinks::database {

/// Applies a step's records within the target's open transaction. A step that is larger than a batch streams through
/// as several, and each is decoded while the target works on the last.
class Applier {
 public:
  struct Step {
    bool exclusive = true;  ///< It has all partitions, and no other shard is at work.
    bool in_order = false;
    const Table* history = nullptr;
  };

  /// All must outlive it.
  Applier(CommitReader& reader, Target& target, ManagedTables& managed_tables, const Writer& writer)
      : reader_(reader), target_(target), managed_tables_(managed_tables), writer_(writer), rows_(target) {}

  /// Applies the records that the reader was started on. False if it met something that needs the step to be
  /// `exclusive`.
  base::Result<bool> apply(const Step& step);

  /// Ends a table's re-copy: removes the rows that it did not write.
  base::Result<> sweep(ManagedTable& managed);

  struct FailedTable {
    std::string topic;
    Fault fault = Fault::kOther;
  };
  /// Something if the last step failed at a row.
  std::optional<FailedTable> take_failed_table() { return std::exchange(failed_table_, std::nullopt); }

 private:
  /// What a step knows of one table.
  struct TableContext {
    ManagedTable* managed = nullptr;
    const schemas::TableSchema* version = nullptr;
    std::optional<RowMapper> mapper;  ///< Nothing if events of this version do not suit the table.
    /// Rows that were left out because a value does not fit. The step fails unless a later change replaces them.
    std::multimap<std::string, base::Error, std::less<>> unconvertible_rows;
  };

  base::Result<> apply_records();
  /// Notes that only a re-copy can make the table right.
  base::Result<> require(ManagedTable& managed, TableState::Need need, const std::string& reason);
  base::Result<> apply_record(const MergedReader::Record& record);
  base::Result<> follow_version(TableContext& context, int32_t version);
  base::Result<LoggedChange> decode(const TableContext& context, const MergedReader::Record& record);
  base::Result<> truncate(TableContext& context, const LoggedChange& change, int64_t offset);
  base::Result<> start_recopy(ManagedTable& managed);
  base::Result<> change_row(TableContext& context, const LoggedChange& change, bool may_be_sentinel);
  base::Result<> write_row(TableContext& context, const LoggedChange& change, RowMapper::Match before,
                           bool may_be_sentinel);
  base::Result<> remove_row(TableContext& context, const LoggedChange& change, std::string_view key);

  /// Starts on the batch in the background.
  base::Result<> write_in_background();
  /// Applies the batch, and waits until the target has all.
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

  Step step_;
  bool needs_exclusive_ = false;
  std::optional<FailedTable> failed_table_;
  std::optional<ChangeHistory> change_history_;
  std::unordered_map<const std::string*, TableContext> contexts_;  ///< By the address of their topic's name.
  Batch batch_;
  bool batch_in_order_ = false;
  Batch background_batch_;
  base::Async<base::Result<BatchWriter::Missing>> applying_;
};

}  // namespace sinks::database
