#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/postgres/scratch_postgres.h"

/// PostgreSQL servers that start from the files of another. A step that fails throws.
namespace support {

/// Stops the server, and copies its files and its password into the empty folder `saved`.
void save_server(base::ScratchPostgres& server, const std::filesystem::path& saved);

/// Starts on a copy of what save_server() wrote, which is quicker than initdb. All copies have one system identifier.
std::unique_ptr<base::ScratchPostgres> start_copy(const std::filesystem::path& saved,
                                                  std::vector<std::string> settings);

/// A standby of `primary`, which streams through the physical slot "standby".
std::unique_ptr<base::ScratchPostgres> start_standby(const base::ScratchPostgres& primary,
                                                     std::vector<std::string> settings);

}  // namespace support
