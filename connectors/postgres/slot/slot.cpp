#include "connectors/postgres/slot/slot.h"

#include <algorithm>

#include "base/crypto/crc32c.h"
#include "base/logging/log.h"
#include "base/postgres/advisory_lock.h"
#include "base/text/encoding.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Connection;
using base::pg::Rows;

constexpr int kFailoverSlotsVersion = 170000;
constexpr uint64_t kWalPageBytes = 8192;
constexpr uint64_t kLongRecordBytes = 512 << 10;

constexpr const char* kSlotQuery = R"(
  select coalesce(plugin = 'pgoutput' and database = current_database(), false), wal_status = 'lost', active_pid,
    confirmed_flush_lsn, greatest(pg_current_wal_lsn() - restart_lsn, 0),
    application_name, wait_event = 'WaitForStandbyConfirmation', pg_current_wal_flush_lsn(),
    (extract(epoch from clock_timestamp()) * 1000)::bigint
  from pg_replication_slots left join pg_stat_activity on pid = active_pid where slot_name = $1)";

constexpr const char* kOriginQuery = R"(
  select system_identifier, current_database(), pg_postmaster_start_time(),
    case when not pg_is_in_recovery() then ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint end
  from pg_control_system())";

constexpr std::string_view kEvictQuery = R"(
  set local role none;
  select pg_terminate_backend(active_pid, 5000) from pg_replication_slots
  where slot_name in ({}, {}) and active and database = current_database())";

/// In the background the server flushes whole pages, and so stops within a record. The rest of it can take many
/// seconds.
schemas::Lsn whole_wal_end(schemas::Lsn flushed) {
  if (flushed.value % kWalPageBytes != 0) return flushed;
  return schemas::Lsn(flushed.value - std::min(flushed.value, kLongRecordBytes));
}

}  // namespace

std::string backlog_slot_name(const std::string& slot) {
  return fmt::format("waltide_backlog_{:08x}", base::crc32c(slot));
}

std::string reader_name(const Owner& owner) { return "waltide " + owner.cluster_id; }

Result<SlotState> read_slot(Connection& connection, const std::string& name) {
  WT_ASSIGN(const Rows rows, connection.run_prepared({kSlotQuery, {name}}));
  if (rows.empty()) return SlotState();
  return SlotState{.exists = true,
                   .usable_here = rows.flag(0, 0),
                   .invalidated = rows.flag(0, 1),
                   .active_pid = static_cast<int>(rows.number(0, 2)),
                   .reader = rows.text(0, 5),
                   .confirmed = schemas::parse_lsn(rows.view(0, 3)).value_or(schemas::Lsn()),
                   .held_bytes = static_cast<uint64_t>(rows.number(0, 4)),
                   .awaits_standby = rows.flag(0, 6),
                   .wal_end = whole_wal_end(schemas::parse_lsn(rows.view(0, 7)).value_or(schemas::Lsn())),
                   .clock_ms = rows.number(0, 8)};
}

Result<stream::Origin> read_origin(Connection& connection, const Options& options) {
  WT_ASSIGN(const Rows rows, connection.run(kOriginQuery));
  stream::Origin origin{.log_id = base::random_hex(8),
                        .system_id = rows.text(0, 0),
                        .database = rows.text(0, 1),
                        .slot = options.slot,
                        .timeline = static_cast<uint32_t>(rows.number(0, 3)),
                        .started = rows.text(0, 2),
                        .address = connection.label()};
  for (const std::string& server : base::pg::split_hosts(options.url)) {
    WT_ASSIGN(origin.addresses.emplace_back(), base::pg::describe_url(server));
  }
  return origin;
}

Result<> check_slot_name(const stream::Origin& logged, const Options& options) {
  if (logged.slot == options.slot) return {};
  return base::fail("the topics of source {} belong to the pipeline that reads slot {}, not {}", options.spec.name,
                    logged.slot, options.slot)
      .fix(
          "use another --data-dir or source name; if you renamed this pipeline, give it back its `name`; if you named "
          "its slot, name the same again");
}

Result<bool> evict_predecessor(Connection& connection, const Options& options) {
  WT_ASSIGN(const bool seized,
            base::pg::take_over_lock(connection, "the reader of slot " + options.slot, options.take_over));
  if (!seized) return false;
  const Result<Rows> ended = connection.run(fmt::format(kEvictQuery, base::pg::quote_text(options.slot),
                                                        base::pg::quote_text(backlog_slot_name(options.slot))));
  if (!ended) return base::within(ended.error(), "cannot end the process that streams slot {}", options.slot);
  return true;
}

Result<SlotState> renew_slot(Connection& connection, const Options& options, const SlotState& old) {
  base::log_info("source {}: creating replication slot {}, which waits for transactions that are writing",
                 options.spec.name, options.slot);
  Result<Rows> done = old.exists ? connection.run("select pg_drop_replication_slot($1)", {options.slot}) : Rows();
  if (done) {
    done = connection.run(fmt::format("select pg_create_logical_replication_slot($1, 'pgoutput'{})",
                                      connection.server_version() >= kFailoverSlotsVersion ? ", failover => true" : ""),
                          {options.slot});
  }
  if (!done) return base::within(done.error(), "cannot create replication slot {}", options.slot);
  return read_slot(connection, options.slot);
}

}  // namespace connectors::postgres
