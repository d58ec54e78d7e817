#include "sinks/hook/kind/transaction_checks.h"

#include <algorithm>

#include "base/text/text.h"
#include "sinks/hook/kind/checks.h"
#include "sinks/hook/transaction/table_fit.h"
#include "sinks/hook/transaction/transaction_reader.h"

namespace sinks::hook {
namespace {

/// The tables to which the same settings apply.
struct AlikeTables {
  HookOptions options;
  CheckContext context;
};

std::string signature_of(const TableFit& fit) {
  std::string signature = fmt::format("{} {}", fit.can_match, fit.fills_templates);
  for (const Lookup& lookup : fit.options.lookups.queries) signature += " " + lookup.name;
  return signature;
}

/// Fails for what works, but most likely not as the user expects.
base::Result<> check_as_meant(const HookOptions& options, const TableFit& fit, const schemas::TableSchema& table) {
  if (table.is_outbox) {
    return base::fail("table {} is an outbox, so its events are in no request of this sink", table.name.text())
        .fix("read them with another sink that has `from: topic:NAME`");
  }
  const std::optional<rules::Rule>& where = options.filter.where;
  const bool is_named = where && base::to_lower(where->text()).contains("event.table") &&
                        where->text().contains(fmt::format("'{}'", table.name.table));
  if (fit.can_match || !is_named) return {};
  return base::fail(
             "`where` names table {}, but no change of it can match, since it lacks a column that the rules name",
             table.name.text())
      .fix("read a column that only some tables have as in event.row ->> 'status'");
}

}  // namespace

std::vector<Finding> check_transactions(const HookOptions& options, const CheckContext& context) {
  if (const base::Result<> one = check_one_source(context.spec); !one) return {{Severity::kBlocker, one.error()}};
  std::vector<schemas::TableSchema> tables(context.tables.size());
  std::ranges::transform(context.tables, tables.begin(), &CheckedTable::in_events);
  if (const base::Result<> fits = check_some_table_fits(options, tables); !fits)
    return {{Severity::kBlocker, fits.error()}};

  std::vector<Finding> findings;
  for (const CheckedTable& table : context.tables) {
    const TableFit fit = fit_of(options, table.in_events);
    if (!fit.fills_templates && !options.filter.where && !options.filter.becomes) {
      findings.push_back(
          {Severity::kWarning,
           base::fail(
               "table {} lacks what the templates name, so a transaction that changes only such tables cannot be sent",
               table.in_events.name.text())
               .fix("add a `where` that only the other tables can match, such as event.table = 'orders'")
               .error()});
    }
    if (const base::Result<> meant = check_as_meant(options, fit, table.in_events); !meant)
      findings.push_back({Severity::kWarning, meant.error()});
    check_table(fit.options, table, findings);
  }
  return findings;
}

std::vector<Finding> check_transaction_lookups(const HookOptions& options, const CheckContext& context) {
  std::map<std::string, AlikeTables> groups;
  CheckContext without_tables = context;
  without_tables.tables.clear();
  for (const CheckedTable& table : context.tables) {
    TableFit fit = fit_of(options, table.in_events);
    // All that is left of the settings applies to these tables, as a hook's do that sends single events.
    fit.options.per_transaction = false;
    AlikeTables& group = groups.try_emplace(signature_of(fit), AlikeTables{fit.options, without_tables}).first->second;
    group.context.tables.push_back(table);
  }
  std::vector<Finding> findings;
  for (const auto& [signature, group] : groups)
    std::ranges::move(check_lookups(group.options, group.context), std::back_inserter(findings));
  return findings;
}

}  // namespace sinks::hook
