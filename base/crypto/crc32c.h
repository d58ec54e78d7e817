#pragma once

#include <cstdint>
#include <string_view>

namespace base {

/// The CRC-32C of `bytes`, in hardware. To go on from earlier bytes, pass their CRC as `so_far`.
uint32_t crc32c(std::string_view bytes, uint32_t so_far = 0);

}  // namespace base
