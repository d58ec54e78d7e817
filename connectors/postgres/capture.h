#pragma once

#include "connectors/postgres/change_writer.h"
#include "connectors/postgres/copier.h"
#include "connectors/postgres/wal_stream.h"

namespace connectors::postgres {

/// The source's main loop for one epoch: it reads the stream, lets the copy in between transactions, asks for marks,
/// and confirms what is durable.
class Capture {
 public:
  /// All arguments must outlive it. The stream starts at `start`.
  Capture(const Options& options, base::pg::Connection& control, WalStream& stream, LogWriter& writer, TableSet& tables,
          base::StatusBoard& board, schemas::Lsn start, const std::stop_token& stop);

  /// Runs until it fails, `stop` is requested, or `may_go_on` says no.
  base::Result<> run(const std::function<base::Result<bool>()>& may_go_on);

 private:
  /// Reads for a moment. True if the socket is empty.
  base::Result<bool> read_stream();
  base::Result<> wait_for_work();
  [[nodiscard]] bool has_news() const;
  void seal_if_due(bool idle);
  base::Result<> confirm_if_due();
  base::Result<> look_around();
  void report();
  /// Makes what has been written durable and confirms it, as far as that goes in a moment.
  void wind_down();

  const Options& options_;
  base::pg::Connection& control_;
  WalStream& stream_;
  LogWriter& writer_;
  TableSet& tables_;
  base::StatusBoard& board_;
  const std::stop_token& stop_;
  ChangeWriter changes_;
  Copier copier_;

  base::Instant now_;
  base::Instant sealed_at_;
  base::Instant confirmed_at_;
  base::Instant looked_at_;
  base::Instant trimmed_at_;
  base::Instant reported_at_;
  base::Instant burst_began_;
  schemas::Lsn sealed_lsn_;
  schemas::Lsn confirmed_lsn_;
  bool server_waits_ = false;  ///< It has asked how far we are, as it does when it wants to shut down.
  size_t burst_messages_ = 0;
  bool has_copied_ = false;
  /// The source is streaming once this many spans are durable. Nothing while a copy is unfinished.
  std::optional<uint64_t> streaming_at_span_;
};

}  // namespace connectors::postgres
