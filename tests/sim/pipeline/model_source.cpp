#include "tests/sim/pipeline/model_source.h"

#include "connectors/postgres/capture_epoch.h"
#include "stream/group_lease.h"
#include "tests/sim/pipeline/model_session.h"

namespace sim::pipeline {
namespace {

using connectors::LogWriter;

class ModelSource final : public base::BlockingWorker {
 public:
  ModelSource(World& world, ModelDatabase& database, MemoryStoreFiles& store_files, stream::Client client,
              postgres::Options options)
      : world_(world),
        database_(database),
        store_files_(store_files),
        client_(std::move(client)),
        options_(std::move(options)),
        lease_(client_, options_.spec.group(), options_.spec.name),
        board_(world.process()->name) {}

  void run(std::stop_token stop) override {
    base::supervise(stop, board_, [&] {
      base::Result<> outcome = attempt(stop);
      if (database_.lock_holder == world_.process()) database_.lock_holder.reset();
      if (!outcome && postgres::is_history_lost(outcome.error()))
        world_.violate("the source lost changes: " + outcome.error().message);
      return outcome;
    });
    lease_.leave();
  }

  [[nodiscard]] base::WorkerStatus status() const override { return board_.snapshot(); }

 private:
  /// Like evict_predecessor(), it ends the session of a holder that is not at work.
  base::Result<Session> take_lock() {
    return world_.call([this]() -> base::Result<Session> {
      if (database_.lock_holder && !database_.lock_holder->away_since) return base::transient("the slot is in use");
      database_.lock_holder = world_.process();
      ++database_.session;
      return Session(world_, database_);
    });
  }

  base::Result<postgres::SlotRecovery> recover(const Session& session, const LogWriter& writer) {
    WT_TRY(session.ask<void>([this] {
      if (!database_.slot_start) database_.slot_start = database_.slot_confirmed = database_.wal_end();
    }));
    const stream::Origin origin{.log_id = "log", .system_id = "1", .database = "shop", .slot = "slot"};
    const Lsn confirmed = database_.slot_confirmed;
    const stream::Mark& last = writer.recovered().total();
    if (!last.origin) return postgres::SlotRecovery{origin, confirmed, confirmed, {confirmed, base::unix_ms()}};
    const postgres::ResumeDecision decision =
        postgres::decide_resume({.logged = *last.origin,
                                 .marked = last.lsn,
                                 .log_end = writer.claimed_end(),
                                 .found = origin,
                                 .server_end = database_.wal_end(),
                                 .slot = {.exists = true, .usable_here = true, .confirmed = confirmed}},
                                options_);
    // The slot may have moved on under a successor, and then the session is over.
    WT_TRY(session.ask<void>([] {}));
    if (!decision.loss.empty()) return postgres::history_lost(decision.loss);
    return postgres::SlotRecovery{origin, *decision.start, confirmed,
                                  postgres::LastTransaction::from_json(last.source_state["witness"])};
  }

  base::Result<> attempt(const std::stop_token& stop) {
    WT_ASSIGN(const bool elected, lease_.acquire(stop, board_));
    if (!elected) return {};
    WT_ASSIGN(const auto writer, LogWriter::open(client_, options_.spec, stop));
    WT_ASSIGN(const Session session, take_lock());
    WT_TRY(writer->claim());
    WT_TRY(stream::ask_for_old_rows(client_, writer->control(), options_.spec.name, "store.hook", {"*"}));
    WT_TRY(writer->control().catch_up());
    world_.count("epochs of the source");
    WT_ASSIGN(const postgres::SlotRecovery recovery, recover(session, *writer));
    const auto catalog = open_source_database(session, options_.spec);
    const auto wal = open_wal_source(session, postgres::CaptureEpoch::start_position(recovery).origin());
    WT_ASSIGN(const auto epoch,
              postgres::CaptureEpoch::begin({client_, options_, *catalog, *wal, *writer, board_, stop}, recovery,
                                            std::bind_front(&MemoryStoreFiles::open, &store_files_)));
    return epoch->capture().run([this] { return lease_.is_held(); });
  }

  World& world_;
  ModelDatabase& database_;
  MemoryStoreFiles& store_files_;
  const stream::Client client_;
  const postgres::Options options_;
  stream::GroupLease lease_;
  base::StatusBoard board_;
};

}  // namespace

std::unique_ptr<base::Worker> make_model_source(World& world, ModelDatabase& database, MemoryStoreFiles& store_files,
                                                stream::Client client, postgres::Options options) {
  return std::make_unique<ModelSource>(world, database, store_files, std::move(client), std::move(options));
}

}  // namespace sim::pipeline
