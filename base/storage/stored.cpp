#include "base/storage/stored.h"

#include "base/storage/newer_format.h"

namespace base {

Result<std::string_view> stored_fields(std::string_view bytes, uint8_t version, std::string_view what) {
  if (bytes.size() < 1 + sizeof(uint32_t)) return fail("{} is damaged: it is too short", what);
  // The version comes first, since a later format is free to keep its checksum elsewhere.
  const auto found = static_cast<uint8_t>(bytes.front());
  if (found > version) return newer_format(what, found, version);
  const std::string_view covered = bytes.substr(0, bytes.size() - sizeof(uint32_t));
  if (crc32c(covered) != load_be<uint32_t>(bytes.data() + covered.size())) {
    return fail("{} is damaged: its checksum does not match", what);
  }
  return covered.substr(1);
}

}  // namespace base
