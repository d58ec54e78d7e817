#pragma once

#include <filesystem>
#include <functional>

namespace support {

/// A folder that `make` has filled with the help of `program`, such as a database's data folder, for tests to copy. It
/// is kept in the build folder for all test processes, and made again once the program has changed.
std::filesystem::path made_once(const std::filesystem::path& program,
                                const std::function<void(const std::filesystem::path& folder)>& make);

}  // namespace support
