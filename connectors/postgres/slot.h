#pragma once

#include "base/postgres.h"
#include "connectors/postgres/options.h"
#include "schemas/marks.h"

namespace connectors::postgres {

struct SlotState {
  bool exists = false;
  bool usable_here = false;  ///< It is a pgoutput slot of this database.
  bool invalidated = false;
  int active_pid = 0;
  schemas::Lsn confirmed;
  uint64_t held_bytes = 0;
};

base::Result<SlotState> read_slot(base::pg::Connection& connection, const std::string& name);

/// The origin that a log begun now would have.
base::Result<schemas::Origin> read_origin(base::pg::Connection& connection, const Options& options);

/// Fails if the log was begun by another pipeline whose source has the same name.
base::Result<> check_slot_name(const schemas::Origin& logged, const Options& options);

/// Fails if a log that came from `logged` cannot go on from the database that is `found`.
base::Result<> check_origin(const schemas::Origin& logged, const schemas::Origin& found, const Options& options);

/// Takes the source's advisory lock for as long as `connection` lives, ending the backends of any earlier holder.
base::Result<> evict_predecessor(base::pg::Connection& connection, const Options& options);

/// Where the stream starts. With `resume_at`, the slot must still hold every change from there on. Without, it is
/// created if need be, which waits for the transactions that are writing.
base::Result<schemas::Lsn> open_slot(base::pg::Connection& connection, const Options& options,
                                     std::optional<schemas::Lsn> resume_at);

/// The error for changes that are gone for good, for the given reason.
base::Failure history_lost(std::string_view reason);

}  // namespace connectors::postgres
