#pragma once

#include "connectors/copy/copy_meter.h"
#include "connectors/postgres/catalog/sizes.h"
#include "connectors/postgres/copy/copier.h"
#include "connectors/postgres/delay_finder.h"
#include "connectors/postgres/wal/stream_position.h"
#include "connectors/routing/routed_writer.h"
#include "connectors/source_status.h"

namespace connectors::postgres {

/// A source that has waited this long for its database is not making progress, and says so.
inline constexpr base::Seconds kStallTimeout{30};

/// Keeps a running source's status up to date.
class StatusReporter {
 public:
  /// The references must outlive it, and so must `store`, which may be null.
  StatusReporter(const Options& options, TableSet& tables, const Copier& copier, LogWriter& writer,
                 const RowStore* store, LagMeter& lag, base::StatusBoard& board)
      : options_(options),
        tables_(tables),
        copier_(copier),
        writer_(writer),
        store_(store),
        lag_(lag),
        board_(board),
        delays_(options, tables, copier, lag) {}

  /// Updates the figures that need a query.
  base::Result<> measure(SourceDatabase& database);
  /// `silence` is how long the server has left our request for a keepalive unanswered.
  void report(base::Millis silence, const StreamPosition& stream_position);

  /// Adds the trouble to what the status has, and says which tables do not fit their settings.
  void report_routing(const RoutedWriter::Trouble& trouble);

 private:
  [[nodiscard]] std::vector<base::TableStatus> table_states() const;
  /// Nothing unless the table has yet to be read for the log or the row store.
  [[nodiscard]] std::optional<CopyGroup::Activity> activity_of(const Table& table) const;
  [[nodiscard]] std::vector<CopyGroup> copy_groups() const;
  [[nodiscard]] std::vector<BackfillStatus> backfills() const;
  [[nodiscard]] std::optional<uint64_t> rows_expected(const Table& table) const;
  void report_lag(const StreamPosition& stream_position);
  void report_rates();
  void report_tables();

  const Options& options_;
  TableSet& tables_;
  const Copier& copier_;
  LogWriter& writer_;
  const RowStore* store_;
  LagMeter& lag_;
  base::StatusBoard& board_;
  DelayFinder delays_;
  std::map<Oid, TableSize> sizes_;
  CopyMeter meter_;
  int64_t routing_checked_at_ = -1;          ///< The catalog's revision.
  std::map<std::string, uint64_t> counted_;  ///< Events by topic, as of `counted_at_`.
  base::Instant counted_at_ = base::now();
  base::Instant listed_at_;
  /// When the tables were last listed: whether the copier was idle, and the catalog's revision.
  std::optional<std::pair<bool, int64_t>> listed_for_;
  base::WorkerState unready_state_ = base::WorkerState::kStarting;  ///< What it is until it is streaming.
  /// The source is streaming once this many spans are durable. Nothing while a copy is unfinished.
  std::optional<uint64_t> streaming_at_span_;
};

}  // namespace connectors::postgres
