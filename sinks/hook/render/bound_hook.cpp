#include "sinks/hook/render/bound_hook.h"

#include "base/postgres/connection.h"

namespace sinks::hook {
namespace {

using base::Result;
using schemas::Op;

template <typename Source>
auto bind_setting(const Source& source, std::string_view setting, const schemas::TableSchema& table,
                  const rules::LookupShapes& lookups) -> decltype(source.bind(table)) {
  auto bound = source.bind(table, lookups);
  if (!bound) return base::within(bound.error(), "{}", setting);
  return bound;
}

/// What needs more of the old row of an update or delete than its key.
std::optional<std::string> use_of_old_rows(const HookFilter& filter, const Templates& templates, const BoundHook& plan,
                                           const schemas::TableSchema& table) {
  const bool deletes = takes(filter, Op::kDelete);
  if (!takes(filter, Op::kUpdate) && !deletes) return std::nullopt;
  if (filter.becomes) return "becomes compares each row with its old values";
  if (filter.where && filter.where->needs_old_row()) return "where uses old values";
  for (const auto& [setting, source] : templates) {
    if (source.needs_old_row()) return setting + " uses old values";
  }
  if (!deletes) return std::nullopt;
  if (const auto column = plan.filter.where ? plan.filter.where->non_key_column(table) : std::nullopt) {
    return fmt::format("where tests column {} of deleted rows, unless ops leaves out delete", *column);
  }
  for (const auto& [setting, bound] : plan.templates) {
    if (const auto column = bound.non_key_column()) {
      return fmt::format("{} {} column {} of deleted rows, unless ops leaves out delete", setting,
                         setting.starts_with("lookup ") ? "uses" : "shows", *column);
    }
  }
  return std::nullopt;
}

}  // namespace

Result<Templates> templates_of(const HookOptions& options) {
  WT_ASSIGN(Templates templates, options.target.templates());
  if (options.resolved) templates.emplace("resolved", *options.resolved);
  return templates;
}

Result<Templates> all_templates_of(const HookOptions& options) {
  WT_ASSIGN(Templates templates, templates_of(options));
  for (const Lookup& lookup : options.lookups.queries) templates.emplace(lookup.label(), lookup.sql);
  return templates;
}

Result<BoundHook> BoundHook::make(const HookOptions& options, const schemas::TableSchema& table,
                                  rules::LookupShapes lookups) {
  BoundHook plan;
  plan.filter.resolves = options.filter.resolves;
  plan.lookups = lookups.empty() ? options.lookups.bare_shapes() : std::move(lookups);
  if (options.filter.where) {
    WT_ASSIGN(plan.filter.where, bind_setting(*options.filter.where, "where", table, plan.lookups));
  }
  if (options.filter.becomes) {
    WT_ASSIGN(plan.filter.becomes, bind_setting(*options.filter.becomes, "becomes", table, plan.lookups));
  }
  WT_ASSIGN(const Templates sources, all_templates_of(options));
  for (const auto& [setting, source] : sources) {
    WT_ASSIGN(rules::BoundTemplate bound, bind_setting(source, setting, table, plan.lookups));
    plan.templates.emplace(setting, std::move(bound));
  }
  for (const Lookup& lookup : options.lookups.queries) {
    if (const std::optional<std::string> column = plan.find(lookup.label())->masked_column()) {
      return base::bad_usage("{}: column {} of table {} is masked, so the query would be given only the mask",
                             lookup.label(), *column, table.name.text())
          .fix("look the row up by another column, such as its key");
    }
  }
  return plan;
}

Result<LookupRequest> BoundHook::lookup_request(const HookOptions& options, const rules::Change& change,
                                                CommitPoint commit) const {
  LookupRequest request{.commit = commit};
  for (const Lookup& lookup : options.lookups.queries) {
    const rules::BoundTemplate& sql = *find(lookup.label());
    auto values = sql.sql_values(change);
    if (!values) return base::within(values.error(), "{}", lookup.label());
    request.arguments.push_back({sql.sql_types(), *std::move(values)});
  }
  return request;
}

Result<> BoundHook::check_old_rows(const HookOptions& options, const schemas::TableSchema& table) const {
  if (table.has_old_rows) return {};
  WT_ASSIGN(const Templates sources, all_templates_of(options));
  const std::optional<std::string> use = use_of_old_rows(options.filter, sources, *this, table);
  if (!use) return {};
  // From version 18 on, that would make the updates of a table with a generated column fail.
  const std::string other_way = fmt::format(", or run ALTER TABLE {} REPLICA IDENTITY FULL",
                                            base::pg::quote_name(table.name.schema, table.name.table));
  return base::fail("{}, but table {} logs only the key of an old row", *use, table.name.text())
      .fix("set `before: complete` on the source{}", table.generated.empty() ? other_way : "");
}

const rules::BoundTemplate* BoundHook::find(std::string_view setting) const {
  const auto found = templates.find(setting);
  return found == templates.end() ? nullptr : &found->second;
}

}  // namespace sinks::hook
