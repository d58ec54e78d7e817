#include "broker/log/checkpoint.h"

#include "base/storage/stored.h"

namespace broker {
namespace {

constexpr uint8_t kCheckpointVersion = 1;

}  // namespace

base::Result<Checkpoint> Checkpoint::decode(std::string_view bytes, const std::string& path) {
  auto checkpoint = base::decode_stored<Checkpoint>(kCheckpointVersion, bytes, path);
  if (!checkpoint && checkpoint.error().fix.empty()) {
    checkpoint.error().fix = "remove that file, and the node will read the partition's whole log instead";
  }
  return checkpoint;
}

std::string Checkpoint::encode() const { return base::encode_stored(kCheckpointVersion, *this); }

}  // namespace broker
