#pragma once

#include <optional>

#include "base/storage/key_value_store.h"
#include "controller/raft/types.h"

/// Raft's durable state as the entries of a key-value store.
namespace controller {

/// Nothing if no snapshot has been saved yet.
base::Result<std::optional<raft::DurableState>> load_raft_state(base::KeyValueStore& store);

/// The id that distinguishes this store from an earlier or later one of the same node. Nothing if it has none yet.
base::Result<std::optional<Uuid>> load_disk_id(base::KeyValueStore& store);
base::Result<> save_disk_id(base::KeyValueStore& store, Uuid id);

/// Returns once the write is durable.
base::Result<> save_raft_write(base::KeyValueStore& store, const raft::Write& write);

}  // namespace controller
