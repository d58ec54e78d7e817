#pragma once

#include <optional>
#include <string_view>

namespace schemas::registry {

/// Which versions of its subject a new schema must be compatible with. Backward means that it reads their data, and
/// forward that they read its data. A transitive level covers all versions, and the others only the latest.
enum class Level { kNone, kBackward, kBackwardTransitive, kForward, kForwardTransitive, kFull, kFullTransitive };

/// In the mode kImport, callers choose ids and versions, and compatibility is not checked.
enum class Mode { kReadWrite, kReadOnly, kImport };

/// Of one subject, or of the whole registry. What is not set is inherited.
struct Settings {
  std::optional<Level> level;
  std::optional<Mode> mode;

  bool operator==(const Settings&) const = default;
};

/// As the protocol and the registry's topic spell them, such as BACKWARD_TRANSITIVE.
std::string_view name_of(Level level);
std::string_view name_of(Mode mode);
/// In any case.
std::optional<Level> level_named(std::string_view name);
std::optional<Mode> mode_named(std::string_view name);

}  // namespace schemas::registry
