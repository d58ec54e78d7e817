#pragma once

#include <span>

#include "sinks/hook/options.h"

/// A hook that sends transactions reads tables of different shapes, so each of its rules, templates and lookups applies
/// to the tables that have all the columns which it names. No I/O.
namespace sinks::hook {

struct TableFit {
  bool can_match = false;  ///< `where` and `becomes` apply. Otherwise its changes only come along with those of others.
  bool fills_templates = false;
  HookOptions options;  ///< Without what does not apply.
};

TableFit fit_of(const HookOptions& options, const schemas::TableSchema& table);

/// Fails if no table has what the rules and the templates name, or if none has what a lookup names.
base::Result<> check_some_table_fits(const HookOptions& options, std::span<const schemas::TableSchema> tables);

}  // namespace sinks::hook
