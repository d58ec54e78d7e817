#include "sinks/hook/transaction/table_fit.h"

#include <algorithm>

#include "base/text/text.h"
#include "sinks/hook/render/bound_hook.h"

namespace sinks::hook {
namespace {

using schemas::TableSchema;

bool has_column(const TableSchema& table, const rules::ColumnName& name) {
  if (name.text == rules::kWholeRow) return true;
  const auto renamed = table.renamed_columns.find(name.text);
  if (renamed != table.renamed_columns.end() && table.find_column(renamed->second)) return true;
  return std::ranges::any_of(table.columns, [&](const schemas::Column& column) {
    return column.name == name.text || (!name.quoted && base::to_lower(column.name) == name.text);
  });
}

/// `source` is a rule or a template.
bool has_columns_of(const auto& source, const TableSchema& table) {
  std::set<rules::ColumnName> names;
  source.collect_columns(names);
  return std::ranges::all_of(names, [&](const rules::ColumnName& name) { return has_column(table, name); });
}

/// The columns of the table that the hook names.
size_t named_columns(const HookOptions& options, const TableSchema& table) {
  std::set<rules::ColumnName> names;
  for (const std::optional<rules::Rule>& rule : {options.filter.where, options.filter.becomes}) {
    if (rule) rule->collect_columns(names);
  }
  for (const auto& [setting, source] : templates_of(options).value_or(Templates())) source.collect_columns(names);
  return std::ranges::count_if(names, [&](const rules::ColumnName& name) { return has_column(table, name); });
}

base::Failure fits_none(base::Error nearest, std::string_view what) {
  nearest.kind = base::ErrorKind::kPermanent;
  return base::within(std::move(nearest), "none of the sink's tables has all that {}", what);
}

}  // namespace

TableFit fit_of(const HookOptions& options, const TableSchema& table) {
  TableFit fit{.options = options};
  std::erase_if(fit.options.lookups.queries, [&](const Lookup& lookup) { return !has_columns_of(lookup.sql, table); });
  const auto applies = [&](const auto& source) {
    if (!has_columns_of(source, table)) return false;
    // Any mistake but a lookup that this table lacks is for the caller to meet.
    return !source.uses_lookups() || source.bind(table, fit.options.lookups.bare_shapes()) ||
           !source.bind(table, options.lookups.bare_shapes());
  };
  const HookFilter& filter = options.filter;
  fit.can_match = (!filter.where || applies(*filter.where)) && (!filter.becomes || applies(*filter.becomes));
  fit.fills_templates = (!options.resolved || applies(*options.resolved)) &&
                        std::ranges::all_of(options.target.templates().value_or(Templates()),
                                            [&](const auto& entry) { return applies(entry.second); });
  // Its changes only come along, so nothing needs the old rows of its updates and deletes.
  if (!fit.can_match) fit.options.filter = {.ops = {schemas::Op::kInsert}};
  if (!fit.fills_templates) {
    fit.options.target = {};
    fit.options.resolved.reset();
  }
  return fit;
}

base::Result<> check_some_table_fits(const HookOptions& options, std::span<const TableSchema> tables) {
  if (tables.empty()) return {};
  const TableSchema& nearest =
      *std::ranges::max_element(tables, {}, [&](const TableSchema& table) { return named_columns(options, table); });
  for (const Lookup& lookup : options.lookups.queries) {
    if (std::ranges::any_of(tables, [&](const TableSchema& table) { return has_columns_of(lookup.sql, table); }))
      continue;
    if (const auto bound = lookup.sql.bind(nearest); !bound) return fits_none(bound.error(), lookup.label() + " names");
  }
  const auto leads = [&](const TableSchema& table) {
    const TableFit fit = fit_of(options, table);
    return fit.can_match && fit.fills_templates;
  };
  if (std::ranges::any_of(tables, leads)) return {};
  const base::Result<BoundHook> plan = BoundHook::make(options, nearest);
  return plan ? base::Result<>() : fits_none(plan.error(), "its rules and templates name");
}

}  // namespace sinks::hook
