#pragma once

#include <optional>
#include <vector>

#include "schemas/position.h"
#include "schemas/value.h"

/// The value that the row store keeps under a key: what the row was at each of a few positions, newest first. No I/O.
namespace connectors {

struct RowVersion {
  schemas::Position position;
  int32_t schema_version = 0;  ///< Zero if the row was deleted.
  std::string_view cells;
};

/// Which versions can still be asked for.
struct VersionBounds {
  /// No restart goes back before this, so of the versions below it only the newest matters.
  schemas::Position durable;
  /// No restart begins between this and now, so of the versions from here on only the newest matters.
  schemas::Position sealed;
};

/// The newest version strictly before `position`. A replayed change therefore never meets its own result.
std::optional<RowVersion> version_before(std::string_view value, schemas::Position position);

/// False if they are damaged. The cells point into the version's bytes.
[[nodiscard]] bool decode_cells(const RowVersion& version, std::vector<schemas::Cell>& cells);

/// Appends to `bytes` a value that has `row` as its newest version, or a deletion if `row` is empty, and then those of
/// `value` that still matter. Any from `position` on are left over from before a restart, and go.
void add_version(std::string& bytes, std::string_view value, schemas::Position position, int32_t schema_version,
                 schemas::Row row, const VersionBounds& bounds);

/// The start of `value` that still matters, if versions below `floor` are stale. Empty if none of it does.
std::string_view live_versions(std::string_view value, schemas::Position durable, schemas::Position floor);

}  // namespace connectors
