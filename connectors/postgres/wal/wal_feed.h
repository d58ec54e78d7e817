#pragma once

#include "connectors/postgres/wal/backlog_reader.h"

namespace connectors::postgres {

/// A slot's messages, each once and in order, from the stream or, while far behind, from a BacklogReader.
///
/// Meanwhile the stream stays open and unread. It keeps others off the slot, and carries confirmations. Afterwards a
/// new stream starts where the last span ended.
class WalFeed {
 public:
  /// `stream` has started. The references must outlive it.
  WalFeed(const Options& options, base::pg::Connection& control, WalStream stream, std::stop_token stop)
      : options_(options), control_(control), stop_(std::move(stop)), stream_(std::move(stream)) {}

  /// These behave like WalStream's.
  base::Result<WalStream::Frame> read();
  base::Result<> wait(base::Millis timeout, int also);
  base::Result<> confirm(schemas::Lsn received, schemas::Lsn durable) { return stream_->confirm(received, durable); }
  base::Result<> ask_position() { return stream_->ask_position(); }

  /// Whether to call catch_up(). It asks the server only now and then, while the stream is busy.
  base::Result<bool> is_far_behind(schemas::Lsn reached, base::Instant now);
  /// Confirms `durable`, which must be where the stream is, between transactions, and reads on from there through SQL.
  base::Result<> catch_up(schemas::Lsn durable);
  [[nodiscard]] bool is_catching_up() const { return backlog_.has_value(); }

 private:
  base::Result<> end_catch_up();
  base::Result<> stream_anew();

  const Options& options_;
  base::pg::Connection& control_;
  const std::stop_token stop_;
  std::optional<WalStream> stream_;  ///< Missing only after an error.
  std::optional<BacklogReader> backlog_;
  std::optional<schemas::Lsn> last_span_end_;
  uint64_t streamed_bytes_ = 0;  ///< Since the server was last asked.
  base::Instant ask_after_;
};

}  // namespace connectors::postgres
