#include "connectors/postgres/startup/slot_recovery.h"

#include "base/logging/log.h"
#include "stream/control_records.h"

namespace connectors::postgres {
namespace {

using base::Result;
using schemas::Lsn;

std::string gap_id(const stream::Origin& origin) { return fmt::format("{}-{}", origin.log_id, origin.generation); }

Result<ResumeDecision> check_continuity(const SlotRecoveryContext& context, const stream::Origin& found,
                                        const SlotState& slot, bool publication_existed) {
  const stream::Mark& last = context.writer.recovered().total();
  ContinuityFacts facts{.logged = *last.origin,
                        .marked = last.lsn,
                        .log_end = context.writer.claimed_end(),
                        .found = found,
                        .slot = slot,
                        .publication_exists = publication_existed};
  WT_ASSIGN(const base::pg::Rows end, context.control.run("select pg_current_wal_lsn()"));
  facts.server_end = schemas::parse_lsn(end.view(0, 0)).value_or(Lsn());
  if (found.timeline > facts.logged.timeline) {
    WT_ASSIGN(const std::string history, context.stream.history_of(found.timeline));
    facts.fork = fork_from(facts.logged.timeline, history);
  }
  if (const auto gap = stream::find_gap(context.writer.control(), context.options.spec.name, gap_id(facts.logged))) {
    facts.recorded_loss = gap->reason;
  }
  return decide_resume(facts, context.options);
}

}  // namespace

Result<> record_loss(const stream::Client& client, const Options& options, LogWriter& writer,
                     const stream::Origin& origin, const LastTransaction& last, const std::string& reason) {
  stream::Gap gap{
      .from_ms = last.unix_ms, .to_ms = base::unix_ms(), .reason = reason, .topics = options.spec.routed_topics()};
  for (const schemas::TableSchema* table : writer.schemas().tables()) {
    if (options.spec.selects(table->name, table->ancestors)) gap.add(*table);
  }
  return stream::write_gap(client, options.spec.name, gap_id(origin), gap);
}

Result<SlotRecovery> find_recovery(const SlotRecoveryContext& context, stream::Origin found, bool publication_existed) {
  const Options& options = context.options;
  const stream::Mark& last = context.writer.recovered().total();
  WT_ASSIGN(SlotState slot, read_slot(context.control, options.slot));
  if (slot.exists && !slot.usable_here) {
    return base::fail("replication slot {} exists, but is not a pgoutput slot of this database", options.slot)
        .fix("set the source's `slot` to another name");
  }
  ResumeDecision decision;
  if (last.origin) {
    WT_ASSIGN(decision, check_continuity(context, found, slot, publication_existed));
    const LastTransaction last_transaction = LastTransaction::from_json(last.source_state["witness"]);
    found.log_id = last.origin->log_id;
    found.generation = last.origin->generation;
    if (decision.loss.empty()) return SlotRecovery{found, *decision.start, slot.confirmed, last_transaction};
    base::log_warn("source {}: copying every table again, because {}", options.spec.name, decision.loss);
    // A new slot could hide the loss from the next attempt, if this one does not get to write a mark.
    WT_TRY(record_loss(context.client, options, context.writer, *last.origin, last_transaction, decision.loss));
    ++found.generation;
  } else if (slot.exists && !slot.invalidated && publication_existed) {
    decision.start = slot.confirmed;
  }
  if (!decision.start) {
    WT_ASSIGN(slot, renew_slot(context.control, options, slot));
  }
  const Lsn start = decision.start.value_or(slot.confirmed);
  return SlotRecovery{found, start, slot.confirmed, {start, base::unix_ms()}, decision.loss};
}

}  // namespace connectors::postgres
