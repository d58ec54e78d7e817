#include "connectors/postgres/postgres_source.h"

#include "connectors/postgres/capture.h"
#include "connectors/postgres/preflight.h"
#include "connectors/postgres/publication.h"
#include "connectors/postgres/slot.h"
#include "schemas/seat.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Connection;

class PostgresSource : public base::Worker {
 public:
  PostgresSource(base::kafka::Cluster cluster, Options options)
      : cluster_(std::move(cluster)),
        options_(std::move(options)),
        seat_(cluster_, options_.spec.group(), options_.spec.name),
        board_("source " + options_.spec.name) {}

  void run(std::stop_token stop) override {
    base::supervise(stop, board_, [&] { return attempt(stop); });
    seat_.leave();
  }

  [[nodiscard]] base::WorkerStatus status() const override { return board_.snapshot(); }

 private:
  /// Everything that must hold before we disturb whoever has the slot now.
  Result<PublicationState> check_right_to_run(Connection& control, const schemas::MarkState& marks,
                                              const schemas::Origin& origin) {
    WT_ASSIGN(const std::vector<base::Error> blockers, check_server(control, options_));
    if (!blockers.empty()) return base::Failure(blockers.front());
    if (marks.origin()) WT_TRY(check_origin(*marks.origin(), origin, options_));
    WT_ASSIGN(PublicationState publication, read_publication(control, options_.publication));
    WT_TRY(check_publication(publication, options_));
    if (marks.origin() && !publication.exists) {
      return history_lost(fmt::format("publication {} no longer exists", options_.publication));
    }
    WT_ASSIGN(const SlotState slot, read_slot(control, options_.slot));
    const bool ours = marks.origin() || publication.owner || options_.take_over;
    if (slot.active_pid != 0 && !ours) {
      return base::fail("process {} of the server is streaming replication slot {}", slot.active_pid, options_.slot)
          .fix("set the source's `slot` to another name, or pass --take-over");
    }
    return publication;
  }

  Result<> attempt(const std::stop_token& stop) {
    WT_ASSIGN(const bool elected, seat_.take(stop, board_));
    if (!elected) return {};
    WT_ASSIGN(Connection control, Connection::open(options_.url, stop));
    // A copy's barrier must be flushed, and need not wait for a standby.
    WT_TRY(control.run("set synchronous_commit = local"));
    WT_ASSIGN(const schemas::Origin origin, read_origin(control, options_));
    WT_ASSIGN(const auto writer, LogWriter::open(cluster_, options_.spec, stop));
    WT_ASSIGN(const PublicationState publication, check_right_to_run(control, writer->recovered(), origin));

    // The publication must be older than the slot, or the slot's first changes cannot be decoded.
    WT_TRY(own_publication(control, publication, options_));
    WT_TRY(evict_predecessor(control, options_));
    options_.take_over = false;
    WT_TRY(writer->claim());
    const schemas::MarkState& marks = writer->recovered();
    const auto resume_at = marks.origin() ? std::optional(marks.total().lsn) : std::nullopt;
    WT_ASSIGN(const schemas::Lsn start, open_slot(control, options_, resume_at));
    WT_ASSIGN(WalStream stream, WalStream::start(options_, start, stop));
    WT_TRY(writer->begin(origin, start));

    TableSet tables(options_, control, *writer, origin.database, !publication.exists || publication.owner);
    WT_TRY(tables.restore());
    WT_TRY(tables.survey());
    Capture capture(options_, control, stream, *writer, tables, board_, start, stop);
    return capture.run([&] { return seat_.is_held(); });
  }

  const base::kafka::Cluster cluster_;
  Options options_;
  schemas::Seat seat_;
  base::StatusBoard board_;
};

}  // namespace

std::unique_ptr<base::Worker> make_source(base::kafka::Cluster cluster, Options options) {
  return std::make_unique<PostgresSource>(std::move(cluster), std::move(options));
}

}  // namespace connectors::postgres
