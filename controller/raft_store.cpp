#include "controller/raft_store.h"

#include <fmt/format.h>

#include "base/stored.h"

namespace controller {
namespace {

using Kind = base::KeyValueStore::Change::Kind;

constexpr uint8_t kVersion = 1;
constexpr const char* kBallotKey = "ballot";
constexpr const char* kSnapshotKey = "snapshot";

std::string entry_key(raft::Index index) {
  std::string key = "entry/";
  base::append_be(key, index.value);
  return key;
}

}  // namespace

base::Result<std::optional<raft::DurableState>> load_raft_state(base::KeyValueStore& store) {
  raft::DurableState state;
  bool founded = false;
  WT_TRY(store.scan([&](std::string_view key, std::string_view value) -> base::Result<> {
    if (key == kBallotKey) {
      WT_ASSIGN(state.ballot, base::decode_stored<raft::Ballot>(kVersion, value, "the metadata log's ballot"));
    } else if (key == kSnapshotKey) {
      WT_ASSIGN(state.snapshot, base::decode_stored<raft::Snapshot>(kVersion, value, "the metadata snapshot"));
      founded = true;
    } else {
      WT_ASSIGN(auto entry, base::decode_stored<raft::Entry>(kVersion, value, "an entry of the metadata log"));
      state.entries.push_back(std::move(entry));
    }
    return {};
  }));
  raft::Index expected = state.snapshot.last.index;
  for (const raft::Entry& entry : state.entries) {
    if (entry.id.index != ++expected || !founded) {
      return base::fail("the metadata log is damaged: what precedes entry {} is missing", entry.id.index)
          .fix("restore the data folder from a backup");
    }
  }
  if (!founded) return std::nullopt;
  return state;
}

base::Result<> save_raft_write(base::KeyValueStore& store, const raft::Write& write) {
  std::vector<base::KeyValueStore::Change> changes;
  if (write.ballot) changes.push_back({Kind::kPut, kBallotKey, base::encode_stored(kVersion, *write.ballot)});
  if (write.snapshot) changes.push_back({Kind::kPut, kSnapshotKey, base::encode_stored(kVersion, *write.snapshot)});
  if (write.snapshot || !write.entries.empty()) {
    const raft::Index first_replaced = write.snapshot ? raft::Index(0) : write.entries.front().id.index;
    changes.push_back({Kind::kEraseRange, entry_key(first_replaced), entry_key(raft::Index(INT64_MAX))});
  }
  for (const raft::Entry& entry : write.entries) {
    changes.push_back({Kind::kPut, entry_key(entry.id.index), base::encode_stored(kVersion, entry)});
  }
  return store.write(changes);
}

}  // namespace controller
