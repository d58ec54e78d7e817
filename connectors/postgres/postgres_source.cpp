#include "connectors/postgres/postgres_source.h"

#include <mutex>
#include <thread>

#include "base/logging/log.h"
#include "connectors/postgres/capture_epoch.h"
#include "connectors/postgres/slot_watch.h"
#include "connectors/postgres/sql_database.h"
#include "connectors/postgres/standby/standby.h"
#include "connectors/postgres/startup/preflight.h"
#include "connectors/postgres/startup/server_identity.h"
#include "connectors/postgres/startup/slot_recovery.h"
#include "connectors/postgres/wal/wal_feed.h"
#include "stream/group_lease.h"
#include "stream/mark_history.h"
#include "stream/topics.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Connection;

/// No statement of the main loop takes nearly this long on a server that works.
constexpr base::Seconds kControlTimeout{45};
constexpr base::Seconds kStandbyDelay{2};

constexpr const char* kProgressQuery = R"(
  select pg_current_wal_lsn(), (extract(epoch from pg_postmaster_start_time()) * 1000)::bigint,
    coalesce((extract(epoch from pg_last_xact_replay_timestamp()) * 1000)::bigint, 0))";

Result<FoundServer> look_at_server(Connection& control, const Options& options) {
  FoundServer server;
  WT_ASSIGN(server.origin, read_origin(control, options));
  WT_ASSIGN(server.slot, read_slot(control, options.slot));
  return server;
}

/// Fills in the parts of `server` that depend on the log's last mark, and checks the server's identity.
Result<> recognise_server(Connection& control, const Options& options, const stream::Mark& last, FoundServer& server,
                          const std::stop_token& stop) {
  WT_ASSIGN(const base::pg::Rows end, control.run(kProgressQuery));
  server.started_ms = end.number(0, 1);
  server.replayed_ms = end.number(0, 2);
  server.wal_end = schemas::parse_lsn(end.view(0, 0)).value_or(schemas::Lsn());
  if (server.origin.timeline > last.origin->timeline) {
    WT_ASSIGN(WalStream stream, WalStream::connect(control.url(), options, stop));
    WT_ASSIGN(const std::string history, stream.history_of(server.origin.timeline));
    server.fork = fork_from(last.origin->timeline, history);
  }
  return check_server_identity(last, server, options.spec.name);
}

class PostgresSource : public base::BlockingWorker {
 public:
  PostgresSource(stream::Client client, Options options)
      : client_(std::move(client)),
        options_(std::move(options)),
        lease_(client_, options_.spec.group(), options_.spec.name),
        board_("source " + options_.spec.name) {}

  void run(std::stop_token stop) override {
    base::supervise(stop, board_, [&] {
      Result<> outcome = attempt(stop);
      board_.set_delays({});
      board_.update_details<SourceStatus>([](SourceStatus& source) { source.clear_rates(); });
      return outcome;
    });
    lease_.leave();
  }

  [[nodiscard]] base::WorkerStatus status() const override {
    base::WorkerStatus current = board_.snapshot();
    current.update_details<SourceStatus>([](SourceStatus& source) { source.age_lag(base::now()); });
    const std::scoped_lock lock(losses_mutex_);
    current.recent_errors = base::merge_recent_errors(current.recent_errors, losses_);
    return current;
  }

 private:
  /// The source repairs a loss without failing, and it must leave a trace all the same.
  void note_loss(const std::string& loss) {
    const base::RecentError error{base::unix_ms(),
                                  "changes were lost, and every table is copied again, because " + loss,
                                  "replicas recover by themselves. Each hook has a gap to accept"};
    const std::scoped_lock lock(losses_mutex_);
    losses_ = base::merge_recent_errors(losses_, {error});
  }

  /// Everything that must hold before we change anything in the database, or disturb whoever has the slot now.
  Result<PublicationState> check_right_to_run(Connection& control, const stream::Mark& last, FoundServer& server,
                                              const std::stop_token& stop) {
    WT_TRY(last.origin ? check_slot_name(*last.origin, options_) : check_hand_over(control, options_));
    const bool checks_identities = last.origin && !options_.take_over;
    if (checks_identities) WT_TRY(recognise_server(control, options_, last, server, stop));
    WT_ASSIGN(PublicationState publication, read_publication(control, options_.publication));
    WT_TRY(check_publication(publication, options_));
    WT_TRY(check_slot_owner(control, options_, last.origin || publication.owner));
    if (checks_identities) WT_TRY(check_node_identity(last, server.slot, publication, options_));
    WT_ASSIGN(const bool evicted, evict_predecessor(control, options_));
    if (evicted) return publication;
    const base::Error refusal = slot_is_in_use(publication, options_).error();
    // Only in a cluster can the other reader be a node that has not yet learnt that it was replaced.
    if (!client_.instance().empty() || (last.origin && server.slot.confirmed > last.lsn)) second_copy_ = refusal;
    return base::Failure(refusal);
  }

  /// While another process has the lease, this one is its standby.
  Result<bool> await_lease(const std::stop_token& stop) {
    const std::jthread standby([this](const std::stop_token& done) {
      std::atomic<bool> is_current;
      if (base::sleep_for(done, kStandbyDelay)) run_standby(client_, options_, done, is_current);
    });
    return lease_.acquire(stop, board_);
  }

  Result<> attempt(const std::stop_token& stop) {
    if (second_copy_) return base::Failure(*second_copy_);
    WT_ASSIGN(const bool elected, await_lease(stop));
    if (!elected) return {};
    WT_ASSIGN(Connection control, Connection::open(options_.url, stop));
    // A copy's barrier must be flushed, and need not wait for a standby.
    WT_TRY(control.run("set synchronous_commit = local; set default_transaction_read_only = off"));
    WT_ASSIGN(const std::vector<base::Error> blockers, check_server(control, options_));
    if (!blockers.empty()) return base::Failure(blockers.front());
    WT_ASSIGN(FoundServer server, look_at_server(control, options_));
    WT_ASSIGN(const auto writer, LogWriter::open(client_, options_.spec, stop));
    const stream::Mark last = writer->recovered().total();
    WT_ASSIGN(const PublicationState publication, check_right_to_run(control, last, server, stop));

    // The publication must be older than the slot, or the slot's first changes cannot be decoded.
    WT_TRY(own_publication(control, publication, options_));
    WT_TRY(writer->claim());
    WT_ASSIGN(WalStream stream, WalStream::connect(control.url(), options_, stop));
    std::jthread slot_watch([&, url = control.url(), pid = control.backend_pid()](const std::stop_token& done) {
      watch_slot_creation(options_, url, pid, board_, done);
    });
    WT_ASSIGN(const SlotRecovery recovery,
              find_recovery({client_, options_, control, stream, *writer}, server.origin, publication.exists));
    slot_watch = {};
    if (!recovery.loss.empty()) note_loss(recovery.loss);
    control.set_statement_timeout(kControlTimeout);

    Result<> outcome = capture(control, std::move(stream), *writer, recovery, stop);
    if (outcome || !is_history_lost(outcome.error())) return outcome;
    if (outcome.error().message == kOtherWal && !options_.take_over && may_be_restored(*last.origin, server.origin))
      return restored_server(options_.spec.name, server.origin, "has other WAL than the log was made from");
    WT_TRY(
        record_loss(client_, options_, *writer, recovery.origin, recovery.last_transaction, outcome.error().message));
    return outcome;
  }

  Result<> capture(Connection& control, WalStream stream, LogWriter& writer, const SlotRecovery& recovery,
                   const std::stop_token& stop) {
    WT_TRY(stream.start(options_, CaptureEpoch::start_position(recovery).origin(), binary_until_.has_value()));
    const std::unique_ptr<SourceDatabase> database = make_sql_database(control, options_);
    WalFeed feed(options_, control, std::move(stream), stop);
    WT_ASSIGN(const auto epoch,
              CaptureEpoch::begin({client_, options_, *database, feed, writer, board_, stop}, recovery));
    Capture& capture = epoch->capture();
    Result<> outcome = capture.run([&]() -> Result<bool> {
      // Once a mark is durable, the log records this server, so the takeover is complete.
      if (writer.durable_spans() > 0) options_.take_over = false;
      if (!binary_until_ || writer.durable_lsn() <= *binary_until_) return lease_.is_held();
      binary_until_.reset();
      return false;
    });
    return outcome || !is_oversized_row(outcome.error()) ? outcome : switch_to_binary(capture, outcome.error());
  }

  /// A value's text can be twice as long as its binary form, and may well be one that a rule leaves out.
  base::Failure switch_to_binary(const Capture& capture, const base::Error& error) {
    const std::optional<Begin>& open = capture.stream_position().transaction();
    if (!std::exchange(binary_until_, open ? open->commit_lsn : capture.stream_position().reached()))
      return base::Failure(error);
    return base::fail("PostgreSQL cannot send a row of more than 1 GB, which is most likely in table {}",
                      capture.last_described().text())
        .fix(
            "put the large columns in exclude_columns or the table in exclude_tables. Then have the tables copied "
            "again "
            "with SELECT pg_drop_replication_slot({});",
            base::pg::quote_text(options_.slot));
  }

  const stream::Client client_;
  Options options_;
  stream::GroupLease lease_;
  base::StatusBoard board_;
  mutable std::mutex losses_mutex_;
  base::RecentErrors losses_;
  /// Set if this node is a copy of another that reads the slot. The refusal is permanent, or this copy would take the
  /// slot while the original restarts.
  std::optional<base::Error> second_copy_;
  /// The stream is read in binary form, which is far slower, until the log has passed this.
  std::optional<schemas::Lsn> binary_until_;
};

Result<schemas::Position> read_present(const stream::Client& client, const Options& options) {
  WT_ASSIGN(const int64_t end, client.offset_at({stream::marks_topic(options.spec.name), 0}, stream::kLatest));
  WT_ASSIGN(const stream::MarkState marks, stream::read_marks(client, options.spec.name, end));
  if (!marks.origin()) return base::fail("the source has never run");
  WT_ASSIGN(Connection connection, Connection::open(options.url));
  connection.set_statement_timeout(kControlTimeout);
  WT_TRY(check_slot_name(*marks.origin(), options));
  WT_ASSIGN(FoundServer server, look_at_server(connection, options));
  // The LSNs of another timeline, or of a copy of the server, say nothing of ours.
  if (server.origin.timeline != marks.origin()->timeline) return base::fail("the timeline has changed");
  WT_TRY(recognise_server(connection, options, marks.total(), server, {}));
  WT_ASSIGN(const base::pg::Rows rows, connection.run("select pg_current_wal_flush_lsn() - 1"));
  return schemas::Position{marks.origin()->generation, schemas::parse_lsn(rows.view(0, 0)).value_or(schemas::Lsn())};
}

}  // namespace

std::optional<schemas::Position> find_current_position(const stream::Client& client, const Options& options) {
  const Result<schemas::Position> present = read_present(client, options);
  if (present) return *present;
  base::log_warn(
      "source {}: a new hook starts at the end of the log, and gets any changes that wait in the slot, because {}",
      options.spec.name, present.error().message);
  return std::nullopt;
}

std::unique_ptr<base::Worker> make_source(stream::Client client, Options options) {
  return std::make_unique<PostgresSource>(std::move(client), std::move(options));
}

}  // namespace connectors::postgres
