#pragma once

#include "schemas/event.h"
#include "sinks/hook/options.h"

namespace sinks {

namespace hook {

/// Whether some events of this kind can pass.
bool takes(const HookFilter& filter, schemas::Op op);

enum class Decision {
  kSkip,
  kSend,
  kSendOldUnknown,  ///< It may pass, but that hangs on a value from before the change, which the event lacks.
  kResolve,
};

/// A filter's rules, bound to one version of one table.
struct BoundFilter {
  std::optional<rules::BoundRule> where;
  std::optional<rules::BoundRule> becomes;
  bool resolves = false;

  /// For a change of a kind that the filter takes(). It is an error if the outcome hangs on a failed calculation.
  base::Result<Decision> decide(const rules::Change& change) const;
};

}  // namespace hook
}  // namespace sinks
