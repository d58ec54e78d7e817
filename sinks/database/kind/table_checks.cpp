#include "sinks/database/kind/table_checks.h"

#include <algorithm>
#include <iterator>

namespace sinks::database {

std::vector<schemas::TableName> selected_names(const CheckContext& context) {
  std::vector<schemas::TableName> names;
  std::ranges::copy_if(context.logged_tables, std::back_inserter(names),
                       [&](const schemas::TableName& name) { return context.spec.selects(context.source, name); });
  for (const CheckedTable& table : context.tables)
    std::ranges::copy(table.in_database.all_names(), std::back_inserter(names));
  return names;
}

void check_filter(const Writer& writer, const schemas::TableSchema& shape, bool is_only_table,
                  std::vector<Finding>& findings) {
  using base::Result;
  const Result<std::optional<rules::Rule>> filter = writer.options.filter_for(writer.source, shape);
  const Result<> fits = !filter ? base::Failure(filter.error()) : *filter ? (*filter)->check(shape) : Result<>();
  if (fits) return;
  base::Error error = base::within(fits.error(), "`where` does not fit table {}", shape.name.text()).error();
  if (!is_only_table)
    error.fix += fmt::format("{}`where` can also map each table to a rule of its own", error.fix.empty() ? "" : "; ");
  findings.push_back({.severity = Severity::kBlocker,
                      .error = std::move(error),
                      .about_hiding = filter && (*filter)->tests_masked_column(shape)});
}

bool matches_nothing(const Writer& writer, const Selection& tables, std::span<const schemas::TableName> names) {
  // With several sources, an entry that names none may be meant for another.
  const bool is_ours = tables.source.empty() ? writer.spec.sources().size() == 1 : tables.source == writer.source;
  const auto is_covered = [&](const auto& name) { return covers(tables, writer.source, name); };
  return is_ours && tables.tables != "*" && std::ranges::none_of(names, is_covered);
}

Finding unmatched_entry(std::string_view key, const Selection& tables) {
  return {Severity::kWarning,
          base::fail("`{}` has an entry for {}, which matches none of the sink's tables", key, tables.tables)
              .fix("name a table as SCHEMA.TABLE or SOURCE.SCHEMA.TABLE")
              .error()};
}

void check_entries_match(const Writer& writer, std::span<const schemas::TableName> names,
                         std::vector<Finding>& findings) {
  for (const Rename& rename : writer.options.renames) {
    if (matches_nothing(writer, rename.tables, names)) findings.push_back(unmatched_entry("rename", rename.tables));
  }
  for (const RowFilter& filter : writer.options.filters) {
    if (filter.may_match_nothing || !matches_nothing(writer, filter.tables, names)) continue;
    findings.push_back(
        {.severity = Severity::kBlocker, .error = unmatched_filter(filter).error(), .about_hiding = true});
  }
}

}  // namespace sinks::database
