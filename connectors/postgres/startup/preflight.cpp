#include "connectors/postgres/startup/preflight.h"

#include <algorithm>
#include <array>

#include "base/text/text.h"
#include "connectors/postgres/catalog/publication.h"
#include "connectors/postgres/slot/slot.h"

namespace connectors::postgres {
namespace {

using base::Error;
using base::fail;
using base::Result;
using base::pg::Connection;
using base::pg::Rows;

constexpr int kOldestVersion = 140000;
constexpr std::array kFixedVersions = {140018, 150013, 160009, 170005};

// Managed services grant replication through a role of their own.
constexpr const char* kServerQuery = R"(
  select current_setting('wal_level'), pg_is_in_recovery(),
    (select rolsuper or rolreplication from pg_roles where rolname = current_user)
      or exists (select from pg_roles where rolname = 'rds_replication' and pg_has_role(oid, 'member')),
    exists (select from pg_replication_slots where slot_name = $1)
      or (select count(*) from pg_replication_slots) < current_setting('max_replication_slots')::int,
    exists (select from pg_replication_slots where slot_name = $1 and active)
      or (select count(*) from pg_stat_replication) < current_setting('max_wal_senders')::int,
    exists (select from pg_publication where pubname = $2) or has_database_privilege(current_database(), 'create'),
    quote_ident(current_user), quote_ident(current_database()),
    current_setting('max_replication_slots')::int + 4, current_setting('max_wal_senders')::int + 4)";

void find_unmatched(const Options& options, const NameHistory& history, Inspection& inspection) {
  const std::vector<std::string>& names = history.present_names();
  for (const std::string& pattern : options.spec.tables) {
    if (std::ranges::any_of(names, [&](const std::string& name) { return base::matches_glob(pattern, name); }))
      continue;
    Error error = fail("no table matches '{}'", pattern).error();
    if (!names.empty()) error.fix = fmt::format("check the spelling; the nearest is {}", base::nearest(pattern, names));
    (pattern.contains('*') ? inspection.warnings : inspection.unmatched).push_back(std::move(error));
  }
}

/// A pooler in session mode may still not know the replication protocol.
Result<> check_replication_passes(Connection& connection) {
  if (!connection.is_pooled()) return {};
  const Result<Connection> stream = Connection::open(connection.url(), {}, Connection::Mode::kReplication);
  if (stream) return {};
  return fail("{} is a pooler, and no replication connection gets through it ({})", connection.label(),
              stream.error().message)
      .fix("{}", connection.direct_address_fix());
}

}  // namespace

Result<std::vector<Error>> check_server(Connection& connection, const Options& options) {
  std::vector<Error> found;
  const auto add = [&](base::Failure failure) { found.push_back(std::move(failure).error()); };
  if (connection.server_version() < kOldestVersion) {
    add(fail("the server runs PostgreSQL {}", connection.server_version() / 10000).fix("upgrade it to 14 or later"));
    return found;
  }
  WT_ASSIGN(const Rows rows, connection.run(kServerQuery, {options.slot, options.publication}));
  const auto setting = [](std::string_view name, std::string_view value) {
    return fmt::format("run ALTER SYSTEM SET {} = {}; and restart PostgreSQL", name, value);
  };
  if (rows.view(0, 0) != "logical") {
    add(fail("wal_level is '{}', and capture needs 'logical'", rows.view(0, 0))
            .fix("{}", setting("wal_level", "logical")));
  }
  if (rows.flag(0, 1)) add(fail("the server is a standby").fix("point the source at the primary"));
  if (!rows.flag(0, 2)) {
    add(fail("role {} may not use replication", rows.view(0, 6))
            .fix("run ALTER ROLE {} REPLICATION;", rows.view(0, 6)));
  }
  if (!rows.flag(0, 3)) {
    add(fail("the server has no free replication slot")
            .fix("drop one that is unused, or {}", setting("max_replication_slots", rows.view(0, 8))));
  }
  if (!rows.flag(0, 4)) {
    add(fail("the server has no free WAL sender").fix("{}", setting("max_wal_senders", rows.view(0, 9))));
  }
  if (!rows.flag(0, 5)) {
    add(fail("role {} may not create a publication", rows.view(0, 6))
            .fix("run GRANT CREATE ON DATABASE {} TO {};", rows.view(0, 7), rows.view(0, 6)));
  }
  if (const Result<> passes = found.empty() ? check_replication_passes(connection) : Result<>(); !passes)
    found.push_back(passes.error());
  return found;
}

Result<> check_hand_over(Connection& connection, const Options& options) {
  const SourceSpec& spec = options.spec;
  const std::string& predecessor = spec.format->traits().predecessor;
  if (predecessor.empty() || spec.copy_at_first_start) return {};
  WT_ASSIGN(const SlotState slot, read_slot(connection, options.slot));
  WT_ASSIGN(const PublicationState publication, read_publication(connection, options.publication));
  if (slot.exists && !slot.invalidated && publication.exists) return {};
  return fail("{}, so the source cannot go on where {} stopped",
              !slot.exists       ? fmt::format("replication slot {} does not exist", options.slot)
              : slot.invalidated ? fmt::format("PostgreSQL has invalidated replication slot {}", options.slot)
                                 : fmt::format("publication {} does not exist", options.publication),
              predecessor)
      .fix("set `slot` and `publication` to {}'s, or `snapshot: initial` to copy the tables", predecessor);
}

Result<Inspection> inspect(Connection& connection, const Options& options) {
  Inspection inspection;
  WT_ASSIGN(inspection.blockers, check_server(connection, options));
  if (connection.server_version() < kOldestVersion) return inspection;

  WT_ASSIGN(PublicationState publication, read_publication(connection, options.publication));
  const bool managed = publication.is_managed();
  if (options.owner.cluster_id.empty()) publication.owner.reset();
  if (const Result<> usable = check_publication(publication, options); !usable) {
    inspection.blockers.push_back(usable.error());
  }
  if (const Result<> possible = check_hand_over(connection, options); !possible) {
    inspection.blockers.push_back(possible.error());
  }
  WT_ASSIGN(CatalogScan scan, scan_catalog(connection, options));
  if (const Result<> counted = check_table_count(scan.tables.size()); !counted && !publication.exists) {
    inspection.blockers.push_back(counted.error());
    return inspection;
  }
  inspection.tables = std::move(scan.tables);
  inspection.unmatched_rules = scan.names.unmatched_rules(options.spec);
  inspection.warnings = scan.names.lapsed_rules(options.spec);
  for (const auto& [name, excluded_as] : scan.withheld)
    inspection.warnings.push_back(withheld_error(name, excluded_as));
  std::vector<Oid> oids;
  for (TableFacts& table : inspection.tables) {
    if (!table.problem) table.problem = publishing_problem(table, options, managed);
    oids.push_back(table.relation.oid);
  }
  WT_ASSIGN(const auto sizes, read_sizes(connection, oids));
  inspection.disk = disk_needed(inspection.tables, sizes, options.spec);
  WT_ASSIGN(const SlotState slot, read_slot(connection, options.slot));
  inspection.has_slot = slot.exists;
  find_unmatched(options, scan.names, inspection);

  if (const int version = connection.server_version(); std::ranges::any_of(
          kFixedVersions, [&](int fixed) { return version / 10000 == fixed / 10000 && version < fixed; })) {
    inspection.warnings.push_back(
        fail("PostgreSQL {}.{} can leave changes out of the stream if a table is published while it is written",
             version / 10000, version % 10000)
            .fix("update it to at least 14.18, 15.13, 16.9 or 17.5")
            .error());
  }
  WT_ASSIGN(
      const Rows limit,
      connection.run("select current_setting('max_slot_wal_keep_size'), current_setting('synchronous_standby_names')"));
  if (limit.view(0, 1).contains('*')) {
    inspection.warnings.push_back(fail("synchronous_standby_names has *, so PostgreSQL may take Waltide for a standby "
                                       "and make commits wait for it")
                                      .fix("list the standbys by name")
                                      .error());
  }
  if (limit.view(0, 0) == "-1") {
    inspection.warnings.push_back(
        fail("max_slot_wal_keep_size is unlimited, so while Waltide is stopped its slot can fill the server's disk")
            .fix("set a limit that the disk can hold, such as ALTER SYSTEM SET max_slot_wal_keep_size = '50GB';")
            .error());
  }
  return inspection;
}

}  // namespace connectors::postgres
