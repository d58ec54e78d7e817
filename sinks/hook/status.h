#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/tasks/worker_status.h"

namespace sinks::hook {

/// Events that a hook has missed, as operators are shown them. Times are in RFC 3339.
struct GapStatus {
  std::vector<std::string> tables;  ///< Or plain topics.
  std::optional<std::string> from;
  std::string to;
  std::string reason;
  std::string text;               ///< All of that in a sentence.
  std::vector<std::string> keys;  ///< Of the rows, as JSON, where they are known.

  [[nodiscard]] base::Json to_json() const;
};

/// What only a hook has in its status.
struct HookStatus final : base::StatusDetails {
  std::optional<std::string> next_attempt;  ///< While deliveries fail, the time of the next try.
  std::vector<GapStatus> gaps;              ///< Those that no operator has accepted.
  std::vector<std::string> notices;         ///< Of the old names that its settings still use.

  void add_to_json(base::Json& entry) const override;
  /// Null if the entry is not a hook's.
  static std::shared_ptr<const HookStatus> from_json(const base::Json& entry);
};

}  // namespace sinks::hook
