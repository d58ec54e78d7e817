#pragma once

#include "schemas/formats/registry.h"
#include "sinks/hook/lookup/runner.h"
#include "sinks/hook/render/bound_hook.h"
#include "sinks/hook/state/catalog.h"
#include "sinks/hook/transaction/assembler.h"
#include "sinks/hook/transaction/table_fit.h"

namespace sinks::hook {

/// What a hook that sends transactions does with each version of each table: its bound rules and templates, and the
/// lookups that apply. For one thread.
class TablePlans {
 public:
  struct Plan {
    const schemas::TableSchema* table = nullptr;
    TableFit fit;
    BoundHook bound;            ///< To it, the results of lookups are unknown.
    bool lacks_column = false;  ///< The rules apply to the table as it is now, but not to this version.
    std::map<rules::LookupShapes, BoundHook> bound_with_results;
  };
  /// Nothing if no lookup was run for the change.
  using Found = std::optional<LookupOutcome>;

  /// Both must outlive it. Lookups end soon after `stop`.
  TablePlans(const HookOptions& options, Catalog& catalog, std::stop_token stop)
      : options_(options), catalog_(catalog), stop_(std::move(stop)) {}

  /// An error that is not transient affects all events of that schema version.
  base::Result<Plan*> plan_of(const Event& event);
  /// The rules and templates that can see these results. The error concerns the hook, and not one event.
  static base::Result<const BoundHook*> bound_for(Plan& plan, const Found& found);

  /// The event as rules see it, valid until the next call.
  base::Result<rules::Change> decode(const Event& event, const Plan& plan);

  /// Runs the lookups that apply to these changes, with one query for all where it can. It blocks. After a failure it
  /// can be called again.
  base::Result<std::vector<Found>> look_up(std::span<const TransactionChange* const> changes);

  /// Why the settings fit none of the tables as they are now.
  [[nodiscard]] std::optional<base::Error> mismatch() const;
  /// A sentence for each table that has lost a column that a rule or a lookup names.
  [[nodiscard]] std::vector<std::string> notices() const;

 private:
  /// For the tables to which the same lookups apply.
  struct Lookups {
    LookupSettings settings;
    std::optional<LookupRunner> runner;
  };

  LookupRunner& runner_for(const LookupSettings& settings);
  /// The topics in which the tables are now.
  [[nodiscard]] std::vector<std::string> present_topics() const;

  const HookOptions& options_;
  Catalog& catalog_;
  const std::stop_token stop_;
  std::map<const schemas::TableSchema*, Plan> plans_;
  std::map<std::vector<std::string>, Lookups> lookups_;  ///< By their names.
  schemas::AnyFormatDecoder decoder_;
  base::Arena arena_;
};

}  // namespace sinks::hook
