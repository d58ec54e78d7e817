#include "app/checks/database_checks.h"

#include <algorithm>

#include "app/pipeline/database_targets.h"
#include "base/postgres/advisory_lock.h"
#include "sinks/database/ddl/table_migrator.h"
#include "sinks/postgres/postgres_target.h"
#include "stream/topics.h"

namespace app {
namespace {

using base::Result;
using schemas::TableSchema;
using sinks::database::Engine;
using sinks::database::TableState;
using sinks::database::Writer;
using Severity = Finding::Severity;

// The columns that only some versions have are looked up by name.
constexpr const char* kLocaleQuery = R"(
  select coalesce(to_jsonb(d) ->> 'datlocale', to_jsonb(d) ->> 'daticulocale',
                  case when datcollate = datctype then datcollate else datcollate || ' and ' || datctype end)
  from pg_database d where datname = current_database())";

class DatabaseChecker {
 public:
  DatabaseChecker(const Sink& sink, const Source& source,
                  std::span<const connectors::postgres::TableFacts* const> tables)
      : writer_{sink.spec, std::get<DatabaseOptions>(sink.target), source.spec.name}, source_(source) {
    std::ranges::copy_if(source.logged_tables, std::back_inserter(names_),
                         [&](const schemas::TableName& name) { return sink.spec.selects(source.spec.name, name); });
    for (const connectors::postgres::TableFacts* table : tables) {
      std::ranges::copy(table->schema.all_names(), std::back_inserter(names_));
      // The source reports why it cannot capture a table.
      const auto projection = connectors::Projection::plan(table->schema, table->rules);
      if (table->problem || !projection) continue;
      shapes_.push_back(projection->schema());
      shapes_.back().topic = stream::table_topic(source.spec.name, table->schema.name);
    }
  }

  std::vector<Finding> run(base::pg::Connection& connection, bool with_target, const std::stop_token& stop) && {
    for (const TableSchema& shape : shapes_) check_shape(shape);
    if (with_target) note(Severity::kProblem, check_target(connection, stop));
    check_settings();
    return std::move(findings_);
  }

 private:
  void note(Severity severity, Result<> outcome) {
    if (!outcome) findings_.push_back({.severity = severity, .error = std::move(outcome).error()});
  }

  [[nodiscard]] bool matches_nothing(const sinks::Selection& tables) const {
    // With several sources, an entry that names none may be meant for another.
    const bool is_ours = tables.source.empty() ? writer_.spec.sources().size() == 1 : tables.source == writer_.source;
    const auto is_covered = [&](const auto& name) { return sinks::database::covers(tables, writer_.source, name); };
    return is_ours && tables.tables != "*" && std::ranges::none_of(names_, is_covered);
  }

  void check_settings() {
    for (const auto& rename : writer_.options.renames) {
      if (!matches_nothing(rename.tables)) continue;
      note(Severity::kWarning,
           base::fail("`rename` has an entry for {}, which matches none of the sink's tables", rename.tables.tables)
               .fix("name a table as SCHEMA.TABLE or SOURCE.SCHEMA.TABLE"));
    }
    for (const auto& filter : writer_.options.filters) {
      if (filter.may_match_nothing || !matches_nothing(filter.tables)) continue;
      note(Severity::kBlocker, sinks::database::unmatched_filter(filter));
      findings_.back().about_hiding = true;
    }
  }

  void check_filter(const TableSchema& shape) {
    const Result<std::optional<rules::Rule>> filter = writer_.options.filter_for(writer_.source, shape);
    const Result<> fits = !filter ? base::Failure(filter.error()) : *filter ? (*filter)->check(shape) : Result<>();
    if (fits) return;
    base::Error error = base::within(fits.error(), "`where` does not fit table {}", shape.name.text()).error();
    if (shapes_.size() > 1)
      error.fix += fmt::format("{}`where` can also map each table to a rule of its own", error.fix.empty() ? "" : "; ");
    note(Severity::kBlocker, base::Failure(error));
    findings_.back().about_hiding = filter && (*filter)->tests_a_mask(shape);
  }

  void check_shape(const TableSchema& shape) {
    const std::string name = shape.name.text();
    check_filter(shape);
    if (writer_.options.engine == Engine::kPostgres) return;
    for (const schemas::GeneratedColumn& column : shape.generated) {
      note(Severity::kWarning, base::fail("PostgreSQL does not publish generated column {} of table {}, so the target "
                                          "does not get it",
                                          column.name, name));
    }
  }

  Result<> check_locale(base::pg::Connection& source, base::pg::Connection& target) {
    const auto computed =
        std::ranges::find_if(shapes_, [](const TableSchema& shape) { return !shape.generated.empty(); });
    if (computed == shapes_.end()) return {};
    WT_ASSIGN(const base::pg::Rows ours, source.run(kLocaleQuery));
    WT_ASSIGN(const base::pg::Rows theirs, target.run(kLocaleQuery));
    if (ours.view(0, 0) == theirs.view(0, 0)) return {};
    note(Severity::kWarning,
         base::fail(
             "the target computes generated columns, such as {} of table {}, under locale {}, and the source under {}",
             computed->generated[0].name, computed->name.text(), theirs.view(0, 0), ours.view(0, 0))
             .fix("if any of them compares text or changes its case, create the target with the source's locale"));
    return {};
  }

  Result<> check_postgres(base::pg::Connection& source, const std::stop_token& stop) {
    WT_ASSIGN(auto target, base::pg::Connection::open(writer_.options.url, stop));
    WT_ASSIGN(const bool same, base::pg::is_same_database(source, target));
    if (same) return sinks::postgres::target_is_source(source_.spec.name);
    WT_ASSIGN(const std::vector<base::Error> problems, sinks::postgres::check_rights(target));
    for (const base::Error& error : problems) note(Severity::kProblem, base::Failure(error));
    return check_locale(source, target);
  }

  Result<> check_target(base::pg::Connection& source, const std::stop_token& stop) {
    if (writer_.options.engine == Engine::kPostgres) WT_TRY(check_postgres(source, stop));
    WT_ASSIGN(const auto target, open_target(writer_.options, stop, false));
    const sinks::database::Dialect& dialect = target->dialect();
    sinks::database::StateTables state_tables(*target, writer_);
    sinks::database::TableMigrator shaper(*target, state_tables, writer_);
    WT_ASSIGN(const bool has_state_tables, state_tables.exist());
    WT_ASSIGN(const auto entries,
              has_state_tables ? state_tables.entries() : std::vector<sinks::database::StateTables::Entry>());
    // The target remembers the tables that the source has dropped.
    for (const sinks::database::StateTables::Entry& entry : entries) {
      if (const auto state = TableState::decode(entry.state))
        std::ranges::copy(state->shape.all_names(), std::back_inserter(names_));
    }
    std::map<std::string, std::string> places;
    for (const TableSchema& shape : shapes_) {
      const TableState state = with_settings({}, shape, writer_, dialect);
      const auto [rival, is_free] = places.emplace(dialect.fold(dialect.quote_table(state.place)), shape.name.text());
      if (!is_free) {
        note(Severity::kProblem, base::fail("tables {} and {} would both be {} in the target", rival->second,
                                            shape.name.text(), sinks::database::name_text(state.place))
                                     .fix("give one of them another name with `rename`"));
        continue;
      }
      const auto entry = std::ranges::find(entries, shape.topic, &sinks::database::StateTables::Entry::topic);
      if (entry != entries.end() && TableState::decode(entry->state).value_or(TableState()).place == state.place)
        continue;
      const Result<> claimed = has_state_tables ? state_tables.check_claim(state) : Result<>();
      note(Severity::kProblem, claimed ? shaper.check_new(state) : claimed);
    }
    return {};
  }

  const Writer writer_;
  const Source& source_;
  std::vector<TableSchema> shapes_;
  std::vector<schemas::TableName> names_;  ///< All that the sink's tables have or have had.
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> check_database_sink(const Sink& sink, const Source& source, base::pg::Connection& connection,
                                         std::span<const connectors::postgres::TableFacts* const> tables,
                                         bool with_target, const std::stop_token& stop) {
  return DatabaseChecker(sink, source, tables).run(connection, with_target, stop);
}

}  // namespace app
