#pragma once

#include "sinks/hook/lookup/request.h"
#include "sinks/hook/render/filter.h"

namespace sinks::hook {

/// The target's templates, and `resolved`.
base::Result<Templates> templates_of(const HookOptions& options);
/// Those, and the queries of its lookups.
base::Result<Templates> all_templates_of(const HookOptions& options);

/// A hook's rules and templates, bound to one version of one table, which must outlive it.
struct BoundHook {
  BoundFilter filter;
  std::map<std::string, rules::BoundTemplate, std::less<>> templates;
  rules::LookupShapes lookups;

  /// Fails if they name what the table or a lookup lacks. Without `lookups`, the results of those are unknown to them.
  static base::Result<BoundHook> make(const HookOptions& options, const schemas::TableSchema& table,
                                      rules::LookupShapes lookups = {});

  /// Fails if the change lacks a value that a lookup needs.
  base::Result<LookupRequest> lookup_request(const HookOptions& options, const rules::Change& change,
                                             CommitPoint commit = {}) const;

  /// Fails if they need old values, and the table's events never hold those.
  base::Result<> check_old_rows(const HookOptions& options, const schemas::TableSchema& table) const;

  /// Null if that setting has no template.
  [[nodiscard]] const rules::BoundTemplate* find(std::string_view setting) const;
};

}  // namespace sinks::hook
