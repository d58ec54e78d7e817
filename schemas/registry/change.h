#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"
#include "schemas/registry/settings.h"

namespace schemas::registry {

/// One record of the registry's topic.
///
/// The node that proposes it has checked it against the subject at `revision`. Replay only drops it if the subject has
/// changed since, and picks the id. It parses no schema, so a release with other rules replays to the same state.
struct Change {
  enum class Kind { kRegister, kSoftDelete, kHardDelete, kConfigure };

  Kind kind = Kind::kConfigure;
  std::string subject;  ///< Empty for the settings of the whole registry.
  int64_t revision = 0;
  Settings settings;              ///< All that the subject has afterwards.
  std::vector<int32_t> versions;  ///< The one to register, or those to delete.

  std::string schema;
  std::string guid;           ///< Equal schemas have the same.
  std::optional<int32_t> id;  ///< Only for an import.

  [[nodiscard]] std::string encode() const;
  /// Nothing for a record that Waltide did not write. An error for one from a later release.
  static base::Result<std::optional<Change>> decode(std::string_view record);

  bool operator==(const Change&) const = default;
};

}  // namespace schemas::registry
