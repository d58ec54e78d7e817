#pragma once

#include "sinks/hook/filter.h"

namespace sinks::hook {

/// A hook's rules and template, bound to one version of one table, which must outlive it.
struct Plan {
  BoundFilter filter;
  std::optional<rules::BoundTemplate> message;

  /// Fails if they name what the table lacks, or need values that its events do not hold.
  static base::Result<Plan> make(const HookOptions& options, const schemas::TableSchema& table);
};

/// The statement that makes a table's events hold whole old rows.
std::string old_rows_statement(const schemas::TableName& table);

}  // namespace sinks::hook
