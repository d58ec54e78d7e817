#include "connectors/postgres/startup/slot_recovery.h"

#include "base/logging/log.h"
#include "stream/control_records.h"

namespace connectors::postgres {
namespace {

using base::Result;
using schemas::Lsn;

std::string gap_id(const stream::Origin& origin) { return fmt::format("{}-{}", origin.log_id, origin.generation); }

Result<Verdict> weigh_evidence(const SlotRecoveryContext& tools, const stream::Origin& found, const SlotState& slot,
                               bool publication_existed) {
  const stream::Mark& last = tools.writer.recovered().total();
  Evidence evidence{.logged = *last.origin,
                    .marked = last.lsn,
                    .log_end = tools.writer.claimed_end(),
                    .found = found,
                    .slot = slot,
                    .publication_exists = publication_existed};
  WT_ASSIGN(const base::pg::Rows end, tools.control.run("select pg_current_wal_lsn()"));
  evidence.server_end = schemas::parse_lsn(end.view(0, 0)).value_or(Lsn());
  if (found.timeline > evidence.logged.timeline) {
    WT_ASSIGN(const std::string history, tools.stream.history_of(found.timeline));
    evidence.fork = fork_from(evidence.logged.timeline, history);
  }
  if (const auto gap = stream::find_gap(tools.writer.control(), tools.options.spec.name, gap_id(evidence.logged))) {
    evidence.noted_loss = gap->reason;
  }
  return judge(evidence, tools.options);
}

}  // namespace

Result<> note_loss(const stream::Client& client, const Options& options, LogWriter& writer,
                   const stream::Origin& origin, const LastTransaction& last, const std::string& reason) {
  stream::Gap gap{.from_ms = last.unix_ms, .to_ms = base::unix_ms(), .reason = reason};
  for (const schemas::TableSchema* table : writer.schemas().tables()) {
    if (options.spec.selects(table->name, table->ancestors)) gap.add(table->name, table->ancestors);
  }
  return stream::write_gap(client, options.spec.name, gap_id(origin), gap);
}

Result<SlotRecovery> find_recovery(const SlotRecoveryContext& tools, stream::Origin found, bool publication_existed) {
  const Options& options = tools.options;
  const stream::Mark& last = tools.writer.recovered().total();
  WT_ASSIGN(SlotState slot, read_slot(tools.control, options.slot));
  if (slot.exists && !slot.usable_here) {
    return base::fail("replication slot {} exists, but is not a pgoutput slot of this database", options.slot)
        .fix("set the source's `slot` to another name");
  }
  Verdict verdict;
  if (last.origin) {
    WT_ASSIGN(verdict, weigh_evidence(tools, found, slot, publication_existed));
    const LastTransaction witness = LastTransaction::from_json(last.notes["witness"]);
    found.log_id = last.origin->log_id;
    found.generation = last.origin->generation;
    if (verdict.loss.empty()) return SlotRecovery{found, *verdict.start, slot.confirmed, witness};
    base::log_warn("source {}: copying every table again, because {}", options.spec.name, verdict.loss);
    // A new slot could hide the loss from the next attempt, if this one does not get to write a mark.
    WT_TRY(note_loss(tools.client, options, tools.writer, *last.origin, witness, verdict.loss));
    ++found.generation;
  } else if (slot.exists && !slot.invalidated && publication_existed) {
    verdict.start = slot.confirmed;
  }
  if (!verdict.start) {
    WT_ASSIGN(slot, renew_slot(tools.control, options, slot));
  }
  const Lsn start = verdict.start.value_or(slot.confirmed);
  return SlotRecovery{found, start, slot.confirmed, {start, base::unix_ms()}, verdict.loss};
}

}  // namespace connectors::postgres
