#pragma once

#include "base/postgres/connection.h"
#include "connectors/postgres/slot/options.h"
#include "stream/marks.h"

namespace connectors::postgres {

struct SlotState {
  bool exists = false;
  bool usable_here = false;  ///< It is a pgoutput slot of this database.
  bool invalidated = false;
  int active_pid = 0;
  std::string reader;  ///< The application name of that process.
  schemas::Lsn confirmed;
  uint64_t held_bytes = 0;
  bool awaits_standby = false;  ///< The server sends no more until its standbys have confirmed that WAL.
  /// Every record before this is whole and flushed, so a stream will pass it.
  schemas::Lsn wal_end;
  std::optional<int64_t> clock_ms;  ///< The server's time.
};

base::Result<SlotState> read_slot(base::pg::Connection& connection, const std::string& name);

/// The origin that a log begun now would have.
base::Result<stream::Origin> read_origin(base::pg::Connection& connection, const Options& options);

/// Fails if the log was begun by another pipeline whose source has the same name.
base::Result<> check_slot_name(const stream::Origin& logged, const Options& options);

/// Takes the source's advisory lock for as long as `connection` lives, ending the backends of any earlier holder. False
/// if that holder is still at work, unless `take_over` is on.
base::Result<bool> evict_predecessor(base::pg::Connection& connection, const Options& options);

/// Drops the slot if it exists, and creates it, which waits for the transactions that are writing.
base::Result<SlotState> renew_slot(base::pg::Connection& connection, const Options& options, const SlotState& old);

/// The temporary copy through which a backlog is read.
std::string backlog_slot_name(const std::string& slot);

/// The application name under which a cluster streams.
std::string reader_name(const Owner& owner);

}  // namespace connectors::postgres
