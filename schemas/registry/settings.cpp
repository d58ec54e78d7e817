#include "schemas/registry/settings.h"

#include <array>

#include "base/text/text.h"

namespace schemas::registry {
namespace {

constexpr auto kLevelNames = std::to_array<std::string_view>(
    {"NONE", "BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE", "FULL", "FULL_TRANSITIVE"});
constexpr auto kModeNames = std::to_array<std::string_view>({"READWRITE", "READONLY", "IMPORT"});

template <typename Setting>
std::optional<Setting> setting_named(std::span<const std::string_view> names, std::string_view name) {
  for (size_t at = 0; at < names.size(); ++at) {
    if (base::to_lower(names[at]) == base::to_lower(name)) return static_cast<Setting>(at);
  }
  return std::nullopt;
}

}  // namespace

std::string_view name_of(Level level) { return kLevelNames[static_cast<size_t>(level)]; }

std::string_view name_of(Mode mode) { return kModeNames[static_cast<size_t>(mode)]; }

std::optional<Level> level_named(std::string_view name) { return setting_named<Level>(kLevelNames, name); }

std::optional<Mode> mode_named(std::string_view name) { return setting_named<Mode>(kModeNames, name); }

}  // namespace schemas::registry
