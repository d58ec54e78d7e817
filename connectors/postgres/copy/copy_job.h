#pragma once

#include "connectors/postgres/copy/copy_worker.h"
#include "connectors/postgres/tables/row_store_access.h"
#include "connectors/postgres/tables/table_set.h"
#include "rules/rule.h"

namespace connectors::postgres {

/// One snapshot's part in a table's copy, from the request to read it until its rows are in the log.
struct CopyJob {
  CopyJob(Table& of, CopyWorker& by, CopyRequest::Task what)
      : table(of), worker(&by), task(what), shape(*of.catalog_schema), repairs(of.repairs), chunk(shape) {}

  /// Whether the table has changed so that what was read is of no use.
  [[nodiscard]] bool is_void() const {
    return chunk.spoiled() || table.repairs != repairs || table.catalog_schema != &shape || !table.needs_copy();
  }

  [[nodiscard]] bool is_reading() const { return worker != nullptr && worker->is_reading(); }

  Table& table;
  CopyWorker* worker;  ///< Null once it has read all that it will, and holds no snapshot.
  const CopyRequest::Task task;
  const schemas::TableSchema& shape;
  uint64_t repairs;   ///< Table::repairs when the request was made.
  KeyValues through;  ///< The upper bound that identifies its range.
  std::set<KeyValues> wanted;
  Throttle::Load booked;
  base::Instant started = base::now();

  Chunk chunk;
  std::optional<CopyResult> result;  ///< Until it is written. A keyed table's rows have moved into `chunk`.
  bool is_measuring = false;         ///< Its request measures the table.
  bool has_snapshot = false;         ///< Its first result has come.
  /// A transaction that committed after all that the snapshot sees. Nothing until there is one.
  std::optional<schemas::Lsn> barrier;
};

/// Writes what jobs have read into the log and the row store, and records each table's progress.
class CopyWriter {
 public:
  /// All arguments must outlive it.
  CopyWriter(TableSet& tables, LogWriter& writer, RowStoreAccess& store_access)
      : tables_(tables), writer_(writer), store_access_(store_access) {}

  /// Writes the job's result where the stream stands between transactions, at `lsn`, past the job's barrier. False if
  /// the job has more to read.
  base::Result<bool> write(CopyJob& job, schemas::Lsn lsn);

  /// Ends the table's copy. `error` is for a backfill that cannot be made.
  static void finish(Table& table, std::string error = {});

  /// How many rows it has dealt with.
  [[nodiscard]] uint64_t rows() const { return rows_; }

 private:
  base::Result<> prepare(Table& table, schemas::Lsn lsn);
  base::Result<> write_rows(CopyJob& job, const CopyResult& result, schemas::Lsn lsn);
  base::Result<> write_keyed(CopyJob& job, const CopyResult& result, schemas::Lsn lsn);
  base::Result<> write_keyless(CopyJob& job, const CopyResult& result, schemas::Lsn lsn);
  base::Result<> announce(Table& table, schemas::Lsn lsn);
  /// Makes readers of `log` wait for all that has been written to `earlier`.
  base::Result<> order_after(TableLog& log, const TableLog& earlier);
  /// These go by `key_`. With `in_log`, the log has the row already.
  base::Result<> write_row(Table& table, schemas::Row row, schemas::Lsn lsn, bool in_log = false);
  /// For a row that an earlier epoch has copied into the log. Other nodes' row stores need it anew, as ours does: that
  /// record may be older than the floor which this copy sets, and the changes since then may lack values.
  base::Result<> write_for_standbys(Table& table, schemas::Row row, schemas::Position position);
  base::Result<> write_backfilled(Table& table, schemas::Row row, schemas::Position position);
  /// Whether readers may have the row otherwise than it is.
  base::Result<bool> differs(Table& table, schemas::Row row, schemas::Position position);
  base::Result<> write_event(Table& table, schemas::Event event);
  void take_key(Table& table, schemas::Row row);

  TableSet& tables_;
  LogWriter& writer_;
  RowStoreAccess& store_access_;
  std::string key_;
  std::optional<rules::BoundRule> filter_;  ///< Of the backfill that is being written.
  int64_t written_ms_ = 0;                  ///< When it began on the rows that it is writing.
  uint64_t rows_ = 0;
};

}  // namespace connectors::postgres
