#include "app/checks/checks.h"

#include <algorithm>

#include "app/checks/disk_check.h"
#include "app/checks/registry_check.h"
#include "base/text/spelling.h"
#include "base/text/text.h"
#include "connectors/log/table_topics.h"
#include "connectors/postgres/startup/preflight.h"
#include "schemas/evolution.h"
#include "sinks/hook/kind/checks.h"
#include "sinks/hook/kind/kind.h"

namespace app {
namespace {

using base::Error;
using base::Result;
using base::pg::Connection;
using connectors::postgres::TableFacts;
using Severity = Finding::Severity;

class Checker {
 public:
  Checker(const Source& source, std::stop_token stop, bool first_start)
      : source_(source), stop_(std::move(stop)), first_start_(first_start) {}

  std::vector<Finding> run(const Pipeline& pipeline, bool with_targets) && {
    subject_ = "source " + source_.spec.name;
    if (const Result<> inspected = inspect_source(); !inspected) {
      add(Severity::kBlocker, inspected.error());
      return std::move(findings_);
    }
    check_encoding(with_targets);
    std::vector<schemas::TableName> logged_names;
    for (const schemas::TableSchema& table : source_.logged_tables)
      std::ranges::copy(table.all_names(), std::back_inserter(logged_names));
    for (const Sink& sink : pipeline.sinks) {
      const sinks::hook::HookConfig* hook = sinks::hook::HookConfig::of(sink);
      // A hook on plain topics names no source, so its lookups are checked with the first.
      const bool has_only_lookups = hook != nullptr && !hook->options().lookups.empty() && sink.spec.from.empty() &&
                                    source_.spec.name == pipeline.sources.front().spec.name;
      if (!has_only_lookups && std::ranges::count(sink.spec.from, source_.spec.name, &sinks::Selection::source) == 0)
        continue;
      subject_ = "sink " + sink.spec.name;
      const size_t before = findings_.size();
      const std::vector<const TableFacts*> tables = selected_by(sink);
      sinks::CheckContext context{sink.spec, source_.spec.name, *connection_, {}, logged_names, with_targets, stop_};
      for (const TableFacts* table : tables) context.tables.push_back(checked_table(*table));
      for (const sinks::Finding& finding : sink.config->check(context)) add(finding);
      if (hook != nullptr) {
        for (const sinks::Finding& finding : sinks::hook::check_lookups(hook->options(), context)) add(finding);
      }
      if (findings_.size() > before) continue;
      add(Severity::kFine, (has_only_lookups ? base::fail("its lookups can run")
                                             : base::fail("{} from {}", count_of(tables.size()), source_.spec.name))
                               .error());
    }
    return std::move(findings_);
  }

 private:
  static std::string count_of(size_t tables) { return fmt::format("{} table{}", tables, tables == 1 ? "" : "s"); }

  void add(Severity severity, Error error, std::string sql = {}) {
    findings_.push_back({severity, subject_, std::move(error), source_.url, std::move(sql)});
  }

  void add(const sinks::Finding& finding) {
    add(finding.severity, finding.error, finding.sql);
    findings_.back().about_hiding = finding.about_hiding;
  }

  Result<> inspect_source() {
    WT_ASSIGN(connection_, Connection::open(source_.url, stop_));
    WT_ASSIGN(auto inspection, connectors::postgres::inspect(*connection_, source_));
    tables_ = std::move(inspection.tables);
    for (const Error& error : inspection.blockers) add(Severity::kBlocker, error);
    if (const auto& setup = inspection.admin_setup) {
      add(setup->blocks ? Severity::kBlocker : Severity::kProblem, setup->error);
      findings_.back().about_table = !setup->blocks;
    }
    for (const Error& error : inspection.unmatched_rules)
      add({.severity = Severity::kBlocker, .error = error, .about_hiding = true});
    for (const Error& error : inspection.unmatched) add(Severity::kProblem, error);
    for (const TableFacts& table : tables_) {
      if (!table.problem) continue;
      add(Severity::kProblem, table.problem->error, table.problem->sql);
      findings_.back().about_table = true;
    }
    if (findings_.empty()) {
      add(Severity::kFine, base::fail("{} in PostgreSQL {} at {}", count_of(tables_.size()),
                                      connection_->server_version() / 10000, connection_->label())
                               .error());
    }
    for (const Error& error : inspection.warnings) add(Severity::kWarning, error);
    const Finding disk = check_disk(source_, inspection.disk, inspection.has_slot && !first_start_);
    add(disk.severity, disk.error);
    return {};
  }

  void check_encoding(bool may_connect) {
    const connectors::SourceSpec& spec = source_.spec;
    std::vector<const schemas::TableSchema*> logged;
    logged.reserve(source_.logged_tables.size());
    for (const schemas::TableSchema& table : source_.logged_tables) logged.push_back(&table);
    if (const Result<> kept = connectors::check_table_encodings(spec, logged); !kept)
      add(Severity::kBlocker, kept.error());
    if (!spec.writes_avro) return;
    for (const TableFacts& table : tables_) {
      const auto named = spec.format->avro_schemas(table.logged, spec.name);
      if (!named) add(Severity::kBlocker, base::within(named.error(), "table {}", table.schema.name.text()).error());
    }
    const std::string topic = tables_.empty() ? spec.topic_prefix() : spec.topic_of(tables_.front().schema.name);
    if (auto found = may_connect ? check_registry(spec.registry, subject_, topic) : std::nullopt)
      findings_.push_back(*std::move(found));
  }

  std::vector<const TableFacts*> selected_by(const Sink& sink) {
    std::vector<const TableFacts*> selected;
    std::vector<std::string> names;
    for (const TableFacts& table : tables_) {
      names.push_back(table.schema.name.text());
      for (const schemas::TableName& former : table.schema.former_names) names.push_back(former.text());
      if (sink.spec.follows(source_.spec.name, table.schema)) selected.push_back(&table);
    }
    for (const auto& [source, pattern] : sink.spec.from) {
      if (source != source_.spec.name || pattern.contains('*') || std::ranges::count(names, pattern) > 0) continue;
      Error error = base::fail("source {} captures no table {}", source, pattern).error();
      error.fix = "check `from` and the source's `tables`";
      if (const auto meant = base::near_miss(pattern, names)) error.fix += "; the nearest is " + *meant;
      add(Severity::kProblem, std::move(error));
    }
    return selected;
  }

  [[nodiscard]] sinks::CheckedTable checked_table(const TableFacts& facts) const {
    sinks::CheckedTable table{facts.schema, facts.logged, std::nullopt, facts.partitioned, facts.full_identity_sql};
    const auto projection = connectors::Projection::plan(facts.schema, facts.rules);
    // Rules go on working under the names that columns and labels have had.
    for (const schemas::TableSchema& logged : source_.logged_tables) {
      if (logged.oid == facts.schema.oid) schemas::add_names_from(logged, table.in_events);
    }
    if (facts.problem || !projection) return table;
    table.captured = projection->schema();
    schemas::add_names_from(table.in_events, *table.captured);
    table.captured->topic = source_.spec.topic_of(facts.schema.name);
    return table;
  }

  const Source& source_;
  const std::stop_token stop_;
  const bool first_start_;
  std::optional<Connection> connection_;
  std::vector<TableFacts> tables_;
  std::string subject_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> check_source(const Pipeline& pipeline, const Source& source, bool with_targets,
                                  const std::stop_token& stop, bool first_start) {
  return Checker(source, stop, first_start).run(pipeline, with_targets);
}

}  // namespace app
