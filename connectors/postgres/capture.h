#pragma once

#include "connectors/postgres/change_writer.h"
#include "connectors/postgres/status_reporter.h"
#include "connectors/postgres/wal/wal_source.h"

namespace connectors::postgres {

/// The source's main loop for one epoch: it reads the stream, writes copied rows between transactions, asks for marks,
/// and confirms what is durable.
class Capture {
 public:
  /// The references must outlive it, and so must `store`, which may be null.
  Capture(const Options& options, SourceDatabase& database, WalSource& stream, LogWriter& writer, TableSet& tables,
          RowStore* store, base::StatusBoard& board, StreamPosition stream_position, const std::stop_token& stop);

  /// Writes a mark where the stream is, and waits until it is durable.
  base::Result<> mark_now();

  /// Runs until it fails, `stop` is requested, or `may_go_on` says no.
  base::Result<> run(const std::function<base::Result<bool>()>& may_go_on);

  [[nodiscard]] const StreamPosition& stream_position() const { return stream_position_; }
  [[nodiscard]] const schemas::TableName& last_described() const { return changes_.last_described(); }

 private:
  /// Each table's RowStoreState::purges.
  using PurgeCounts = std::map<RowStore::TableId, int64_t>;
  /// What the row store may act on once that many spans are durable.
  struct SealedFloors {
    uint64_t spans = 0;
    RowStore::Floors floors;
    PurgeCounts purges;
  };

  /// Reads for a short time. True if the socket is empty.
  base::Result<bool> read_stream();
  base::Result<> wait_for_work();
  base::Result<> catch_up_if_due();
  [[nodiscard]] bool is_mark_overdue() const;
  [[nodiscard]] bool has_news() const;
  base::Result<> seal_if_due(bool at_once);
  base::Result<> seal();
  base::Result<> pump(base::Millis timeout = {});
  /// Whether to ask the server how far it has read, which it does not tell while it is busy with WAL that is not ours.
  [[nodiscard]] bool needs_position() const;
  base::Result<> confirm_if_due();
  base::Result<> run_periodic_checks();
  base::Result<> release_rows();
  /// Makes what has been written durable and confirms it, as far as is possible in a short time.
  void wind_down();

  SourceDatabase& database_;
  WalSource& stream_;
  LogWriter& writer_;
  TableSet& tables_;
  RowStore* const store_;
  base::StatusBoard& board_;
  const std::stop_token& stop_;
  StreamPosition stream_position_;
  RowStoreAccess store_access_;
  RelationRouter router_;
  Copier copier_;
  OldRowFinder old_rows_;
  RoutedWriter routed_;
  ChangeWriter changes_;
  LagMeter lag_;
  StatusReporter reporter_;

  base::Instant now_;
  base::Instant sealed_at_;
  base::Instant pumped_at_;
  base::Instant confirmed_at_;
  base::Instant looked_at_;
  base::Instant released_at_;
  base::Instant probed_at_;
  base::Instant trimmed_at_;
  base::Instant reported_at_;
  base::Instant burst_began_;
  base::Instant heard_at_;
  std::optional<base::Instant> asked_at_;  ///< When we asked the server for a keepalive that has not come yet.
  schemas::Lsn sealed_lsn_;
  schemas::Lsn confirmed_lsn_;
  bool server_waits_ = false;  ///< The server has asked for our position, as it does when it wants to shut down.
  size_t burst_messages_ = 0;
  std::optional<SealedFloors> sealed_floors_;
  PurgeCounts purging_;  ///< Of the tables that the row store is purging.
};

}  // namespace connectors::postgres
