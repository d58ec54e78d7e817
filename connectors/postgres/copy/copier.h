#pragma once

#include <list>

#include "connectors/postgres/copy/copy_job.h"

namespace connectors::postgres {

/// Copies tables into the log, several chunks at a time, while the stream goes on.
///
/// 1. It waits for the transactions that were writing the table when its copy began. Their rows may predate the
///    table's place in the publication, or may have been streamed before we watched.
/// 2. A worker takes a snapshot that sees every transaction streamed since, and reads a range of keys.
/// 3. It commits a barrier: a logical message in the WAL. When the stream reaches that, it writes the rows, which Chunk
///    has brought up to date.
///
/// A large table is split into ranges that workers share. A keyless table has none, and is read under one snapshot.
class Copier {
 public:
  /// All arguments must outlive it.
  Copier(const Options& options, SourceDatabase& database, TableSet& tables, LogWriter& writer,
         RowStoreAccess& store_access);

  /// Whether step() has something to do for a stream that is between transactions and has reached `lsn`.
  [[nodiscard]] bool is_due(schemas::Lsn lsn, base::Instant now) const;
  /// Writes at most a chunk's worth of rows, so that a mark can follow each, and keeps the workers busy.
  base::Result<> step(schemas::Lsn lsn);
  /// Collects what workers have read, and ends the reads that block another session's statement. Call this often,
  /// inside transactions too.
  base::Result<> poll_workers();

  /// Takes a change from the stream, before its event is written. True if `old_row` must first be written as a copied
  /// row, because a reader may not have it yet.
  bool observe(const Table& table, const StreamedChange& change, schemas::Row old_row);

  /// A row has moved between these keys, and its event lacks some of its values.
  void on_key_change(Table& table, const KeyValues& from, const KeyValues& to);

  /// The stream must not start another transaction until this is false again.
  [[nodiscard]] bool holds_stream() const;
  /// When to ask is_due() again, if the stream brings nothing.
  [[nodiscard]] base::Instant next_step() const { return next_step_; }

  /// A copy can read nothing until other transactions have ended.
  struct Wait {
    base::Instant since;
    std::string writers;  ///< As in TableHolders.
  };
  /// Nothing unless the table's copy has been waiting for more than a moment.
  [[nodiscard]] std::optional<Wait> wait_of(const Table& table) const;
  /// Whether only the rate limit has kept it from reading, a moment ago.
  [[nodiscard]] bool is_throttled() const;
  /// The table's estimated rows, if it was sampled.
  [[nodiscard]] std::optional<uint64_t> rows_expected(const Table& table) const;
  /// Whether no table is being copied, or is waiting to be.
  [[nodiscard]] bool is_idle() const { return active_copies_.empty() && tables_.to_copy().empty(); }
  [[nodiscard]] uint64_t rows_written() const { return out_.rows(); }

 private:
  /// A table whose copy has begun.
  struct ActiveCopy {
    uint64_t repairs = 0;       ///< Table::repairs when `writers` were listed.
    std::string writers;        ///< An array of the virtual transaction ids that it waits for.
    std::vector<Xid> streamed;  ///< Streamed transactions that changed it, and that no snapshot has seen yet.
    base::Instant listed_at;
    std::optional<base::Instant> locked_since;  ///< Since when each try to read it has been refused.
    base::Instant not_before;
    bool planned = false;
    std::optional<uint64_t> rows_expected;
    uint64_t row_bytes = 0;  ///< Zero until some have been read.
  };
  using Jobs = std::list<CopyJob>;

  base::Result<> collect();
  void accept(CopyJob& job, CopyResult result);
  /// Writes one barrier for all the jobs that lack one, unless more small ones are about to join them.
  base::Result<> write_barrier();
  /// False if no job is ready.
  base::Result<bool> write_one(schemas::Lsn lsn);
  /// Whether there is a worker, and memory, for one more job.
  [[nodiscard]] bool has_room() const;
  [[nodiscard]] uint64_t waiting_bytes() const;
  base::Result<> dispatch(schemas::Lsn lsn);
  base::Result<bool> writers_are_gone(Table& table);
  /// Nothing if the table has no work besides that of its jobs.
  [[nodiscard]] std::optional<CopyRequest> next_request(const Table& table) const;
  void start(CopyJob& job, CopyRequest request);
  [[nodiscard]] CopyWorker* free_worker();
  void finish_if_done(Table& table);
  Jobs::iterator abandon(Jobs::iterator job, base::Millis pause);

  const Options& options_;
  SourceDatabase& database_;
  TableSet& tables_;
  LogWriter& writer_;
  CopyWriter out_;
  Throttle throttle_;
  std::list<CopyWorker> workers_;
  std::unordered_map<const Table*, ActiveCopy> active_copies_;
  Jobs jobs_;
  base::Instant next_step_;
  std::optional<base::Instant> throttled_at_;
};

}  // namespace connectors::postgres
