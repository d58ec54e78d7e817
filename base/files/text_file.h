#pragma once

#include <filesystem>
#include <string>

#include "base/result.h"

namespace base {

/// A file that a person has saved, as UTF-8 without a byte-order mark. It may be in UTF-8 or UTF-16.
Result<std::string> read_text_file(const std::filesystem::path& path);

}  // namespace base
