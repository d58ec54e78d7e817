#pragma once

#include <deque>

#include "connectors/postgres/copy/table_reader.h"
#include "connectors/postgres/tables/table_set.h"

namespace connectors::postgres {

/// Looks up old rows in the database while the row store lacks them, for the tables whose old rows a sink has asked
/// for.
///
/// It keeps a snapshot that is older than the changes which the stream brings. A row that the store lacks has not
/// changed since then, or the store would have it, so that snapshot has its old row. It moves on to a new snapshot
/// every few seconds, so that it does not hold back vacuum.
class OldRowFinder {
 public:
  /// All arguments must outlive it.
  OldRowFinder(const Options& options, SourceDatabase& database, TableSet& tables, LogWriter& writer,
               const std::stop_token& stop)
      : options_(options), database_(database), tables_(tables), writer_(writer), stop_(stop) {}

  /// Takes and drops snapshots. Call it often, while the stream is between transactions at `reached`.
  base::Result<> step(schemas::Lsn reached, base::Instant now);

  /// Whether it has a snapshot of the table from before that transaction.
  [[nodiscard]] bool can_find(const Table& table, Xid transaction) const {
    return reader_for(table, transaction) != nullptr;
  }
  /// Then this gives the unknown cells of `row`, in the table's shape, their values as far as it finds them. They last
  /// until the next call.
  void find(const Table& table, Xid transaction, const KeyValues& key, std::span<schemas::Cell> row);

 private:
  struct HeldSnapshot {
    std::unique_ptr<TableReader> reader;
    Snapshot snapshot;
    int64_t number = 0;
    schemas::Lsn end;  ///< Past every transaction that it sees.
    base::Instant taken_at;
  };
  struct Watch {
    uint64_t invalidations = 0;
    std::string writers;  ///< As SourceDatabase::find_writers() gives them. A snapshot must see these.
    std::optional<int64_t> first_snapshot;
  };

  [[nodiscard]] bool is_wanted(const Table& table) const;
  base::Result<> watch(Table& table, schemas::Lsn reached);
  base::Result<> take_snapshot(base::Instant now);
  void drop_oldest();
  void give_up(const base::Error& error);
  [[nodiscard]] TableReader* reader_for(const Table& table, Xid transaction) const;

  const Options& options_;
  SourceDatabase& database_;
  TableSet& tables_;
  LogWriter& writer_;
  const std::stop_token& stop_;
  std::vector<std::string> patterns_;
  int64_t patterns_read_at_ = -1;  ///< The end of the control topic.
  std::map<const Table*, Watch> watches_;
  std::deque<HeldSnapshot> snapshots_;
  std::unique_ptr<TableReader> spare_;
  int64_t next_number_ = 0;
  base::Instant next_step_;
  RowBlock found_;
};

}  // namespace connectors::postgres
