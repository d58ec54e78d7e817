#include "controller/raft_store.h"

#include <fmt/format.h>

#include "base/storage/stored.h"

namespace controller {
namespace {

using Kind = base::KeyValueStore::Change::Kind;

constexpr uint8_t kVersion = 1;
/// The format version of entries and snapshots. Release 0.1.0 also wrote them in version 1, without members.
constexpr uint8_t kMembersVersion = 2;
constexpr const char* kDiskKey = "disk";
constexpr const char* kHardStateKey = "ballot";
constexpr const char* kSnapshotKey = "snapshot";

struct EntryV1 {
  raft::EntryId id;
  std::string command;
  void fields(auto& io) { io(id, command); }
};

struct SnapshotV1 {
  raft::EntryId last;
  std::vector<NodeId> voters;
  std::string state;
  void fields(auto& io) { io(last, voters, state); }
};

base::Result<raft::Entry> decode_entry(std::string_view bytes) {
  constexpr std::string_view kWhat = "an entry of the metadata log";
  if (!bytes.starts_with(kVersion)) return base::decode_stored<raft::Entry>(kMembersVersion, bytes, kWhat);
  WT_ASSIGN(auto stored, base::decode_stored<EntryV1>(kVersion, bytes, kWhat));
  return raft::Entry{stored.id, std::move(stored.command)};
}

base::Result<raft::Snapshot> decode_snapshot(std::string_view bytes) {
  constexpr std::string_view kWhat = "the metadata snapshot";
  if (!bytes.starts_with(kVersion)) return base::decode_stored<raft::Snapshot>(kMembersVersion, bytes, kWhat);
  WT_ASSIGN(auto stored, base::decode_stored<SnapshotV1>(kVersion, bytes, kWhat));
  raft::Snapshot snapshot{stored.last, {}, std::move(stored.state)};
  for (const NodeId voter : stored.voters) snapshot.members.push_back({voter});
  return snapshot;
}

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
    if (key == kHardStateKey) {
      WT_ASSIGN(state.hard_state, base::decode_stored<raft::HardState>(kVersion, value, "the metadata log's ballot"));
    } else if (key == kSnapshotKey) {
      WT_ASSIGN(state.snapshot, decode_snapshot(value));
      founded = true;
    } else if (key != kDiskKey) {
      WT_ASSIGN(auto entry, decode_entry(value));
      state.entries.push_back(std::move(entry));
    }
    return {};
  }));
  raft::Index expected = state.snapshot.last.index;
  for (const raft::Entry& entry : state.entries) {
    if (entry.id.index != ++expected || !founded) {
      return base::fail("the metadata log is damaged: what precedes entry {} is missing", entry.id.index)
          .fix("in a cluster, empty the data folder and the node refills it; otherwise restore it from a backup");
    }
  }
  if (!founded) return std::nullopt;
  return state;
}

base::Result<std::optional<Uuid>> load_disk_id(base::KeyValueStore& store) {
  std::optional<Uuid> id;
  WT_TRY(store.scan([&](std::string_view key, std::string_view value) -> base::Result<> {
    if (key != kDiskKey) return {};
    WT_ASSIGN(id, base::decode_stored<Uuid>(kVersion, value, "the metadata log's disk id"));
    return {};
  }));
  return id;
}

base::Result<> save_disk_id(base::KeyValueStore& store, Uuid id) {
  return store.write({{Kind::kPut, kDiskKey, base::encode_stored(kVersion, id)}});
}

base::Result<> save_raft_write(base::KeyValueStore& store, const raft::Write& write) {
  std::vector<base::KeyValueStore::Change> changes;
  if (write.hard_state)
    changes.push_back({Kind::kPut, kHardStateKey, base::encode_stored(kVersion, *write.hard_state)});
  if (write.snapshot)
    changes.push_back({Kind::kPut, kSnapshotKey, base::encode_stored(kMembersVersion, *write.snapshot)});
  if (write.snapshot || !write.entries.empty()) {
    const raft::Index first_replaced = write.snapshot ? raft::Index(0) : write.entries.front().id.index;
    changes.push_back({Kind::kEraseRange, entry_key(first_replaced), entry_key(raft::Index(INT64_MAX))});
  }
  for (const raft::Entry& entry : write.entries) {
    changes.push_back({Kind::kPut, entry_key(entry.id.index), base::encode_stored(kMembersVersion, entry)});
  }
  return store.write(changes);
}

}  // namespace controller
