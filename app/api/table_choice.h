#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace app {

/// The tables that a resync or a backfill is for.
struct TableChoice {
  std::vector<std::string> patterns;              ///< Empty for all.
  std::optional<std::vector<std::string>> shown;  ///< The names that the operator was shown for them.

  /// Refuses the request if the patterns have come to other tables than those that were shown.
  [[nodiscard]] base::Result<> expect(const std::vector<std::string>& chosen) const;
};

}  // namespace app
