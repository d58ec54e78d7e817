#include "sinks/hook/kind/checks.h"

#include <algorithm>

#include "sinks/hook/kind/transaction_checks.h"
#include "sinks/hook/lookup/runner.h"
#include "sinks/hook/render/bound_hook.h"
#include "sinks/hook/render/plain_record.h"
#include "sinks/hook/render/validation.h"

namespace sinks::hook {
namespace {

std::optional<Finding> check_rules(const HookOptions& options, const CheckedTable& table) {
  const base::Result<> fits = check_hook(options, table.in_events);
  if (fits) return std::nullopt;
  Finding finding{.severity = Severity::kBlocker, .error = fits.error()};
  for (const std::optional<rules::Rule>& rule : {options.filter.where, options.filter.becomes})
    finding.about_hiding =
        finding.about_hiding || (rule && rule->tests_masked_column(table.in_events, options.lookups.bare_shapes()));
  for (const Lookup& lookup : options.lookups.queries) {
    const auto sql = lookup.sql.bind(table.in_events);
    finding.about_hiding = finding.about_hiding || (sql && sql->masked_column());
  }
  schemas::TableSchema with_old_rows = table.in_events;
  with_old_rows.has_old_rows = true;
  if (!check_hook(options, with_old_rows)) return finding;
  finding.sql = table.full_identity_sql;
  if (table.partitioned && !finding.sql.empty())
    finding.error.fix = "set `before: complete` on the source, or run " + finding.sql;
  return finding;
}

/// Tries each lookup once for each list of parameter types that the tables give it.
class LookupChecker {
 public:
  LookupChecker(const HookOptions& options, bool may_connect, const std::stop_token& stop)
      : options_(options), may_connect_(may_connect), runner_(options.lookups, nullptr, stop) {}

  void check_plain_topics() {
    const PlainRecord empty("topic", base::Json::object(), fields_of(options_).value_or(Fields()));
    check(empty.shape());
  }

  void check(const schemas::TableSchema& table) {
    // check_table() reports this failure.
    const base::Result<BoundHook> plan = BoundHook::make(options_, table);
    if (!plan) return;
    rules::LookupShapes shapes = plan->lookups;
    for (size_t at = 0; at < shapes.size(); ++at) {
      const Lookup& lookup = options_.lookups.queries[at];
      if (!may_connect_ && std::ranges::count(options_.lookups.source_urls, lookup.url) == 0) continue;
      const auto [entry, is_new] = shapes_.try_emplace({at, plan->find(lookup.label())->sql_types()}, shapes[at]);
      if (is_new) try_out(lookup, entry->first.second, entry->second);
      shapes[at] = entry->second;
    }
    if (const base::Result<BoundHook> fitted = BoundHook::make(options_, table, shapes); !fitted)
      add({.severity = Severity::kBlocker, .error = fitted.error()});
  }

  std::vector<Finding> findings() && { return std::move(findings_); }

 private:
  void try_out(const Lookup& lookup, const std::vector<std::string>& types,
               std::shared_ptr<const rules::LookupShape>& shape) {
    const LookupRunner::Trial trial = runner_.try_out(lookup, types);
    if (!trial.shape) {
      const bool may_pass = trial.shape.error().kind == base::ErrorKind::kTransient;
      return add({.severity = may_pass ? Severity::kProblem : Severity::kBlocker, .error = trial.shape.error()});
    }
    shape = *trial.shape;
    if (trial.follows_source) return;
    add({.severity = Severity::kWarning,
         .error = base::fail("{} asks a server that is neither the source nor a standby of it, so it cannot wait for "
                             "an event's transaction",
                             lookup.label())
                      .fix("if the query must see what that transaction wrote, name the source or a physical standby")
                      .error()});
  }

  void add(Finding finding) {
    const auto is_same = [&](const Finding& earlier) { return earlier.error.message == finding.error.message; };
    if (std::ranges::none_of(findings_, is_same)) findings_.push_back(std::move(finding));
  }

  const HookOptions& options_;
  const bool may_connect_;
  LookupRunner runner_;
  std::map<std::pair<size_t, std::vector<std::string>>, std::shared_ptr<const rules::LookupShape>> shapes_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> check_lookups(const HookOptions& options, const CheckContext& context) {
  if (options.lookups.empty()) return {};
  if (options.per_transaction) return check_transaction_lookups(options, context);
  LookupChecker checker(options, context.may_connect, context.stop);
  for (const CheckedTable& table : context.tables) checker.check(table.in_events);
  if (!context.spec.topics.empty()) checker.check_plain_topics();
  return std::move(checker).findings();
}

std::vector<Finding> check_lookups_alone(const HookOptions& options) {
  if (options.lookups.empty()) return {};
  LookupChecker checker(options, true, {});
  checker.check_plain_topics();
  return std::move(checker).findings();
}

void check_table(const HookOptions& options, const CheckedTable& table, std::vector<Finding>& findings) {
  const auto warn = [&](base::Failure warning) {
    findings.push_back({.severity = Severity::kWarning, .error = std::move(warning).error()});
  };
  if (std::optional<Finding> finding = check_rules(options, table)) findings.push_back(*std::move(finding));
  const std::string name = table.in_database.name.text();
  for (const schemas::GeneratedColumn& column : table.in_database.generated) {
    if (column.is_published) continue;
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
