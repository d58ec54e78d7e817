#include "sinks/hook/transaction/table_plans.h"

#include <algorithm>

namespace sinks::hook {
namespace {

using base::Result;
using schemas::TableSchema;

/// Lookups are about rows, and have nothing to ask if the event lacks one of their values.
bool can_look_up(const TablePlans::Plan& plan, const rules::Change& change) {
  return change.op != schemas::Op::kTruncate &&
         std::ranges::none_of(plan.fit.options.lookups.queries, [&](const Lookup& lookup) {
           return plan.bound.find(lookup.label())->lacks_value(change);
         });
}

}  // namespace

Result<TablePlans::Plan*> TablePlans::plan_of(const Event& event) {
  WT_ASSIGN(const TableSchema* table, catalog_.schema(event.partition.topic, event.schema_version));
  if (const auto found = plans_.find(table); found != plans_.end()) return &found->second;
  TableFit fit = fit_of(options_, *table);
  Result<BoundHook> bound = BoundHook::make(fit.options, *table);
  if (!bound) {
    return base::fail("the sink does not fit the events in the log: {}", bound.error().message)
        .fix("give the sink settings that fit them, and reload or apply its file{}{}",
             bound.error().fix.empty() ? "" : ": ", bound.error().fix);
  }
  // Events from before the table had old rows count as ones whose old row is unknown.
  if (!catalog_.versions(table->topic)[0]->has_old_rows) WT_TRY(bound->check_old_rows(fit.options, *table));
  const std::vector<const TableSchema*> renamed = catalog_.store_of(table->topic).after_renames(*table);
  const TableSchema& present = renamed.empty() ? *catalog_.versions(table->topic)[0] : *renamed[0];
  const bool lacks_column = !fit.can_match && fit_of(options_, present).can_match;
  return &plans_.emplace(table, Plan{table, std::move(fit), *std::move(bound), lacks_column}).first->second;
}

Result<const BoundHook*> TablePlans::bound_for(Plan& plan, const Found& found) {
  if (!found || !*found) return &plan.bound;
  const rules::LookupShapes shapes = shapes_of(**found);
  if (!plan.bound_with_results.contains(shapes)) {
    Result<BoundHook> bound = BoundHook::make(plan.fit.options, *plan.table, shapes);
    if (!bound)
      return base::fail("the sink does not fit what its lookups give: {}", bound.error().message)
          .fix("{}", bound.error().fix);
    plan.bound_with_results.emplace(shapes, *std::move(bound));
  }
  return &plan.bound_with_results.at(shapes);
}

Result<rules::Change> TablePlans::decode(const Event& event, const Plan& plan) {
  arena_.clear();
  WT_ASSIGN(const schemas::DecodedEvent decoded, decoder_.decode(event.value, event.supplement, *plan.table, arena_));
  return rules::Change{event.op, decoded.before, decoded.after, decoded.id};
}

LookupRunner& TablePlans::runner_for(const LookupSettings& settings) {
  std::vector<std::string> names(settings.queries.size());
  std::ranges::transform(settings.queries, names.begin(), &Lookup::name);
  Lookups& lookups = lookups_[names];
  if (!lookups.runner) lookups.runner.emplace(lookups.settings = settings, &catalog_.client(), stop_);
  return *lookups.runner;
}

Result<std::vector<TablePlans::Found>> TablePlans::look_up(std::span<const TransactionChange* const> changes) {
  std::vector<Found> found(changes.size());
  if (options_.lookups.empty()) return found;
  std::map<LookupRunner*, std::vector<std::pair<size_t, LookupRequest>>> batches;
  for (size_t at = 0; at < changes.size(); ++at) {
    const Event& event = changes[at]->event;
    const Result<> asked = [&]() -> Result<> {
      WT_ASSIGN(const Plan* plan, plan_of(event));
      const HookOptions& options = plan->fit.options;
      if (options.lookups.empty()) return {};
      WT_ASSIGN(const rules::Change change, decode(event, *plan));
      if (!can_look_up(*plan, change)) return {};
      WT_ASSIGN(
          LookupRequest request,
          plan->bound.lookup_request(options, change, CommitPoint::of_change(event.value, changes[at]->position.lsn)));
      batches[&runner_for(options.lookups)].emplace_back(at, std::move(request));
      return {};
    }();
    if (!asked && asked.error().kind == base::ErrorKind::kTransient) return base::Failure(asked.error());
    if (!asked) found[at] = LookupOutcome(base::Failure(asked.error()));
  }
  for (const auto& [runner, batch] : batches) {
    std::vector<const LookupRequest*> requests(batch.size());
    std::ranges::transform(batch, requests.begin(), [](const auto& entry) { return &entry.second; });
    WT_ASSIGN(std::vector<LookupOutcome> outcomes, runner->run(requests));
    for (size_t at = 0; at < batch.size(); ++at) found[batch[at].first] = std::move(outcomes[at]);
  }
  return found;
}

std::vector<std::string> TablePlans::present_topics() const {
  std::vector<std::string> topics;
  for (const auto& [topic, selected] : catalog_.topics()) {
    const std::vector<const TableSchema*> versions = catalog_.versions(topic);
    if (!versions.empty() && catalog_.store_of(topic).after_renames(*versions[0]).empty()) topics.push_back(topic);
  }
  return topics;
}

std::optional<base::Error> TablePlans::mismatch() const {
  std::vector<TableSchema> tables;
  for (const std::string& topic : present_topics()) tables.push_back(*catalog_.versions(topic)[0]);
  const Result<> fits = check_some_table_fits(options_, tables);
  return fits ? std::nullopt : std::optional(fits.error());
}

std::vector<std::string> TablePlans::notices() const {
  std::vector<std::string> notices;
  for (const std::string& topic : present_topics()) {
    const std::vector<const TableSchema*> versions = catalog_.versions(topic);
    if (versions.size() < 2) continue;
    const TableFit now = fit_of(options_, *versions[0]);
    const auto fitted_better = [&](const TableSchema* version) {
      const TableFit then = fit_of(options_, catalog_.store_of(topic).with_later_names(*version));
      return (then.can_match && !now.can_match) ||
             then.options.lookups.queries.size() > now.options.lookups.queries.size();
    };
    if (std::ranges::none_of(versions, fitted_better)) continue;
    notices.push_back(
        fmt::format("table {} has lost a column that a rule or a lookup names, so that no longer applies to it",
                    versions[0]->name.text()));
  }
  return notices;
}

}  // namespace sinks::hook
