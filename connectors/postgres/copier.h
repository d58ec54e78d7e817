#pragma once

#include "connectors/postgres/table_reader.h"
#include "connectors/postgres/table_set.h"

namespace connectors::postgres {

/// Copies tables into the log, a chunk at a time, while the stream goes on.
///
/// 1. It waits for the transactions that were writing the table when its copy began. Their rows may predate the
///    table's place in the publication, or may have been streamed before we watched.
/// 2. It takes a snapshot that sees every transaction streamed since, reads a range of keys, and commits a barrier.
/// 3. When the stream reaches the barrier it writes the rows, as Chunk has brought them up to date.
///
/// A keyless table has no ranges. It is read under one snapshot, and the stream rests while its rows are written.
class Copier {
 public:
  /// All arguments must outlive it.
  Copier(const Options& options, base::pg::Connection& control, TableSet& tables, LogWriter& writer,
         std::stop_token stop)
      : options_(options), control_(control), tables_(tables), writer_(writer), stop_(std::move(stop)) {}

  /// Whether step() has something to do for a stream that is between transactions and has reached `lsn`.
  [[nodiscard]] bool is_due(schemas::Lsn lsn, base::Instant now) const;
  base::Result<> step(schemas::Lsn lsn);

  /// Gives up a keyless table's snapshot if a statement waits for it. Call this often, inside transactions too.
  base::Result<> give_way();

  /// The stream must not move on until this is false again.
  [[nodiscard]] bool holds_stream() const { return job_ && job_->writing; }
  /// When to ask is_due() again, if the stream brings nothing.
  [[nodiscard]] base::Instant next_step() const { return next_step_; }

 private:
  enum class Task { kPrepare, kRange, kWanted, kWhole };

  struct Job {
    Table* table = nullptr;
    Task task = Task::kPrepare;
    uint64_t repairs = 0;  ///< The table's when the snapshot was taken.
    std::unique_ptr<Chunk> chunk;
    schemas::Lsn barrier;
    KeyValues cursor;  ///< Where a range ended. Empty if that is the table's end.
    std::set<KeyValues> wanted;
    bool writing = false;
  };

  /// What a table's copy is waiting for.
  struct Gate {
    std::string writers;   ///< An array of virtual transaction ids.
    uint64_t repairs = 0;  ///< The table's when `writers` were listed.
    base::Instant not_before;
  };

  base::Result<> start_next();
  base::Result<bool> writers_are_gone(Table& table);
  base::Result<std::optional<Snapshot>> take_snapshot(Table& table);
  base::Result<bool> start(Table& table);
  base::Result<> read_rows(Job& job, const std::string& sql);
  base::Result<> write(schemas::Lsn lsn);
  base::Result<> write_whole(schemas::Lsn lsn);
  base::Result<> announce(Table& table, schemas::Lsn lsn);
  base::Result<> write_row(Table& table, schemas::Row row, schemas::Lsn lsn);
  void finish();
  void abandon(base::Millis pause);

  const Options& options_;
  base::pg::Connection& control_;
  TableSet& tables_;
  LogWriter& writer_;
  const std::stop_token stop_;
  std::optional<TableReader> reader_;
  std::map<const Table*, Gate> gates_;
  std::optional<Job> job_;
  base::Instant next_step_;
  const Table* sized_for_ = nullptr;
  size_t chunk_rows_ = 0;
  std::string key_;
};

}  // namespace connectors::postgres
