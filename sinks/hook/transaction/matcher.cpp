#include "sinks/hook/transaction/matcher.h"

#include "schemas/formats/waltide/event_encoder.h"
#include "sinks/hook/render/event_text.h"
#include "sinks/hook/render/plain_record.h"
#include "stream/event_record.h"

namespace sinks::hook {
namespace {

using base::Result;
using schemas::Op;

bool templates_name_columns(const HookOptions& options) {
  Fields fields;
  for (const auto& [setting, source] : options.target.templates().value_or(Templates())) source.collect_columns(fields);
  return !fields.empty();
}

}  // namespace

Matcher::Matcher(const HookOptions& options, Catalog& catalog, TablePlans& plans)
    : options_(options), catalog_(catalog), plans_(plans), names_columns_(templates_name_columns(options)) {}

Result<std::optional<TransactionChange>> Matcher::read(const stream::MergedReader::Record& record, bool is_due) {
  const auto& [topic, message, stamp] = record;
  if (stamp.resync || stamp.tombstone || stamp.repeats_truncate() || (stamp.key_change && stamp.op == Op::kDelete))
    return std::nullopt;
  const Op op = stamp.key_change ? Op::kUpdate : stamp.op;
  const auto found = catalog_.topics().find(*topic);
  if (found == catalog_.topics().end()) return base::transient("no longer reads topic {}", *topic);
  const Selected& selected = found->second;
  // Someone has asked for a backfill's rows, whatever `ops` says. A truncate has no row to put in a template.
  const bool is_taken = (takes(options_.filter, op) || !selected.side_of.empty()) &&
                        (op != Op::kTruncate || !options_.filter.ops.empty() || !names_columns_);
  if (!is_taken && stamp.position.from_copy()) return std::nullopt;
  WT_ASSIGN(const schemas::TableSchema* table, catalog_.schema(*topic, stamp.schema_version));
  if (!catalog_.spec().follows(selected.source, *table)) return std::nullopt;

  WT_ASSIGN(std::string key, decoder_.json_key(message.key(), *table));
  WT_ASSIGN(const std::string_view value, decoder_.json_value(message.value(), *table));
  TransactionChange change{.event = {.partition = {*topic, message.partition()},
                                     .offset = message.offset(),
                                     .key = std::move(key),
                                     .value = std::string(value),
                                     .op = op,
                                     .schema_version = stamp.schema_version},
                           .position = stamp.position,
                           .is_due = is_due,
                           .is_early = stamp.early};
  WT_ASSIGN(const schemas::FormatKind* format, schemas::format_of(*table));
  if (format->has_supplement()) change.event.supplement = message.header(schemas::kSupplementHeader).value_or("");
  if (stamp.key_change) WT_TRY(make_update(change.event, message.header(schemas::kOldRowHeader)));
  // The settings need not fit what was logged before the hook's start.
  if (Result<> tested = is_taken ? test(change) : Result<>();
      !tested && (is_due || tested.error().kind == base::ErrorKind::kTransient)) {
    return base::Failure(std::move(tested).error());
  }
  return change;
}

Result<TransactionChange> Matcher::test_again(const TransactionChange& lead) {
  TransactionChange change{lead.event, lead.position};
  const Result<> tested = test(change);
  if (!tested && tested.error().kind == base::ErrorKind::kTransient) return base::Failure(tested.error());
  if (tested && change.awaits_lookups) WT_TRY(decide_by_lookups(std::array{&change}));
  return tested && change.matches() ? change : lead;
}

Result<> Matcher::test(TransactionChange& change) {
  WT_ASSIGN(TablePlans::Plan * plan, plans_.plan_of(change.event));
  if (plan->lacks_column && change.is_due && change.event.op != Op::kTruncate) {
    WT_ASSIGN(const rules::Change row, plans_.decode(change.event, *plan));
    add_undecided(change, *plan->table, row).lacks_column = true;
  }
  if (!plan->fit.can_match) return {};
  WT_TRY(decide(change, *plan, std::nullopt));
  // Until the lookups have run, a rule that uses them can only rule a change out.
  const std::optional<rules::Rule>& where = options_.filter.where;
  change.awaits_lookups = where && where->uses_lookups() && change.decision != Decision::kSkip;
  if (change.awaits_lookups) change.decision = Decision::kSend;
  return {};
}

Result<> Matcher::decide(TransactionChange& change, TablePlans::Plan& plan, const TablePlans::Found& found) {
  const HookFilter& filter = options_.filter;
  change.decision = Decision::kSend;
  change.problem.reset();
  if (!plan.fit.fills_templates) {
    change.problem = base::fail("its only matches are changes of tables that lack what the templates name, such as {}",
                                plan.table->name.text())
                         .fix("narrow `where` to the tables that have it, as with event.table = 'orders'")
                         .error();
  }
  if (!filter.where && !filter.becomes) return {};
  WT_ASSIGN(const BoundHook* bound, TablePlans::bound_for(plan, found));
  WT_ASSIGN(rules::Change row, plans_.decode(change.event, plan));
  if (found && *found) row.lookups = &**found;
  const Result<Decision> decision = found && !*found ? base::Failure(found->error()) : bound->filter.decide(row);
  if (!decision) {
    change.problem = base::within(decision.error(), "event {} of table {}", row.id, plan.table->name.text()).error();
    return {};
  }
  change.decision = *decision;
  const bool is_final = change.awaits_lookups || !filter.where || !filter.where->uses_lookups();
  if (*decision != Decision::kUnknown || !is_final || !change.is_due || change.is_early) return {};
  add_undecided(change, *plan.table, row);
  return {};
}

UndecidedEvents& Matcher::add_undecided(const TransactionChange& change, const schemas::TableSchema& table,
                                        const rules::Change& row) {
  UndecidedEvents& undecided = undecided_[change.event.partition];
  undecided.table = table.name.text();
  undecided.add_time(stream::commit_time(change.event.value).value_or(base::unix_ms()));
  std::string key;
  schemas::EventEncoder(table, "", "").append_key(key, row.after ? *row.after : *row.before);
  undecided.add_key(key);
  return undecided;
}

Result<> Matcher::decide_by_lookups(std::span<TransactionChange* const> changes) {
  WT_ASSIGN(const std::vector<TablePlans::Found> found, plans_.look_up(changes));
  for (size_t at = 0; at < changes.size(); ++at) {
    WT_ASSIGN(TablePlans::Plan * plan, plans_.plan_of(changes[at]->event));
    WT_TRY(decide(*changes[at], *plan, found[at]));
    changes[at]->awaits_lookups = false;
  }
  return {};
}

}  // namespace sinks::hook
