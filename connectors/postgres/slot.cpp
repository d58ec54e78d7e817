#include "connectors/postgres/slot.h"

#include "base/encoding.h"
#include "base/log.h"
#include "base/postgres_lock.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Connection;
using base::pg::Rows;

constexpr const char* kSlotQuery = R"(
  select coalesce(plugin = 'pgoutput' and database = current_database(), false), wal_status = 'lost', active_pid,
    confirmed_flush_lsn, greatest(pg_current_wal_lsn() - restart_lsn, 0)
  from pg_replication_slots where slot_name = $1)";

constexpr const char* kEvictQuery = R"(
  select pg_terminate_backend(active_pid, 5000) from pg_replication_slots
  where slot_name = $1 and active and database = current_database())";

}  // namespace

base::Failure history_lost(std::string_view reason) {
  return base::fail("{}, so changes since the last event in the log may be lost, and the source will not skip them",
                    reason)
      .fix(
          "start the pipeline over: run `waltide drop`, use a new --data-dir, and set `existing: replace` on its "
          "database sinks");
}

Result<SlotState> read_slot(Connection& connection, const std::string& name) {
  WT_ASSIGN(const Rows rows, connection.run(kSlotQuery, {name}));
  if (rows.empty()) return SlotState();
  return SlotState{.exists = true,
                   .usable_here = rows.flag(0, 0),
                   .invalidated = rows.flag(0, 1),
                   .active_pid = static_cast<int>(rows.number(0, 2)),
                   .confirmed = schemas::parse_lsn(rows.view(0, 3)).value_or(schemas::Lsn()),
                   .held_bytes = static_cast<uint64_t>(rows.number(0, 4))};
}

Result<schemas::Origin> read_origin(Connection& connection, const Options& options) {
  WT_ASSIGN(const Rows rows, connection.run("select system_identifier, current_database() from pg_control_system()"));
  return schemas::Origin{base::random_hex(8), rows.text(0, 0), rows.text(0, 1), options.slot};
}

Result<> check_slot_name(const schemas::Origin& logged, const Options& options) {
  if (logged.slot == options.slot) return {};
  return base::fail("the topics of source {} belong to the pipeline that reads slot {}, not {}", options.spec.name,
                    logged.slot, options.slot)
      .fix("use another --data-dir or source name; if you renamed this pipeline, give it back its `name`");
}

Result<> check_origin(const schemas::Origin& logged, const schemas::Origin& found, const Options& options) {
  WT_TRY(check_slot_name(logged, options));
  if (logged.system_id != found.system_id || logged.database != found.database) {
    return base::fail("the topics of source {} were filled from database {} of server {}, and this is {} of server {}",
                      options.spec.name, logged.database, logged.system_id, found.database, found.system_id)
        .fix("correct the source's URL, or use a new --data-dir to start over");
  }
  return {};
}

Result<> evict_predecessor(Connection& connection, const Options& options) {
  WT_TRY(base::pg::seize_lock(connection, "the reader of slot " + options.slot));
  const Result<Rows> ended = connection.run(kEvictQuery, {options.slot});
  if (!ended) return base::within(ended.error(), "cannot end the process that streams slot {}", options.slot);
  return {};
}

Result<schemas::Lsn> open_slot(Connection& connection, const Options& options, std::optional<schemas::Lsn> resume_at) {
  WT_ASSIGN(SlotState slot, read_slot(connection, options.slot));
  if (slot.exists && !slot.usable_here) {
    return base::fail("replication slot {} exists, but is not a pgoutput slot of this database", options.slot)
        .fix("set the source's `slot` to another name");
  }
  if (slot.invalidated)
    return history_lost(fmt::format("PostgreSQL has invalidated replication slot {}", options.slot));
  if (resume_at) {
    if (!slot.exists) return history_lost(fmt::format("replication slot {} no longer exists", options.slot));
    if (slot.confirmed > *resume_at) {
      return history_lost(fmt::format("replication slot {} is at {}, past the log's {}", options.slot,
                                      schemas::lsn_text(slot.confirmed), schemas::lsn_text(*resume_at)));
    }
    WT_ASSIGN(const Rows behind, connection.run("select pg_current_wal_lsn() < $1", {schemas::lsn_text(*resume_at)}));
    if (behind.flag(0, 0)) return history_lost("the database has gone back to before the end of the log");
    return *resume_at;
  }
  if (!slot.exists) {
    base::log_info("source {}: creating replication slot {}, which waits for transactions that are writing",
                   options.spec.name, options.slot);
    const Result<Rows> made =
        connection.run("select pg_create_logical_replication_slot($1, 'pgoutput')", {options.slot});
    if (!made) return base::within(made.error(), "cannot create replication slot {}", options.slot);
    WT_ASSIGN(slot, read_slot(connection, options.slot));
  }
  return slot.confirmed;
}

}  // namespace connectors::postgres
