#pragma once

#include "connectors/postgres/tables/table.h"

/// Rows can come and go without an event: by a partition that is attached, detached or truncated, or while a table is
/// unlogged. The catalog shows only that a file or a partition is new. Whether hooks have missed anything is inferred
/// from the transactions that wrote the rows. If that is unclear, they are assumed to have.
namespace connectors::postgres {

/// As stream::Gap has them.
struct MissedEvents {
  std::string ops;
  std::string reason;
};

inline constexpr const char* kRemovalOps = "dt";

struct StorageChange {
  std::vector<MissedEvents> missed;
  std::optional<Rewrite> rewrite;  ///< Set if only the stream can tell what happened.
  bool needs_copy = false;         ///< Can be true even if the fingerprints call for no copy.
};

/// Compares the table's last fingerprint with its facts. Every transaction before `xmin_horizon` had ended when that
/// fingerprint was last seen to hold.
base::Result<StorageChange> examine_storage(base::pg::Connection& control, const Table& table, Xid xmin_horizon);

/// What follows from a rewrite that the stream has passed. No I/O.
Drift classify_rewrite(const Rewrite& rewrite, Xid truncated_by);

/// Whether the transaction may have created the partition. If it also truncated it, the catalog has no trace of that.
bool may_have_created(Xid transaction, const PartitionFingerprint& partition);

/// Whether the partition may have been truncated, or detached for a while, since the transaction wrote to it.
bool may_have_lost_rows(Xid transaction, const PartitionFingerprint& partition);

/// Whether the table's last DDL may have committed after a transaction that the slot has yet to give.
base::Result<bool> is_altered_within_slot(base::pg::Connection& control, const std::string& oid,
                                          const std::string& slot);
/// The numbers of the table's columns whose last DDL is older than all that the slot has yet to give.
base::Result<std::set<int32_t>> columns_unaltered_within_slot(base::pg::Connection& control, Oid table,
                                                              const std::string& slot);

/// The rows of the partitions that a transaction may have created.
struct NewRows {
  int64_t own = 0;   ///< Those that are still as it wrote them.
  int64_t ever = 0;  ///< All that are there or were deleted, but not those that were truncated.
};
base::Result<NewRows> count_new_rows(base::pg::Connection& control, std::span<const PartitionFingerprint> partitions,
                                     Xid transaction);

}  // namespace connectors::postgres
