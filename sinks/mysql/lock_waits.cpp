#include "sinks/mysql/lock_waits.h"

#include "sinks/mysql/connection.h"

namespace sinks::mysql {
namespace {

using base::Result;
using database::SessionWait;
using database::TextRows;

constexpr const char* kOwnStateQuery =
    "select time, coalesce(state, '') from information_schema.processlist where id = {} and command <> 'Sleep'";

// Each gives the connection ids of the holders. They need the PROCESS privilege, and the performance schema's need
// SELECT on it too.
constexpr const char* kMariadbRowLockQuery = R"(
  select holder.trx_mysql_thread_id from information_schema.innodb_lock_waits
  join information_schema.innodb_trx waiter on waiter.trx_id = requesting_trx_id
  join information_schema.innodb_trx holder on holder.trx_id = blocking_trx_id where waiter.trx_mysql_thread_id = {})";
constexpr const char* kMysqlRowLockQuery = R"(
  select holder.processlist_id from performance_schema.data_lock_waits
  join performance_schema.threads waiter on waiter.thread_id = requesting_thread_id
  join performance_schema.threads holder on holder.thread_id = blocking_thread_id where waiter.processlist_id = {})";
constexpr const char* kTableLockQuery = R"(
  select holder.processlist_id from performance_schema.metadata_locks wanted
  join performance_schema.metadata_locks held using (object_type, object_schema, object_name)
  join performance_schema.threads waiter on waiter.thread_id = wanted.owner_thread_id
  join performance_schema.threads holder on holder.thread_id = held.owner_thread_id
  where wanted.lock_status = 'PENDING' and held.lock_status = 'GRANTED' and holder.thread_id <> waiter.thread_id
    and waiter.processlist_id = {})";

constexpr const char* kHolderQuery =
    "select id, user, time, left(info, 200) from information_schema.processlist where id in ({}) order by time desc";

Result<std::optional<SessionWait>> inspect_session(const Url& url, uint64_t session, const std::stop_token& stop) {
  WT_ASSIGN(const auto connection, Connection::open(url, stop));
  WT_ASSIGN(const TextRows own, connection->query({fmt::format(fmt::runtime(kOwnStateQuery), session)}));
  if (own.empty()) return std::nullopt;
  const std::string state = own[0][1].value_or("");
  const bool awaits_table = state.starts_with("Waiting for") && state.ends_with("lock");
  const char* holders = awaits_table               ? kTableLockQuery
                        : connection->is_mariadb() ? kMariadbRowLockQuery
                                                   : kMysqlRowLockQuery;
  const Result<TextRows> holder =
      connection->query({fmt::format(fmt::runtime(kHolderQuery), fmt::format(fmt::runtime(holders), session))});
  if (holder && !holder->empty()) {
    const auto field = [&](size_t column) { return holder->front()[column].value_or(""); };
    return SessionWait{
        base::transient(
            "it waits for a lock in the target, held by connection {} (user {}), which has been {} for {} s{}",
            field(0), field(1), field(3).empty() ? "idle" : "running", field(2),
            field(3).empty() ? "" : ": " + field(3))
            .fix("let that transaction end. To roll it back, run in the target: KILL {};", field(0))
            .error(),
        true};
  }
  return SessionWait{
      base::transient("its statement in the target has run for {} s, as connection {}, in the state '{}'",
                      own[0][0].value_or("0"), session, state)
          .fix("{}", holder && !awaits_table
                         ? "unless the table is being copied, look at its triggers and the server's load"
                         : "look there for a session that holds a lock. With the PROCESS privilege, and SELECT on a "
                           "performance_schema that is on, Waltide names it")
          .error(),
      awaits_table};
}

}  // namespace

database::InspectSession session_inspector(Url url, uint64_t session) {
  return [url = std::move(url), session](const std::stop_token& stop) { return inspect_session(url, session, stop); };
}

}  // namespace sinks::mysql
