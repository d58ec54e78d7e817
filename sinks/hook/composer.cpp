#include "sinks/hook/composer.h"

namespace sinks::hook {
namespace {

using schemas::Op;

/// The second half of a key change stands for the whole.
Op op_for_hooks(const schemas::Stamp& stamp) { return stamp.key_change ? Op::kUpdate : stamp.op; }

base::Failure foreign(const base::kafka::Message& record) {
  return base::fail("the record at offset {} of partition {} was not written by a Waltide source", record.offset(),
                    record.partition())
      .fix("let nothing else write to topic {}", record.topic());
}

/// Rewrites the insert that ends a key change.
base::Result<std::string> as_update(const base::kafka::Message& record) {
  constexpr std::string_view kInsertStart = R"("op":"c","before":null)";
  const std::string_view insert = record.value();
  const size_t at = insert.find(kInsertStart);
  const auto old_row = record.header(schemas::kOldRowHeader);
  if (at == std::string_view::npos || !old_row) return foreign(record);
  return fmt::format(R"({}"op":"u","before":{}{})", insert.substr(0, at), *old_row,
                     insert.substr(at + kInsertStart.size()));
}

/// An error without a fix of its own comes from a value that the event lacks.
base::Failure stuck_at(const rules::Change& change, const schemas::TableSchema& table, base::Error error) {
  if (error.fix.empty()) {
    error.fix = fmt::format("restart the sink with settings that do without that column until it is past this event{}",
                            table.has_old_rows ? "" : ", and for later events run " + old_rows_statement(table.name));
  }
  return base::within(std::move(error), "event {} of table {}", change.id, table.name.text());
}

}  // namespace

bool Composer::wants(const schemas::Stamp& stamp) const {
  if (stamp.resync || stamp.repeats_truncate() || (stamp.key_change && stamp.op == Op::kDelete)) return false;
  return takes(options_.filter, op_for_hooks(stamp));
}

base::Result<const Plan*> Composer::plan_for(const schemas::TableSchema& table) {
  if (const auto found = plans_.find(&table); found != plans_.end()) return &found->second;
  base::Result<Plan> plan = Plan::make(options_, table);
  if (plan) return &plans_.emplace(&table, *std::move(plan)).first->second;
  return base::fail("the sink does not fit the events in the log: {}", plan.error().message)
      .fix("{}{}logged events stay as they are, so restart the sink with settings that fit them", plan.error().fix,
           plan.error().fix.empty() ? "" : " Note that ");
}

base::Result<std::optional<Delivery>> Composer::compose(const base::kafka::Message& record, const schemas::Stamp& stamp,
                                                        const schemas::TableSchema& table) {
  WT_ASSIGN(const Plan* plan, plan_for(table));
  std::string rewritten;
  if (stamp.key_change) {
    WT_ASSIGN(rewritten, as_update(record));
  }
  std::string_view event = stamp.key_change ? rewritten : record.value();
  arena_.clear();
  WT_ASSIGN(const schemas::DecodedEvent decoded, decoder_.decode(event, table, arena_));
  if (!base::is_header_value(decoded.id)) return foreign(record);

  rules::Change change{op_for_hooks(stamp), decoded.before, decoded.after, decoded.id};
  const base::Result<Decision> decision = plan->filter.decide(change);
  if (!decision) return stuck_at(change, table, decision.error());
  if (*decision == Decision::kSkip) return std::nullopt;
  if (*decision == Decision::kSendOldUnknown) {
    change.old_unknown = true;
    event = rewritten = fmt::format(R"({},"old_unknown":true}})", event.substr(0, event.rfind('}')));
  }

  base::Result<std::string> body = target_.body({table, change, event, plan->message ? &*plan->message : nullptr});
  if (!body) return stuck_at(change, table, base::within(body.error(), "cannot make the body").error());
  return Delivery{{std::string(record.topic()), record.partition()},
                  record.offset(),
                  std::string(record.key()),
                  std::string(change.id),
                  *std::move(body)};
}

}  // namespace sinks::hook
