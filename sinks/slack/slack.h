#pragma once

#include <optional>
#include <string>

#include "sinks/hook/render/target.h"

namespace sinks::slack {

/// Posts to an incoming webhook at most once a second: a message for each event, or a digest if many wait. Row values
/// cannot mention anyone or disguise a link.
struct SlackTarget {
  std::string url;
  std::optional<rules::Template> text;  ///< By default, a summary of the change.

  base::Result<hook::Templates> templates() const;
  base::Result<std::unique_ptr<hook::Target>> make_target(const HookOptions& options) const;
};

}  // namespace sinks::slack
