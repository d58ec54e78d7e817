#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text/json.h"

namespace app {

/// In rising order of need for attention, so the worst of several levels is their maximum.
enum class HealthLevel {
  kOk,
  kIdle,      ///< It does no work, because someone wants it so.
  kBusy,      ///< It is starting or copying.
  kUnknown,   ///< It cannot be told whether all is well.
  kWarning,   ///< It works, but someone should look.
  kCritical,  ///< It does not do its work, or has missed events.
};

inline constexpr std::array<std::string_view, 6> kHealthLevelNames = {"ok",      "idle",    "busy",
                                                                      "unknown", "warning", "critical"};

inline std::string_view level_name(HealthLevel level) { return kHealthLevelNames.at(static_cast<size_t>(level)); }

struct Problem {
  HealthLevel level = HealthLevel::kWarning;
  std::string kind;  ///< One of those that docs/operate/monitoring.md lists.
  std::string message;
  std::string fix;

  bool operator==(const Problem&) const = default;
};

/// The node's judgement of a source, a sink, or everything. Whatever shows health shows this.
struct Health {
  HealthLevel level = HealthLevel::kUnknown;
  std::string label;              ///< A word or two that name the worst problem, or else the state.
  std::vector<Problem> problems;  ///< The worst first.

  [[nodiscard]] base::Json to_json() const;
  static Health from_json(const base::Json& json);
};

}  // namespace app
