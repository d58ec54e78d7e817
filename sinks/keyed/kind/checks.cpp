#include "sinks/keyed/kind/checks.h"

#include "sinks/database/kind/table_checks.h"
#include "sinks/keyed/state/sink_state.h"

namespace sinks::keyed {
namespace {

Finding partial_rows(const CheckedTable& table, const std::string& source) {
  return {Severity::kProblem,
          base::fail("this sink writes whole rows, and with `before: keys` the updates of table {} can lack values",
                     table.in_events.name.text())
              .fix("remove `before` from source {}, or give the table REPLICA IDENTITY FULL", source)
              .error(),
          table.full_identity_sql};
}

/// The copies that the sink would make.
std::vector<Copy> check_tables(const Options& options, const database::Writer& writer, const CheckContext& context,
                               std::vector<Finding>& findings) {
  std::vector<Copy> copies;
  std::map<std::string, schemas::TableName> places;
  for (const CheckedTable& table : context.tables) {
    if (!table.captured || table.in_events.is_outbox) continue;
    const schemas::TableSchema& shape = *table.captured;
    database::check_filter(writer, shape, context.tables.size() == 1, findings);
    base::Result<Copy> copy = options.plan(context.source, shape);
    if (!copy) {
      findings.push_back({Severity::kProblem, copy.error()});
      continue;
    }
    if (!table.in_events.has_old_rows) findings.push_back(partial_rows(table, context.source));
    if (const base::Result<> suits = options.target->check_table(shape, copy->layout); !suits)
      findings.push_back({Severity::kProblem, base::within(suits.error(), "table {}", shape.name.text()).error()});
    for (const schemas::GeneratedColumn& column : shape.generated) {
      if (column.is_published) continue;
      findings.push_back(
          {Severity::kWarning,
           base::fail("PostgreSQL does not publish generated column {} of table {}, so the target does not get it",
                      column.name, shape.name.text())
               .error()});
    }
    const auto [other, is_free] = places.emplace(copy->layout.place, shape.name);
    if (!is_free) findings.push_back({Severity::kProblem, same_place(other->second.text(), *copy).error()});
    if (is_free) copies.push_back(*std::move(copy));
  }
  return copies;
}

base::Result<> check_target(const Options& options, const CheckContext& context, std::span<const Copy> copies,
                            std::vector<schemas::TableName>& names, std::vector<Finding>& findings) {
  WT_ASSIGN(const std::unique_ptr<Target> target, options.connect(context.spec, context.source, context.stop));
  WT_ASSIGN(std::vector<base::Error> warnings, target->check_rights(copies));
  for (base::Error& warning : warnings) findings.push_back({Severity::kWarning, std::move(warning)});
  for (const Copy& copy : copies) {
    if (const base::Result<> is_free = target->check_place(copy); !is_free)
      findings.push_back({Severity::kProblem, is_free.error()});
  }
  // The target remembers the tables that the source has dropped.
  WT_ASSIGN(const StateRecords records, target->load());
  WT_ASSIGN(const SinkState state, SinkState::decode(records));
  for (const auto& [topic, table] : state.tables) {
    if (table.live) std::ranges::copy(table.live->copy.shape.all_names(), std::back_inserter(names));
  }
  return {};
}

}  // namespace

std::vector<Finding> check_sink(const Options& options, const CheckContext& context) {
  std::vector<Finding> findings;
  const database::Writer writer{context.spec, options.tables, context.source};
  std::vector<schemas::TableName> names = database::selected_names(context);
  const std::vector<Copy> copies = check_tables(options, writer, context, findings);
  if (context.may_connect) {
    if (const base::Result<> checked = check_target(options, context, copies, names, findings); !checked)
      findings.push_back({Severity::kProblem, checked.error()});
  }
  database::check_entries_match(writer, names, findings);
  for (const auto& [key, entries] : options.target->table_settings()) {
    for (const TableSetting& entry : entries) {
      if (matches_nothing(writer, entry.tables, names))
        findings.push_back(database::unmatched_entry(key, entry.tables));
    }
  }
  return findings;
}

}  // namespace sinks::keyed
