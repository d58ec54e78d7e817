#include "connectors/postgres/startup/preflight.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/text/spelling.h"
#include "base/text/text.h"
#include "connectors/postgres/catalog/publication.h"
#include "connectors/postgres/slot/slot.h"
#include "schemas/evolution.h"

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
    current_setting('max_replication_slots')::int + 4, current_setting('max_wal_senders')::int + 4)";

void find_unmatched(const Options& options, const NameHistory& history, Inspection& inspection) {
  const std::vector<std::string>& names = history.present_names();
  std::set<std::string> patterns(options.spec.tables.begin(), options.spec.tables.end());
  for (const OutboxSpec& outbox : options.spec.outboxes) patterns.insert(outbox.table);
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(names, [&](const std::string& name) { return base::matches_glob(pattern, name); }))
      continue;
    Error error = fail("no table matches '{}'", pattern).error();
    error.fix = "check the spelling";
    if (const auto meant = base::near_miss(pattern, names)) error.fix += "; the nearest is " + *meant;
    (pattern.contains('*') ? inspection.warnings : inspection.unmatched).push_back(std::move(error));
  }
}

/// For outboxes, and tables with a `key`.
Result<> inspect_routing(Connection& connection, const Options& options, const PublicationState& publication,
                         Inspection& inspection) {
  for (TableFacts& table : inspection.tables) {
    // Only one that was created among the tables which the source selected has its first rows sent.
    bool was_no_outbox = !inspection.has_slot ||
                         (!table.published && !SourceSpec{.tables = publication.tables}.selects(table.schema.name));
    for (const schemas::TableSchema& logged : options.logged_tables) {
      if (logged.oid != table.schema.oid) continue;
      schemas::add_names_from(logged, table.logged);
      if (logged.name == table.schema.name) was_no_outbox = !logged.is_outbox;
    }
    options.spec.set_routing(table.logged);
    if (const Result<> fits = options.spec.check_routing(table.logged); !fits)
      inspection.blockers.push_back(fits.error());
    if (!table.logged.is_outbox || !was_no_outbox || table.problem) continue;
    const std::string name = base::pg::quote_name(table.schema.name.schema, table.schema.name.table);
    const Result<Rows> rows =
        connection.run(fmt::format("set local lock_timeout = '200ms'; select from {} limit 1", name));
    if (!rows && connection.sqlstate().empty()) return base::Failure(rows.error());
    if (!rows || rows->empty()) continue;
    inspection.warnings.push_back(
        fail("outbox {} has rows already, which will not be sent", table.schema.name.text())
            .fix("if nothing else has sent them, delete and insert them again once the source is streaming")
            .error());
  }
  return {};
}

/// A pooler in session mode may still not know the replication protocol.
Result<> check_replication_passes(Connection& connection, Provider provider) {
  if (!connection.is_pooled()) return {};
  const Result<Connection> stream = Connection::open(connection.url(), {}, Connection::Mode::kReplication);
  if (stream) return {};
  const std::string_view hint = direct_address_hint(provider);
  return fail("{} is a pooler, and no replication connection gets through it ({})", connection.label(),
              stream.error().message)
      .fix("{}", hint.empty() ? connection.direct_address_fix() : std::string(hint));
}

struct ServerCheck {
  ServerFacts facts;
  bool may_replicate = false;
  std::vector<Error> of_server;
  std::vector<Error> of_role;
};

Result<ServerCheck> examine_server(Connection& connection, const Options& options) {
  ServerCheck check;
  const auto add = [&](base::Failure failure) { check.of_server.push_back(std::move(failure).error()); };
  if (connection.server_version() < kOldestVersion) {
    add(fail("the server runs PostgreSQL {}", connection.server_version() / 10000).fix("upgrade it to 14 or later"));
    return check;
  }
  WT_ASSIGN(check.facts, read_server_facts(connection));
  WT_ASSIGN(const Rows rows, connection.run(kServerQuery, {options.slot, options.publication}));
  const Provider provider = check.facts.provider;
  const std::string& role = check.facts.role;
  if (rows.view(0, 0) != "logical")
    add(fail("wal_level is '{}', and capture needs 'logical'", rows.view(0, 0)).fix("{}", logical_wal_fix(provider)));
  if (rows.flag(0, 1)) add(fail("the server is a standby").fix("point the source at the primary"));
  if (!rows.flag(0, 3)) {
    add(fail("the server has no free replication slot")
            .fix("drop one that is unused, or {}", setting_fix(provider, "max_replication_slots", rows.view(0, 6))));
  }
  if (!rows.flag(0, 4))
    add(fail("the server has no free WAL sender").fix("{}", setting_fix(provider, "max_wal_senders", rows.view(0, 7))));
  check.may_replicate = rows.flag(0, 2);
  if (!check.may_replicate) {
    check.of_role.push_back(
        fail("role {} may not use replication", role).fix("run {}", replication_sql(provider, role)).error());
  }
  if (!rows.flag(0, 5)) {
    check.of_role.push_back(fail("role {} may not create a publication", role)
                                .fix("run GRANT CREATE ON DATABASE {} TO {};", check.facts.database, role)
                                .error());
  }
  if (!check.of_server.empty() || !check.may_replicate) return check;
  if (const Result<> passes = check_replication_passes(connection, provider); !passes)
    check.of_server.push_back(passes.error());
  return check;
}

/// Adds what the role lacks, to use the server and to publish the tables.
Result<> inspect_rights(Connection& connection, const Options& options, const ServerCheck& server,
                        const PublicationState& publication, bool managed, Inspection& inspection) {
  std::vector<TableFacts>& tables = inspection.tables;
  WT_TRY(fit_fixes_to_server(connection, tables));
  if (!tables.empty() && std::ranges::none_of(tables, &TableFacts::owned)) {
    WT_ASSIGN(inspection.admin_setup,
              plan_admin_setup(connection, options, server.facts, server.may_replicate, publication, tables));
    return {};
  }
  std::ranges::copy(server.of_role, std::back_inserter(inspection.blockers));
  for (TableFacts& table : tables) {
    if (table.problem) continue;
    table.problem = publishing_problem(table, options, managed);
    if (table.problem && !publication.exists) {
      table.problem->error.fix =
          "leave it out, or start the source, which then gives the statement by which an administrator publishes it";
    }
  }
  return {};
}

}  // namespace

Result<std::vector<Error>> check_server(Connection& connection, const Options& options) {
  WT_ASSIGN(ServerCheck check, examine_server(connection, options));
  std::ranges::move(check.of_role, std::back_inserter(check.of_server));
  return std::move(check.of_server);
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
  WT_ASSIGN(const ServerCheck server, examine_server(connection, options));
  inspection.blockers = server.of_server;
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
  WT_TRY(inspect_rights(connection, options, server, publication, managed, inspection));
  std::vector<Oid> oids;
  oids.reserve(inspection.tables.size());
  for (const TableFacts& table : inspection.tables) oids.push_back(table.relation.oid);
  WT_ASSIGN(const auto sizes, read_sizes(connection, oids));
  inspection.disk = disk_needed(inspection.tables, sizes, options.spec);
  WT_ASSIGN(const SlotState slot, read_slot(connection, options.slot));
  inspection.has_slot = slot.exists;
  find_unmatched(options, scan.names, inspection);
  WT_TRY(inspect_routing(connection, options, publication, inspection));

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
            .fix("{}", wal_limit_fix(server.facts.provider))
            .error());
  }
  return inspection;
}

}  // namespace connectors::postgres
