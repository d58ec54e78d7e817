#pragma once

#include "schemas/event.h"
#include "sinks/hook/options.h"
#include "sinks/kind.h"

namespace sinks {

namespace hook {

/// Whether some events of this kind can pass.
bool takes(const HookFilter& filter, schemas::Op op);

/// Whether its rules test the old values of a row.
bool tests_old_rows(const HookFilter& filter);

/// Whether it does, or its templates show columns of updates or deletes, for which the WAL may lack the values.
bool needs_whole_rows(const HookOptions& options);

SinkSummary summary_of(const HookOptions& options);

enum class Decision {
  kSkip,
  kSend,
  kSendOldUnknown,  ///< It may pass `where`, but that hangs on a value which the event lacks.
  kUnknown,         ///< It may begin or end `becomes`, but that hangs on such a value. Sending it would be a guess.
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
