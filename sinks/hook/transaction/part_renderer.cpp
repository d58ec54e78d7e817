#include "sinks/hook/transaction/part_renderer.h"

#include "sinks/hook/render/event_text.h"
#include "stream/event_record.h"

namespace sinks::hook {

using base::Result;

Result<std::vector<Delivery>> PartRenderer::render(std::span<const LabeledPart* const> parts) {
  std::vector<const TransactionChange*> changes;
  for (const LabeledPart* labeled : parts) {
    changes.push_back(labeled->part.lead.get());
    for (const TransactionChange& change : labeled->part.changes) changes.push_back(&change);
  }
  std::vector<TablePlans::Found> found(changes.size());
  if (runs_lookups_) {
    WT_ASSIGN(found, plans_.look_up(changes));
  }
  std::span<const TablePlans::Found> rest = found;
  std::vector<Delivery> deliveries;
  for (const LabeledPart* labeled : parts) {
    const TransactionPart& part = labeled->part;
    Delivery& delivery = deliveries.emplace_back(Delivery{.id = labeled->request_id(), .read_at = base::now()});
    WT_TRY(fill(delivery, *labeled, rest.first(1 + part.changes.size())));
    rest = rest.subspan(1 + part.changes.size());
    if (!part.lead->position.from_copy()) delivery.commit_ms = stream::commit_time(part.lead->event.value);
    if (!options_.dead_letter_after) continue;
    delivery.event = part.lead->event;
    delivery.event.transaction = encode_part(*labeled);
  }
  return deliveries;
}

Result<> PartRenderer::fill(Delivery& delivery, const LabeledPart& labeled, std::span<const TablePlans::Found> found) {
  const auto refusal = [&](base::Error error) {
    delivery.render_error = render_error_of(std::move(error), "transaction " + delivery.id);
    return Result<>();
  };
  const TransactionChange& lead = *labeled.part.lead;
  if (lead.problem) return refusal(*lead.problem);
  for (const TablePlans::Found& each : found) {
    if (each && !*each) return refusal(each->error());
  }
  std::vector<std::string> events;
  for (const TransactionChange& change : labeled.part.changes) {
    const TablePlans::Found& own = found[1 + events.size()];
    events.push_back(own ? with_lookups(flagged_event(change), **own) : flagged_event(change));
  }
  // The next two can fail only for a dead letter, which was made under other settings.
  const Result<TablePlans::Plan*> plan = plans_.plan_of(lead.event);
  if (!plan && plan.error().kind == base::ErrorKind::kTransient) return base::Failure(plan.error());
  if (!plan) return refusal(plan.error());
  if (!(*plan)->fit.fills_templates) {
    return refusal(base::fail("table {} of its first match lacks what the templates name", (*plan)->table->name.text())
                       .fix("replay it")
                       .error());
  }
  WT_ASSIGN(const BoundHook* bound, TablePlans::bound_for(**plan, found[0]));
  Result<rules::Change> row = plans_.decode(lead.event, **plan);
  if (!row) return refusal(row.error());
  const std::string body = part_body(labeled, events);
  row->id = delivery.id;
  row->transaction = body;
  row->resolved = lead.decision == Decision::kResolve;
  row->old_unknown = lead.decision == Decision::kSendOldUnknown;
  if (found[0]) row->lookups = &**found[0];
  Result<Content> content = target_.content({*(*plan)->table, *row, body, *bound});
  if (!content) return refusal(content.error());
  delivery.content = *std::move(content);
  return {};
}

}  // namespace sinks::hook
