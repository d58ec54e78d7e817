#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/result.h"

namespace app {

/// An offset as a user gives it, which may name its partition.
struct GivenOffset {
  std::optional<int32_t> partition;
  int64_t offset = 0;

  bool operator==(const GivenOffset&) const = default;
};

/// Reads an offset as the console prints it: 1000, 1,000, or 0:1000 with its partition. `partition` is one that was
/// given apart from the text. It is in the result too, and the text must not name another.
base::Result<GivenOffset> parse_offset(std::string_view text, std::optional<int32_t> partition = std::nullopt);

}  // namespace app
