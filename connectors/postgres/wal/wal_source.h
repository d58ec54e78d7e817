#pragma once

#include "connectors/postgres/wal/wal_stream.h"

namespace connectors::postgres {

/// A slot's messages, each once and in order. It is a WalFeed, and in the simulator a model.
class WalSource {
 public:
  virtual ~WalSource() = default;

  /// These behave like WalStream's.
  virtual base::Result<WalStream::Frame> read() = 0;
  virtual base::Result<> wait(base::Millis timeout, int also) = 0;
  virtual base::Result<> confirm(schemas::Lsn received, schemas::Lsn durable) = 0;
  virtual base::Result<> ask_position() = 0;

  /// Whether to call catch_up(). It asks the server only now and then, while the stream is busy.
  virtual base::Result<bool> is_far_behind(schemas::Lsn reached, base::Instant now) = 0;
  /// Confirms `durable`, which must be where the stream is, between transactions, and reads on from there in bulk.
  virtual base::Result<> catch_up(schemas::Lsn durable) = 0;
  [[nodiscard]] virtual bool is_catching_up() const = 0;
};

}  // namespace connectors::postgres
