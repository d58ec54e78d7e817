#include "connectors/postgres/startup/admin_setup.h"

#include <algorithm>
#include <set>

#include "connectors/postgres/catalog/types.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Rows;

// One row for each table of $1, in that order. A schema is whole if $1 has all of its tables.
constexpr const char* kTableRightsQuery = R"(
  with selected as (select * from unnest($1::oid[]) with ordinality s(oid, place)),
  partial as (
    select distinct relnamespace from pg_class c
    where relkind in ('r', 'p') and not relispartition and not exists (select from selected s where s.oid = c.oid)
      and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e'))
  select quote_ident(nspname), quote_ident(relname), quote_ident(pg_get_userbyid(relowner)),
    has_table_privilege(c.oid, 'select') and has_schema_privilege(n.oid, 'usage'), row_security_active(c.oid),
    n.oid not in (select relnamespace from partial)
  from selected s left join pg_class c on c.oid = s.oid left join pg_namespace n on n.oid = relnamespace order by place)";

/// What is missing. All names are quoted.
struct MissingRights {
  bool replication = false;
  bool publication = false;
  std::string bypass_sql;
  std::set<std::string> schemas;        ///< Those in which to grant.
  std::set<std::string> whole_schemas;  ///< Those of them in which the source selects every table.
  std::set<std::string> owners;         ///< Of the tables in the whole schemas.
  std::set<std::string> single_tables;  ///< The unreadable tables of the other schemas.
  std::vector<std::string> identity_sql;
  std::set<std::string> unpublished;
  bool publishes_partitioned = false;
  bool is_any_table_ready = false;
};

constexpr std::string_view kNextStatement = "\n    ";

/// A long list goes on in further lines.
std::string name_list(const std::set<std::string>& names) {
  constexpr size_t kWidth = 80;
  std::string list;
  size_t line_start = 0;
  for (const std::string& name : names) {
    if (!list.empty() && list.size() - line_start + name.size() > kWidth) {
      list += fmt::format(",{}  ", kNextStatement);
      line_start = list.size();
    } else if (!list.empty()) {
      list += ", ";
    }
    list += name;
  }
  return list;
}

bool lacks_only_identity(const TableFacts& table) {
  return table.problem && !table.problem->sql.empty() && table.problem->sql == table.full_identity_sql;
}

/// Notes what the table of `row` lacks, and takes its problem, unless no statement solves that.
void note_table(MissingRights& missing, TableFacts& table, const Rows& rights, int row, const ServerFacts& server) {
  const bool needs_identity = lacks_only_identity(table);
  if (table.problem && !needs_identity && table.problem->kind > TableProblem::Kind::kNoAccess) return;
  const std::string schema = rights.text(row, 0);
  const std::string name = schema + "." + rights.text(row, 1);
  const bool is_whole = rights.flag(row, 5);
  if (is_whole) missing.owners.insert(rights.text(row, 2));
  const bool may_read = rights.flag(row, 3);
  // A role that is being set up may be able to read the present tables, and yet not the sequences or later tables.
  if (!may_read || missing.publication) {
    missing.schemas.insert(schema);
    if (is_whole) missing.whole_schemas.insert(schema);
  }
  if (!may_read && !is_whole) missing.single_tables.insert(name);
  if (needs_identity) missing.identity_sql.push_back(table.full_identity_sql);
  if (!table.published) {
    // Without ONLY, its children would be published too, though they may be excluded or have no identity.
    missing.unpublished.insert((table.schema.has_children ? "ONLY " : "") + name);
    missing.publishes_partitioned = missing.publishes_partitioned || table.partitioned;
  }
  missing.is_any_table_ready = missing.is_any_table_ready || (table.published && !table.problem);
  if (rights.flag(row, 4)) {
    missing.bypass_sql = bypass_row_security_sql(server.provider, server.version, server.role);
    if (missing.bypass_sql.empty() && table.problem && table.problem->kind == TableProblem::Kind::kRowsHidden) return;
  }
  table.problem.reset();
}

std::vector<std::string> grant_statements(const MissingRights& missing, const ServerFacts& server) {
  std::vector<std::string> statements;
  const auto grant = [&](const std::string& start, const std::set<std::string>& names, std::string_view end = "") {
    if (!names.empty()) statements.push_back(fmt::format("{} {}{} TO {};", start, name_list(names), end, server.role));
  };
  if (missing.replication) statements.push_back(replication_sql(server.provider, server.role));
  if (!missing.bypass_sql.empty()) statements.push_back(missing.bypass_sql);
  grant("GRANT USAGE ON SCHEMA", missing.schemas);
  grant("GRANT SELECT ON ALL TABLES IN SCHEMA", missing.whole_schemas);
  grant("GRANT SELECT ON", missing.single_tables);
  grant("GRANT SELECT ON ALL SEQUENCES IN SCHEMA", missing.schemas);
  const std::string defaults = fmt::format("ALTER DEFAULT PRIVILEGES FOR ROLE {} IN SCHEMA", name_list(missing.owners));
  grant(defaults, missing.whole_schemas, " GRANT SELECT ON TABLES");
  grant(defaults, missing.whole_schemas, " GRANT SELECT ON SEQUENCES");
  return statements;
}

/// `found` has the publication's quoted name, and its publish_via_partition_root.
std::vector<std::string> publishing_statements(const MissingRights& missing, const Rows& found,
                                               std::string_view more_options) {
  std::vector<std::string> statements = missing.identity_sql;
  const std::string_view name = found.view(0, 0);
  const std::string tables = name_list(missing.unpublished);
  if (missing.publication) {
    statements.push_back(fmt::format("CREATE PUBLICATION {}{}{}{}  WITH (publish_via_partition_root = true{});", name,
                                     tables.empty() ? "" : " FOR TABLE ", tables, kNextStatement, more_options));
  } else if (!tables.empty()) {
    if (missing.publishes_partitioned && !found.flag(0, 1))
      statements.push_back(fmt::format("ALTER PUBLICATION {} SET (publish_via_partition_root = true);", name));
    statements.push_back(fmt::format("ALTER PUBLICATION {} ADD TABLE {};", name, tables));
  }
  if (missing.identity_sql.empty()) return statements;
  // No table may be published if it did not get its identity, and the application queues behind a wait for a lock.
  statements.insert(statements.begin(), "BEGIN; SET LOCAL lock_timeout = '2s';");
  statements.emplace_back("COMMIT;");
  return statements;
}

}  // namespace

Result<std::optional<AdminSetup>> plan_admin_setup(base::pg::Connection& connection, const Options& options,
                                                   const ServerFacts& server, bool may_replicate,
                                                   const PublicationState& publication,
                                                   std::vector<TableFacts>& tables) {
  std::vector<Oid> oids;
  oids.reserve(tables.size());
  for (const TableFacts& table : tables) oids.push_back(table.relation.oid);
  WT_ASSIGN(const Rows rights, connection.run(kTableRightsQuery, {oid_array(oids)}));
  WT_ASSIGN(const Rows found,
            connection.run("select quote_ident($1), (select pubviaroot from pg_publication where pubname = $1::name)",
                           {options.publication}));
  MissingRights missing{.replication = !may_replicate, .publication = !publication.exists};
  for (int row = 0; row < rights.size(); ++row) {
    if (!rights.is_null(row, 0)) note_table(missing, tables[row], rights, row, server);
  }
  std::vector<std::string> statements = grant_statements(missing, server);
  std::ranges::move(publishing_statements(missing, found, generated_columns_option(connection)),
                    std::back_inserter(statements));
  if (statements.empty()) return std::optional<AdminSetup>();

  AdminSetup setup{base::fail("role {} owns none of the tables, and lacks what it needs to capture them", server.role)
                       .fix("have an administrator run this in database {}:", server.database)
                       .error(),
                   !may_replicate || !missing.is_any_table_ready};
  for (const std::string& statement : statements) setup.error.fix += fmt::format("{}{}", kNextStatement, statement);
  return std::optional(std::move(setup));
}

}  // namespace connectors::postgres
