#pragma once

#include "connectors/log/log_writer.h"
#include "connectors/postgres/slot/continuity.h"
#include "connectors/postgres/wal/wal_stream.h"

/// Finds a point from which the slot and the log can continue together.
namespace connectors::postgres {

struct SlotRecovery {
  stream::Origin origin;
  schemas::Lsn start;      ///< Of the first transaction to write.
  schemas::Lsn confirmed;  ///< The slot's position.
  LastTransaction last_transaction;
  std::string loss;  ///< Why this is a new generation, in which every table must be copied again. Empty if it is not.
};

struct SlotRecoveryContext {
  const stream::Client& client;
  const Options& options;
  base::pg::Connection& control;
  WalStream& stream;  ///< Not started yet.
  LogWriter& writer;  ///< Has claimed the log.
};

/// Creates the slot if there is none that can be used, which waits for the transactions that are writing.
base::Result<SlotRecovery> find_recovery(const SlotRecoveryContext& context, stream::Origin found,
                                         bool publication_existed);

/// Writes the gap that ends the generation of `origin` to the control topic. It tells hooks of the loss, and makes any
/// later attempt repair it.
base::Result<> record_loss(const stream::Client& client, const Options& options, LogWriter& writer,
                           const stream::Origin& origin, const LastTransaction& last, const std::string& reason);

}  // namespace connectors::postgres
