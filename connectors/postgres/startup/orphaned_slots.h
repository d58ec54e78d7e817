#pragma once

#include "base/postgres/connection.h"
#include "connectors/postgres/slot/options.h"

/// What Waltide leaves in a source's database, for `waltide drop`.
namespace connectors::postgres {

struct OrphanedSlot {
  std::string publication;  ///< Empty if only the slot is left.
  std::string slot;         ///< Empty if only the publication is.
  std::optional<Owner> owner;
  bool in_use = false;
  uint64_t held_bytes = 0;
};

/// The publications that Waltide made in this database, each with its slot, and slots of ours that have lost theirs.
/// A slot counts as ours if it is `named_slot`, or its name starts with waltide_.
base::Result<std::vector<OrphanedSlot>> find_orphaned_slots(base::pg::Connection& connection,
                                                            const std::string& named_slot);

/// Drops the slot and the publication, and terminates any backend that is using the slot.
base::Result<> drop_orphaned_slot(base::pg::Connection& connection, const OrphanedSlot& orphan);

}  // namespace connectors::postgres
