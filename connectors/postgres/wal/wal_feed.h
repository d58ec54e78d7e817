#pragma once

#include "connectors/postgres/wal/backlog_reader.h"
#include "connectors/postgres/wal/wal_source.h"

namespace connectors::postgres {

/// A slot's messages, each once and in order, from the stream or, while far behind, from a BacklogReader.
///
/// Meanwhile the stream stays open and unread. It keeps others off the slot, and carries confirmations. Afterwards a
/// new stream starts where the last span ended.
class WalFeed final : public WalSource {
 public:
  /// `stream` has started. The references must outlive it.
  WalFeed(const Options& options, base::pg::Connection& control, WalStream stream, std::stop_token stop)
      : options_(options), control_(control), stop_(std::move(stop)), stream_(std::move(stream)) {}

  base::Result<WalStream::Frame> read() override;
  base::Result<> wait(base::Millis timeout, int also) override;
  base::Result<> confirm(schemas::Lsn received, schemas::Lsn durable) override {
    return stream_->confirm(received, durable);
  }
  base::Result<> ask_position() override { return stream_->ask_position(); }

  base::Result<bool> is_far_behind(schemas::Lsn reached, base::Instant now) override;
  base::Result<> catch_up(schemas::Lsn durable) override;
  [[nodiscard]] bool is_catching_up() const override { return backlog_.has_value(); }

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
