#pragma once

#include "connectors/postgres/slot/continuity.h"
#include "connectors/postgres/wal/pgoutput.h"

namespace connectors::postgres {

/// Where in the WAL the stream is. No I/O.
///
/// If the slot is behind the log, the stream first retraces the WAL between them. That must hold the log's last
/// transaction and no later one. If it does not, the server was restored from a copy and has a different history.
class StreamPosition {
 public:
  /// The log goes on at `resume`, and the slot is at `confirmed`.
  StreamPosition(schemas::Lsn resume, schemas::Lsn confirmed, LastTransaction last_transaction);

  /// Where to ask the server to start.
  [[nodiscard]] schemas::Lsn origin() const { return origin_; }

  base::Result<> begin(const Begin& transaction);
  /// Counts a row or truncate message.
  void count_change() { ++ordinal_; }
  base::Result<> commit(schemas::Lsn end);
  /// The server has sent every transaction that committed before `lsn`.
  base::Result<> keepalive(schemas::Lsn lsn) { return transaction_ ? base::Result<>() : reach(lsn); }

  [[nodiscard]] const std::optional<Begin>& transaction() const { return transaction_; }
  [[nodiscard]] uint64_t ordinal() const { return ordinal_; }
  /// Whether the stream is repeating transactions that the log already has.
  [[nodiscard]] bool is_retracing() const { return retracing_; }
  /// Between transactions, where a mark or a chunk may be written.
  [[nodiscard]] bool is_at_rest() const { return !transaction_ && !retracing_; }
  /// Every transaction that committed before this has been written.
  [[nodiscard]] schemas::Lsn reached() const { return reached_; }
  [[nodiscard]] const LastTransaction& last_transaction() const { return last_transaction_; }

 private:
  base::Result<> reach(schemas::Lsn lsn);

  schemas::Lsn origin_;
  schemas::Lsn reached_;
  LastTransaction last_transaction_;
  bool retracing_;
  std::optional<LastTransaction> retraced_;
  std::optional<Begin> transaction_;
  uint64_t ordinal_ = 0;
};

}  // namespace connectors::postgres
