#include "sinks/database/kind/checks.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "sinks/database/ddl/table_migrator.h"
#include "sinks/database/kind/full_schema_check.h"
#include "sinks/database/kind/table_checks.h"

namespace sinks::database {
namespace {

using base::Result;
using schemas::TableSchema;

class DatabaseChecker {
 public:
  DatabaseChecker(const DatabaseKind& kind, const Options& options, const CheckContext& context)
      : kind_(kind),
        context_(context),
        writer_{context.spec, options, context.source},
        names_(selected_names(context)) {
    for (const CheckedTable& table : context.tables) {
      if (!table.captured || table.in_events.is_outbox) continue;
      shapes_.push_back(kind.computes_generated_columns() ? schemas::without_computed_columns(*table.captured)
                                                          : *table.captured);
    }
  }

  std::vector<Finding> run() && {
    for (const TableSchema& shape : shapes_) check_shape(shape);
    if (context_.may_connect) record(Severity::kProblem, check_target());
    check_entries_match(writer_, names_, findings_);
    return std::move(findings_);
  }

 private:
  void record(Severity severity, Result<> outcome) {
    if (!outcome) findings_.push_back({.severity = severity, .error = std::move(outcome).error()});
  }

  void check_shape(const TableSchema& shape) {
    const std::string name = shape.name.text();
    check_filter(writer_, shape, shapes_.size() == 1, findings_);
    if (kind_.computes_generated_columns()) return;
    for (const schemas::GeneratedColumn& column : shape.generated) {
      if (column.is_published) continue;
      record(Severity::kWarning,
             base::fail("PostgreSQL does not publish generated column {} of table {}, so the target "
                        "does not get it",
                        column.name, name));
    }
  }

  Result<> check_target() {
    WT_TRY(kind_.check_database(writer_.options.url, context_, findings_));
    if (writer_.options.full_schema) WT_TRY(check_full_schema(writer_.options, context_, findings_));
    WT_ASSIGN(const auto target, kind_.open_for(writer_.options, context_.stop, false));
    const Dialect& dialect = target->dialect();
    StateTables state_tables(*target, writer_);
    TableMigrator migrator(*target, state_tables, writer_);
    WT_ASSIGN(const bool has_state_tables, state_tables.exist());
    WT_ASSIGN(const auto entries, has_state_tables ? state_tables.entries() : std::vector<StateTables::Entry>());
    // The target remembers the tables that the source has dropped.
    std::vector<TableState> kept;
    for (const StateTables::Entry& entry : entries) {
      if (auto state = TableState::decode(entry.state))
        std::ranges::copy(kept.emplace_back(*std::move(state)).shape.all_names(), std::back_inserter(names_));
    }
    std::map<std::string, std::string> places;
    for (const TableSchema& shape : shapes_) {
      const TableState state = with_settings({}, shape, writer_, dialect);
      const auto [other, is_free] = places.emplace(dialect.fold(dialect.quote_table(state.place)), shape.name.text());
      if (!is_free) {
        record(Severity::kProblem, base::fail("tables {} and {} would both be {} in the target", other->second,
                                              shape.name.text(), name_text(state.place))
                                       .fix("give one of them another name with `rename`"));
        continue;
      }
      const auto is_kept_there = [&](const TableState& each) {
        return each.place == state.place &&
               (each.shape.topic == shape.topic || std::ranges::count(shape.former_names, each.shape.name) > 0);
      };
      if (std::ranges::any_of(kept, is_kept_there)) continue;
      const Result<> claimed = has_state_tables ? state_tables.check_claim(state) : Result<>();
      record(Severity::kProblem, claimed ? migrator.check_new(state) : claimed);
    }
    return {};
  }

  const DatabaseKind& kind_;
  const CheckContext& context_;
  const Writer writer_;
  std::vector<TableSchema> shapes_;
  std::vector<schemas::TableName> names_;  ///< All that the sink's tables have or have had.
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> check_sink(const DatabaseKind& kind, const Options& options, const CheckContext& context) {
  return DatabaseChecker(kind, options, context).run();
}

}  // namespace sinks::database
