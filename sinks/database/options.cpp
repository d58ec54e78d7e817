#include "sinks/database/options.h"

#include <algorithm>

#include "base/text/text.h"
#include "schemas/evolution.h"

namespace sinks::database {

bool covers(const Selection& selection, std::string_view source, const schemas::TableName& table) {
  return (selection.source.empty() || selection.source == source) && base::matches_glob(selection.tables, table.text());
}

schemas::TableName Options::renamed(std::string_view source, const schemas::TableName& table) const {
  return place_of(source, {.name = table});
}

schemas::TableName Options::place_of(std::string_view source, const schemas::TableSchema& table) const {
  std::vector<schemas::TableName> names = table.former_names;
  names.insert(names.begin(), table.name);
  std::string schema;
  std::string name;
  // An entry that names the table comes before one that matches it.
  for (const bool patterns : {false, true}) {
    for (const schemas::TableName& each : names) {
      for (const Rename& rename : renames) {
        if (rename.tables.tables.contains('*') != patterns || !covers(rename.tables, source, each)) continue;
        if (schema.empty()) schema = rename.schema;
        if (name.empty()) name = rename.table;
      }
    }
  }
  if (name.empty()) name = "*";
  if (const size_t star = name.find('*'); star != std::string::npos) name.replace(star, 1, table.name.table);
  return {schema.empty() ? table.name.schema : schema, name};
}

const rules::Rule* Options::filter_for_name(std::string_view source, const schemas::TableName& table) const {
  const auto found =
      std::ranges::find_if(filters, [&](const RowFilter& filter) { return covers(filter.tables, source, table); });
  return found == filters.end() ? nullptr : &found->rule;
}

base::Result<std::optional<rules::Rule>> Options::filter_for(std::string_view source,
                                                             const schemas::TableSchema& table) const {
  std::optional<rules::Rule> all;
  for (const RowFilter& filter : filters) {
    const auto is_its_filter = [&](const auto& name) { return filter_for_name(source, name) == &filter.rule; };
    if (std::ranges::none_of(table.all_names(), is_its_filter) || (all && all->text() == filter.rule.text())) continue;
    WT_ASSIGN(all, all ? rules::Rule::both(*all, filter.rule) : base::Result<rules::Rule>(filter.rule));
  }
  return all;
}

bool Options::is_filtered(std::string_view source, const schemas::TableSchema& table) const {
  return std::ranges::any_of(table.all_names(),
                             [&](const auto& name) { return filter_for_name(source, name) != nullptr; });
}

bool renames_labels(const schemas::TableSchema& from, size_t origin, const schemas::TableSchema& to, size_t column) {
  return !schemas::renamed_labels(schemas::enum_of(from, from.columns[origin]),
                                  schemas::enum_of(to, to.columns[column]))
              .empty();
}

bool filters_alike(const rules::Rule& filter, const schemas::TableSchema& from, const schemas::TableSchema& to) {
  std::set<rules::ColumnName> names;
  filter.collect_columns(names);
  const std::vector<std::optional<size_t>> origins = schemas::trace_columns(from, to);
  return std::ranges::all_of(names, [&](const rules::ColumnName& name) {
    const auto place_in = [&](const schemas::TableSchema& shape) {
      const auto renamed = shape.renamed_columns.find(name.text);
      return shape.find_column(renamed == shape.renamed_columns.end() ? name.text : renamed->second);
    };
    const std::optional<size_t> before = place_in(from);
    const std::optional<size_t> now = place_in(to);
    return !before || !now || (origins[*now] == before && !renames_labels(from, *before, to, *now));
  });
}

base::Failure unmatched_filter(const RowFilter& filter) {
  return base::fail("`where` has an entry for {}, which matches none of the sink's tables", filter.tables.tables)
      .fix(
          "check the spelling, which is SCHEMA.TABLE or SOURCE.SCHEMA.TABLE. If it is for a table that does not exist "
          "yet, list it in allow_unmatched too");
}

}  // namespace sinks::database
