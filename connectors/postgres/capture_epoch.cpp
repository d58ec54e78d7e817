#include "connectors/postgres/capture_epoch.h"

#include "connectors/postgres/standby/store_follower.h"

namespace connectors::postgres {

base::Result<std::unique_ptr<CaptureEpoch>> CaptureEpoch::begin(const Context& context, const SlotRecovery& recovery,
                                                                const RowStore::OpenFiles& open_files) {
  const auto& [client, options, database, wal, writer, board, stop] = context;
  std::unique_ptr<CaptureEpoch> epoch(new CaptureEpoch());
  WT_TRY(writer.begin(recovery.origin, recovery.start));
  const stream::Mark& last = writer.recovered().total();
  if (options.spec.complete_rows) {
    WT_ASSIGN(epoch->store_, RowStore::open(options.store_folder, last.source_state["store"], open_files));
    if (epoch->store_->is_behind())
      WT_TRY(StoreFollower::catch_up(client, options.spec.name, *epoch->store_, writer.recovered(), stop));
    WT_TRY(epoch->store_->begin_epoch(writer.epoch(), writer.position(recovery.start, 0)));
  } else {
    RowStore::remove(options.store_folder);
  }
  TableSet& tables = epoch->tables_.emplace(
      options, database, writer,
      TableSet::Setting{client, recovery.origin.database, epoch->store_.get(), recovery.last_transaction.unix_ms});
  WT_TRY(tables.restore(recovery.loss));
  Capture& capture = epoch->capture_.emplace(options, database, wal, writer, tables, epoch->store_.get(), board,
                                             start_position(recovery), stop);
  if (!recovery.loss.empty()) {
    // The gap has lasted until now, when the tables are published again.
    WT_TRY(record_loss(client, options, writer, *last.origin, LastTransaction::from_json(last.source_state["witness"]),
                       recovery.loss));
  }
  // Writing a mark first ensures that no partition holds events of a generation that the marks do not know, and that a
  // loss which the first changes reveal is repaired like any other.
  if (!recovery.loss.empty() || (!writer.recovered().origin() && writer.has_replayed(recovery.start)))
    WT_TRY(capture.mark_now());
  return epoch;
}

}  // namespace connectors::postgres
