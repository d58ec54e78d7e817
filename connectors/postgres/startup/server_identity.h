#pragma once

#include "connectors/postgres/catalog/publication.h"
#include "connectors/postgres/slot/slot.h"

/// Decides whether the server at the other end is the one that a log came from or its successor, and whether the log is
/// the one that the server's slot feeds. A physical copy of either has all of its identifiers, and following one would
/// overwrite replicas. No I/O.
namespace connectors::postgres {

struct FoundServer {
  stream::Origin origin;
  std::optional<schemas::Lsn>
      fork;  ///< Where it left the log's timeline, if it is on a later one that comes from that.
  int64_t started_ms = 0;
  int64_t replayed_ms = 0;  ///< When the last transaction that it recovered was committed. Zero if there is none.
  schemas::Lsn wal_end;
  SlotState slot;  ///< Read before the log, so our own confirmations cannot have moved it past the log.
};

/// `last` is the log's last mark.
base::Result<> check_server_identity(const stream::Mark& last, const FoundServer& found, std::string_view source);

/// Whether the server could have been replaced by an older copy of itself since the log last saw it.
bool may_be_restored(const stream::Origin& logged, const stream::Origin& found);

/// The error for a server that is such a copy. `reason` says how that was detected.
base::Failure restored_server(std::string_view source, const stream::Origin& found, std::string_view reason);

/// Fails if the slot has gone on beyond the log, and another node was the last to read it.
base::Result<> check_node_identity(const stream::Mark& last, const SlotState& slot, const PublicationState& publication,
                                   const Options& options);

/// The error for a slot that another process is actively using.
base::Failure slot_is_in_use(const PublicationState& publication, const Options& options);

}  // namespace connectors::postgres
