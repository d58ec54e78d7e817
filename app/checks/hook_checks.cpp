#include "app/checks/hook_checks.h"

#include "sinks/hook/render/filter.h"
#include "sinks/hook/render/validation.h"

namespace app {
namespace {

using connectors::postgres::TableFacts;
using schemas::Op;
using Severity = Finding::Severity;

std::optional<Finding> misfit(const sinks::HookOptions& hook, const TableFacts& table) {
  const base::Result<> fits = sinks::check_hook(hook, table.logged);
  if (fits) return std::nullopt;
  Finding finding{.severity = Severity::kBlocker, .error = fits.error()};
  for (const std::optional<rules::Rule>& rule : {hook.filter.where, hook.filter.becomes})
    finding.about_hiding = finding.about_hiding || (rule && rule->tests_a_mask(table.logged));
  schemas::TableSchema with_old_rows = table.logged;
  with_old_rows.has_old_rows = true;
  if (!sinks::check_hook(hook, with_old_rows)) return finding;
  finding.sql = table.full_identity_sql;
  if (table.partitioned && !finding.sql.empty())
    finding.error.fix = "set `before: complete` on the source, or run " + finding.sql;
  return finding;
}

}  // namespace

std::vector<Finding> check_hook_table(const sinks::HookOptions& hook, const TableFacts& table) {
  std::vector<Finding> findings;
  const auto warn = [&](base::Failure warning) {
    findings.push_back({.severity = Severity::kWarning, .error = std::move(warning).error()});
  };
  if (std::optional<Finding> finding = misfit(hook, table)) findings.push_back(*std::move(finding));
  const std::string name = table.schema.name.text();
  for (const schemas::GeneratedColumn& column : table.schema.generated) {
    warn(base::fail("PostgreSQL does not publish generated column {} of table {}, so it is in no event", column.name,
                    name));
  }
  if (hook.cooldown && table.schema.keyless()) {
    warn(base::fail("table {} has no key that events can go by, so `cooldown` takes a row that changed for another",
                    name)
             .fix("give it a primary key that is not deferrable"));
  }
  const auto takes = [&](Op op) { return sinks::hook::takes(hook.filter, op); };
  if (table.partitioned && (takes(Op::kInsert) || takes(Op::kUpdate) || takes(Op::kDelete))) {
    warn(base::fail("table {} is partitioned, and PostgreSQL logs an update that moves a row to another partition as a "
                    "delete and an insert, so a moved row looks like a new one, and not like an update",
                    name)
             .fix("never update the partition key, or have the service recognise a row that it has seen"));
  }
  return findings;
}

}  // namespace app
