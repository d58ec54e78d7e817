#include "connectors/postgres/slot_watch.h"

#include "base/tasks/worker.h"
#include "connectors/postgres/delay_finder.h"
#include "connectors/postgres/status_reporter.h"

namespace connectors::postgres {
namespace {

constexpr base::Seconds kSlotWatchInterval{1};

base::Result<std::vector<OpenTransaction>> find_awaited(std::optional<base::pg::Connection>& connection,
                                                        const std::string& url, int pid, const std::stop_token& stop) {
  if (!connection) {
    WT_ASSIGN(connection, base::pg::Connection::open(url, stop));
  }
  WT_ASSIGN(const bool waits, waits_for_transaction(*connection, pid));
  if (!waits) return std::vector<OpenTransaction>();
  return find_open_transactions(*connection);
}

}  // namespace

void watch_slot_creation(const Options& options, const std::string& url, int pid, base::StatusBoard& board,
                         const std::stop_token& stop) {
  const base::Instant began = base::now();
  std::optional<base::pg::Connection> connection;
  while (base::sleep_for(stop, kSlotWatchInterval)) {
    const base::Result<std::vector<OpenTransaction>> awaited = find_awaited(connection, url, pid, stop);
    if (!awaited) connection.reset();
    std::vector<base::Error> delays;
    // The younger ones may have begun since, and are not waited for.
    if (awaited && !awaited->empty())
      delays.push_back(wait_delay("the making of slot " + options.slot, base::now() - began, awaited->front()));
    if (base::now() - began > kStallTimeout) {
      board.set_error(
          base::transient(
              "PostgreSQL has not made slot {} ready in {} s. It waits for every transaction that was writing",
              options.slot, kStallTimeout.count())
              .fix("{}", delays.empty() ? "end the oldest of those in pg_stat_activity that have a backend_xid, or wait"
                                        : delays.front().fix)
              .error());
    }
    board.set_delays(std::move(delays));
  }
  board.set_delays({});
}

}  // namespace connectors::postgres
