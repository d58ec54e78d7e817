#include "broker/log/checkpoint.h"

#include "base/storage/stored.h"

namespace broker {
namespace {

/// Version 2 adds the transactions. A log that has had none keeps version 1, which every release reads.
template <uint8_t kVersion>
struct StoredCheckpoint : Checkpoint {
  void fields(auto& io) {
    io(segments, state);
    if constexpr (kVersion >= 2) io(state.transactions);
  }
};

template <uint8_t kVersion>
base::Result<Checkpoint> decode_checkpoint(std::string_view bytes, const std::string& path) {
  WT_ASSIGN(auto stored, base::decode_stored<StoredCheckpoint<kVersion>>(kVersion, bytes, path));
  return Checkpoint(std::move(stored));
}

}  // namespace

base::Result<Checkpoint> Checkpoint::decode(std::string_view bytes, const std::string& path) {
  auto checkpoint = bytes.starts_with('\1') ? decode_checkpoint<1>(bytes, path) : decode_checkpoint<2>(bytes, path);
  if (!checkpoint && checkpoint.error().fix.empty()) {
    checkpoint.error().fix = "remove that file, and the node will read the partition's whole log instead";
  }
  return checkpoint;
}

std::string Checkpoint::encode() && {
  if (state.transactions.empty()) return base::encode_stored(1, StoredCheckpoint<1>{std::move(*this)});
  return base::encode_stored(2, StoredCheckpoint<2>{std::move(*this)});
}

}  // namespace broker
