#pragma once

#include <optional>

#include "base/key_value_store.h"
#include "controller/raft/types.h"

/// Raft's durable state as the entries of a key-value store.
namespace controller {

/// Nothing if no snapshot has been saved yet.
base::Result<std::optional<raft::DurableState>> load_raft_state(base::KeyValueStore& store);

/// Returns once the write is durable.
base::Result<> save_raft_write(base::KeyValueStore& store, const raft::Write& write);

}  // namespace controller
