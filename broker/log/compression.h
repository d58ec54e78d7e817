#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/protocol/errors.h"

namespace broker {

/// Numbered as in a batch's attributes.
enum class Compression : uint8_t { kNone, kGzip, kSnappy, kLz4, kZstd };

/// Unpacks a batch's records. Refuses damaged input, and input that would grow past `max_bytes`.
Answer<std::string> decompress(Compression codec, std::string_view packed, size_t max_bytes);

std::string compress(Compression codec, std::string_view plain);

}  // namespace broker
