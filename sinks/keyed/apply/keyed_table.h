#pragma once

#include <set>

#include "base/tasks/worker_status.h"
#include "rules/rule.h"
#include "sinks/keyed/state/sink_state.h"

namespace sinks::keyed {

/// A table as the running sink has it.
struct KeyedTable {
  /// What the settings make of the table's present shape.
  struct Plan {
    Copy copy;  ///< Without an id.
    std::optional<rules::Rule> filter;

    [[nodiscard]] std::string filter_text() const { return filter ? filter->text() : ""; }
  };

  std::string topic;
  TableState state;
  std::optional<Plan> plan;  ///< Nothing if the settings do not fit the table.
  int64_t revision = 0;      ///< Rises when the plan or a copy changes.
  /// The keys of the updates behind `state.has_postponed_rows`, as far as this process has seen them.
  std::set<std::string, std::less<>> postponed;
  bool has_unknown_postponed = false;  ///< There are others.
  uint64_t rows_copied = 0;
  base::Instant requested_at = base::now();
};

/// Why the copy cannot become what the plan says, whatever its kind. Empty if there is no such reason.
std::string why_outdated(const TableState& state, const KeptCopy& kept, const KeyedTable::Plan& plan);

/// What the status shows of it.
base::TableStatus status_of(const KeyedTable& table, const std::string& sink);

}  // namespace sinks::keyed
