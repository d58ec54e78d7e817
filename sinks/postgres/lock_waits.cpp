#include "sinks/postgres/lock_waits.h"

#include "base/postgres/connection.h"
#include "base/text/duration_text.h"
#include "base/text/text.h"

namespace sinks::postgres {
namespace {

using base::Result;
using base::pg::Connection;
using base::pg::Rows;
using database::SessionWait;

constexpr base::Seconds kInspectTimeout{5};
constexpr size_t kShownQueryBytes = 200;

// A wait for a row is a wait for a transaction, while holding a lock on the row itself.
constexpr const char* kOwnSessionQuery = R"(
  select extract(epoch from clock_timestamp() - query_start)::bigint, query,
         (select relation::regclass::text from pg_locks
          where pid = $1 and relation is not null and (not granted or locktype = 'tuple') limit 1)
  from pg_stat_activity where pid = $1 and state = 'active')";

// The end of the queue is the session that has to act. A prepared transaction has the process id 0. A role sees the
// state and query of its own sessions only, unless it has pg_read_all_stats.
constexpr const char* kLockHolderQuery = R"(
  with recursive queue (waiter, pid, depth) as (
    select $1::int, unnest(pg_blocking_pids($1)), 1
    union select pid, unnest(pg_blocking_pids(pid)), depth + 1 from queue where depth < 8)
  select pid, usename, application_name, state, extract(epoch from clock_timestamp() - xact_start)::bigint, query, waiter
  from queue left join pg_stat_activity using (pid) order by depth desc, xact_start limit 1)";

// All locks of a prepared transaction share the virtual transaction of its lock on its own id.
constexpr const char* kPreparedHolderQuery = R"(
  select gid, extract(epoch from clock_timestamp() - prepared)::bigint
  from pg_locks wanted
  join pg_locks held on held.pid is null and held.locktype = wanted.locktype
    and (held.relation = wanted.relation or held.transactionid = wanted.transactionid)
  join pg_locks own on own.pid is null and own.virtualtransaction = held.virtualtransaction
  join pg_prepared_xacts on transaction = own.transactionid
  where wanted.pid = $1 and not wanted.granted order by prepared limit 1)";

std::string query_start(std::string_view query) {
  std::vector<std::string> lines;
  for (const std::string_view line : base::split(query, '\n')) lines.emplace_back(base::trim(line));
  return base::abbreviate(base::trim(base::join(lines, " ")), kShownQueryBytes);
}

std::string age_text(const Rows& rows, int column) {
  return base::duration_text(static_cast<double>(rows.number(0, column)));
}

Result<base::Error> prepared_holder(Connection& connection, const std::string& waiter, const std::string& lock) {
  WT_ASSIGN(const Rows prepared, connection.run(kPreparedHolderQuery, {waiter}));
  if (prepared.empty())
    return base::transient("{}, held by a prepared transaction", lock).fix("see pg_prepared_xacts there").error();
  const std::string gid = base::pg::quote_text(prepared.view(0, 0));
  return base::transient("{}, held by the transaction that was prepared as {} {} ago", lock, gid, age_text(prepared, 1))
      .fix("have its owner finish it. If it is abandoned, run in the target: ROLLBACK PREPARED {};", gid)
      .error();
}

base::Error session_holder(const Rows& holder, const std::string& lock) {
  std::string message = fmt::format("{}, held by pid {} (user {}{})", lock, holder.text(0, 0), holder.text(0, 1),
                                    holder.view(0, 2).empty() ? "" : ", " + holder.text(0, 2));
  if (holder.is_null(0, 3)) {
    message += ", whose query only a member of pg_read_all_stats can see";
  } else {
    const bool is_active = holder.view(0, 3) == "active";
    if (!holder.is_null(0, 4)) message += fmt::format(", whose transaction began {} ago", age_text(holder, 4));
    message += fmt::format(". It is {}: {}", is_active ? "running" : holder.text(0, 3) + ", after",
                           query_start(holder.view(0, 5)));
  }
  return base::transient("{}", message)
      .fix("let that transaction end. To roll it back, run in the target: SELECT pg_terminate_backend({});",
           holder.text(0, 0))
      .error();
}

Result<std::optional<SessionWait>> inspect_session(const std::string& url, const std::string& pid,
                                                   const std::stop_token& stop) {
  WT_ASSIGN(Connection connection, Connection::open(url, stop));
  connection.set_statement_timeout(kInspectTimeout);
  WT_ASSIGN(const Rows own, connection.run(kOwnSessionQuery, {pid}));
  if (own.empty()) return std::nullopt;
  WT_ASSIGN(const Rows holder, connection.run(kLockHolderQuery, {pid}));
  if (holder.empty()) {
    return SessionWait{base::transient("the target has been at work on one statement for {}, as pid {}: {}",
                                       age_text(own, 0), pid, query_start(own.view(0, 1)))
                           .fix("unless the table is being copied, look at its triggers and the server's load")
                           .error()};
  }
  const std::string lock =
      fmt::format("it waits for a lock{} in the target", own.is_null(0, 2) ? "" : " on " + own.text(0, 2));
  if (holder.number(0, 0) != 0) return SessionWait{session_holder(holder, lock), true};
  WT_ASSIGN(base::Error reason, prepared_holder(connection, holder.text(0, 6), lock));
  return SessionWait{std::move(reason), true};
}

}  // namespace

database::InspectSession session_inspector(std::string url, int pid) {
  return [url = std::move(url), pid](const std::stop_token& stop) {
    return inspect_session(url, std::to_string(pid), stop);
  };
}

}  // namespace sinks::postgres
