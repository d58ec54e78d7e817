#include "sinks/hook/kind/checks.h"

#include "sinks/hook/render/filter.h"
#include "sinks/hook/render/validation.h"

namespace sinks::hook {
namespace {

std::optional<Finding> check_rules(const HookOptions& options, const CheckedTable& table) {
  const base::Result<> fits = check_hook(options, table.in_events);
  if (fits) return std::nullopt;
  Finding finding{.severity = Severity::kBlocker, .error = fits.error()};
  for (const std::optional<rules::Rule>& rule : {options.filter.where, options.filter.becomes})
    finding.about_hiding = finding.about_hiding || (rule && rule->tests_masked_column(table.in_events));
  schemas::TableSchema with_old_rows = table.in_events;
  with_old_rows.has_old_rows = true;
  if (!check_hook(options, with_old_rows)) return finding;
  finding.sql = table.full_identity_sql;
  if (table.partitioned && !finding.sql.empty())
    finding.error.fix = "set `before: complete` on the source, or run " + finding.sql;
  return finding;
}

}  // namespace

void check_table(const HookOptions& options, const CheckedTable& table, std::vector<Finding>& findings) {
  const auto warn = [&](base::Failure warning) {
    findings.push_back({.severity = Severity::kWarning, .error = std::move(warning).error()});
  };
  if (std::optional<Finding> finding = check_rules(options, table)) findings.push_back(*std::move(finding));
  const std::string name = table.in_database.name.text();
  for (const schemas::GeneratedColumn& column : table.in_database.generated) {
    warn(base::fail("PostgreSQL does not publish generated column {} of table {}, so it is in no event", column.name,
                    name));
  }
  if (options.cooldown && table.in_database.keyless()) {
    warn(base::fail("table {} has no key that events can go by, so `cooldown` takes a row that changed for another",
                    name)
             .fix("give it a primary key that is not deferrable"));
  }
}

}  // namespace sinks::hook
