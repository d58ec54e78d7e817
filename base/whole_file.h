#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/result.h"

/// Small files in one piece, with no promise of durability.
namespace base {

Result<std::string> read_file(const std::filesystem::path& path);
Result<> write_file(const std::filesystem::path& path, std::string_view content);

}  // namespace base
