#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/result.h"

/// Small files in one piece, with no promise of durability.
namespace base {

/// Stops reading once it has more than `enough` bytes.
Result<std::string> read_file(const std::filesystem::path& path, size_t enough = SIZE_MAX);
Result<> write_file(const std::filesystem::path& path, std::string_view content);

}  // namespace base
