#include "app/checks/disk_check.h"

#include <filesystem>

#include "base/config/units.h"

namespace app {
namespace {

namespace fs = std::filesystem;

/// Of the disk that the folder is on, or will be on.
std::optional<uint64_t> free_bytes(fs::path folder) {
  std::error_code error;
  for (folder = fs::absolute(folder, error); !fs::exists(folder, error) && folder.has_relative_path();)
    folder = folder.parent_path();
  const fs::space_info space = fs::space(folder, error);
  return error ? std::nullopt : std::optional(space.available);
}

}  // namespace

Finding check_disk(const Source& source, connectors::postgres::DiskNeed need, bool has_run) {
  const bool log_is_here = !source.owner.data_dir.empty();
  const uint64_t here = need.store_bytes + (log_is_here ? need.log_bytes : 0);
  const std::optional<uint64_t> room = free_bytes(source.store_folder);
  const std::string estimate = fmt::format(
      "a copy takes about {} in the log{}{}", base::size_text(need.log_bytes),
      log_is_here ? "" : " on each replica's broker",
      source.spec.complete_rows ? fmt::format(" and {} in the row store", base::size_text(need.store_bytes)) : "");
  if (!room || here <= *room) {
    return {.error =
                base::fail("{}{}", estimate, room ? fmt::format(", and {} is free here", base::size_text(*room)) : "")
                    .error()};
  }
  return {.severity = has_run ? Finding::Severity::kWarning : Finding::Severity::kBlocker,
          .error = base::fail("{}, but the data folder's disk has only {} free", estimate, base::size_text(*room))
                       .fix("make room, name another disk with --data-dir, capture fewer tables, limit "
                            "`retention.size`, or set `before: keys`")
                       .error()};
}

}  // namespace app
