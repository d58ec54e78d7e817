#include "connectors/postgres/catalog.h"

#include <algorithm>
#include <ranges>

#include "base/encoding.h"
#include "base/text.h"
#include "connectors/postgres/table_extras.h"
#include "connectors/postgres/types.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Connection;
using base::pg::Rows;

constexpr int kStrictIdentityVersion = 180000;

// Nothing here takes a lock on a user's table, as pg_partition_tree() would, so a survey never waits behind DDL.
// `members` pairs each table with itself and its partitions. An index is the identity if PostgreSQL would use it.
// Attaching a table updates all its columns but the system's, so one with a column that was written by the same command
// as those was created as a partition. A transaction that updates a row and rolls back overwrites its cmin, and leaves
// an xmax, which the slot's catalog_xmin keeps from being frozen away.
constexpr const char* kTablesQuery = R"(
  with recursive tables as (
    select c.oid, n.nspname, c.relname, c.relkind, c.relowner, c.relnamespace, c.relpersistence
    from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where c.oid >= 16384 and ($2::oid = 0 or c.oid = $2::oid) and c.relkind in ('r', 'p') and not c.relispartition
      and c.relpersistence <> 't' and n.nspname <> 'information_schema'
      and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')
  ), members(root, oid, attached) as (
    select oid, oid, '' from tables
    union all
    select m.root, i.inhrelid, i.xmin::text from members m join pg_inherits i on i.inhparent = m.oid
    join pg_class c on c.oid = i.inhrelid and c.relispartition
  )
  select t.oid, t.nspname, t.relname, t.relkind = 'p', pg_has_role(t.relowner, 'usage'),
    has_table_privilege(t.oid, 'select') and has_schema_privilege(t.relnamespace, 'usage'),
    row_security_active(t.oid), quote_ident(current_user),
    (select coalesce(
        case when p.puballtables then 'all' end,
        (select 'schema ' || s.objid || ' ' || d.xmin from pg_depend s, pg_depend d
         where s.classid = to_regclass('pg_catalog.pg_publication_namespace') and s.refobjid = t.relnamespace
           and s.refclassid = 'pg_namespace'::regclass
           and exists (select from pg_depend o where (o.classid, o.objid, o.refobjid) = (s.classid, s.objid, p.oid))
           and d.classid = 'pg_class'::regclass and d.objid = t.oid and d.refclassid = 'pg_namespace'::regclass),
        (select 'table ' || oid from pg_publication_rel where prpubid = p.oid and prrelid = t.oid)) || ' ' || p.xmin
     from pg_publication p where p.pubname = $1),
    json_agg(json_build_object(
      'oid', c.oid, 'name', c.oid::regclass::text, 'kind', c.relkind, 'file', c.relfilenode,
      'attached', m.attached, 'numbered', c.relnatts,
      'untouched', c.relfilenode in (0, c.oid) and c.relispartition and exists (
        select from pg_attribute own, pg_attribute system where own.attrelid = c.oid and own.attnum > 0
          and system.attrelid = c.oid and system.attnum = -1 and own.xmin = system.xmin and own.cmin = system.cmin
          and own.xmax = '0' and system.xmax = '0'),
      'filled', (select json_agg(attname) from pg_attribute where attrelid = c.oid and atthasmissing),
      'constraint', (select oid from pg_constraint where conrelid = c.oid and contype = 'p'),
      'order', (select json_agg(attcollation order by attnum) from pg_index join pg_attribute on attrelid = indrelid and attnum = any(indkey)
                where indrelid = c.oid and case c.relreplident when 'i' then indisreplident else indisprimary end),
      'heirs', c.relkind = 'r' and c.relhassubclass and exists (select from pg_inherits where inhparent = c.oid),
      'logged', c.relpersistence = 'p', 'full', c.relreplident = 'f',
      'key', (select json_agg(a.attname order by k.place)
              from pg_index i, unnest(i.indkey) with ordinality k(attnum, place), pg_attribute a
              where i.indrelid = c.oid and i.indimmediate and i.indisvalid and k.place <= i.indnkeyatts
                and case c.relreplident when 'i' then i.indisreplident when 'n' then false else i.indisprimary end
                and a.attrelid = c.oid and a.attnum = k.attnum)) order by c.oid <> t.oid, c.oid)
  from tables t join members m on m.root = t.oid join pg_class c on c.oid = m.oid
  group by t.oid, t.nspname, t.relname, t.relkind, t.relowner, t.relnamespace
  order by t.nspname, t.relname)";

constexpr const char* kColumnsQuery = R"(
  select a.attrelid, a.attnum, a.attname, a.atttypid, a.atttypmod, format_type(a.atttypid, a.atttypmod),
    case when a.atthasmissing then array_to_string(a.attmissingval, '') end, a.xmin,
    (select case when $2 and d.adrelid not in (select relation from pg_locks where mode = 'AccessExclusiveLock' and relation is not null)
            then coalesce(pg_get_expr(d.adbin, d.adrelid), '') else '' end
     from pg_attrdef d where a.attgenerated <> '' and d.adrelid = a.attrelid and d.adnum = a.attnum),
    to_json(array(
      select distinct d.classid || ':' || d.objid from pg_depend d
      where d.refclassid = 'pg_class'::regclass and d.refobjid = a.attrelid and d.refobjsubid = a.attnum
        and (d.classid in ('pg_attrdef'::regclass, 'pg_constraint'::regclass)
             or d.classid = 'pg_class'::regclass and exists (select from pg_index where indexrelid = d.objid))
      order by 1))
  from pg_attribute a where a.attrelid = any($1::oid[]) and a.attnum > 0 and not a.attisdropped
  order by a.attrelid, a.attnum)";

// Any change to a row gives it a new xmin. A new xmin without a change only costs a look at the tables.
constexpr const char* kDigestQuery = R"(
  with lasting as (select oid, xmin from pg_class where oid >= 16384 and relpersistence <> 't')
  select count(*) || ' ' || coalesce(sum(hashtext(xmin::text)), 0), pg_current_snapshot() from (
    select xmin from lasting
    union all select xmin from pg_attribute where attrelid >= 16384 and attnum > 0 and attrelid in (select oid from lasting)
    union all select xmin from pg_index where indrelid in (select oid from lasting)
    union all select xmin from pg_type where oid >= 16384 and not pg_is_other_temp_schema(typnamespace)
    union all select xmin from pg_attrdef where adrelid in (select oid from lasting)
    union all select xmin from pg_constraint where conrelid in (select oid from lasting)
    union all select xmin from pg_sequence where seqrelid in (select oid from lasting)
    union all select xmin from pg_enum
    union all select xmin from pg_inherits
    union all select xmin from pg_namespace
    union all select xmin from pg_auth_members
    union all select '1'::xid from pg_roles where rolname = current_user and (rolsuper or rolbypassrls)
    union all select xmin from pg_depend where classid = to_regclass('pg_catalog.pg_publication_namespace')
    union all select xmin from pg_publication
    union all select xmin from pg_publication_rel) rows)";

TableProblem mendable(std::string message, const std::string& sql, std::string_view alternative = "") {
  return {{base::ErrorKind::kPermanent, std::move(message), fmt::format("{}run {}", alternative, sql)}, sql};
}

std::optional<TableProblem> access_problem(const Rows& rows, int row, const base::Json& members) {
  const std::string& name = members.items()[0]["name"].text();
  const std::string role = rows.text(row, 7);
  for (const base::Json& member : members.items()) {
    if (member["kind"].text() == "f")
      return TableProblem{base::fail("{} is a foreign table, whose changes are in no WAL", member["name"].text())
                              .fix("add {} to exclude_tables", name)
                              .error()};
    if (!member["logged"].boolean()) {
      return TableProblem{base::fail("{} is unlogged, so its changes are in no WAL", member["name"].text())
                              .fix("run ALTER TABLE {} SET LOGGED; or add it to exclude_tables", member["name"].text())
                              .error()};
    }
  }
  if (!rows.flag(row, 5)) {
    return mendable(fmt::format("role {} may not read table {}", role, name),
                    fmt::format("GRANT USAGE ON SCHEMA {} TO {}; GRANT SELECT ON {} TO {};",
                                base::pg::quote_name(rows.view(row, 1)), role, name, role));
  }
  if (rows.flag(row, 6)) {
    return mendable(fmt::format("row-level security hides rows of table {} from role {}", name, role),
                    fmt::format("ALTER ROLE {} BYPASSRLS;", role));
  }
  return std::nullopt;
}

/// Sets the key and what depends on it. `members` is the table and then its partitions.
void settle_identity(TableFacts& table, const base::Json& members) {
  const base::Json& root = members.items()[0];
  schemas::TableSchema& schema = table.schema;
  std::vector<std::string> key = root["key"].texts();
  // A generated column is not published, so it cannot be part of an event's key.
  const auto unpublished =
      std::ranges::find_if(key, [&](const std::string& name) { return !schema.find_column(name); });
  const std::string generated = unpublished == key.end() ? "" : *unpublished;
  if (!generated.empty()) key.clear();
  for (const std::string& name : key) schema.key.push_back(*schema.find_column(name));
  table.relation.full_identity = root["full"].boolean();
  for (RelationColumn& column : table.relation.columns) {
    column.in_identity = table.relation.full_identity || std::ranges::count(key, column.name) > 0;
  }
  // While a key was dropped, rows could share it. And under another collation, a copy's ranges hold other rows.
  table.fingerprint.key = base::Json::array({base::Json::array_of(key), root["constraint"], root["order"]}).dump();
  for (ColumnPrint& column : table.fingerprint.columns)
    column.in_key = key.empty() || std::ranges::count(key, column.name) > 0;

  std::string lacking;
  for (const base::Json& member : members.items()) {
    const bool is_root = &member == &root;
    if (!is_root && member["kind"].text() == "p") continue;
    if (member["full"].boolean()) continue;
    table.full_identity_sql += fmt::format("{}ALTER TABLE {} REPLICA IDENTITY FULL;",
                                           table.full_identity_sql.empty() ? "" : " ", member["name"].text());
    if (lacking.empty() && (key.empty() || member["key"].texts() != key)) lacking = member["name"].text();
  }
  schema.has_old_rows = table.full_identity_sql.empty();
  if (lacking.empty() || table.problem) return;
  if (!generated.empty()) {
    table.problem =
        mendable(fmt::format("the key of table {} has generated column {}, which PostgreSQL does not publish", lacking,
                             generated),
                 table.full_identity_sql, "give it a primary key of ordinary columns, or ");
  } else {
    table.problem = mendable(
        fmt::format("table {} has no usable replica identity, so publishing it would make its updates and deletes fail",
                    lacking),
        table.full_identity_sql, "give it a primary key that is not deferrable, or ");
  }
}

/// On version 18 the identity of a published table must not take in a column that is not published.
void check_generated_identity(TableFacts& table, const base::Json& members) {
  for (const base::Json& member : members.items()) {
    const std::vector<std::string> key = member["key"].texts();
    for (const schemas::GeneratedColumn& column : table.schema.generated) {
      if (table.problem || (!member["full"].boolean() && std::ranges::count(key, column.name) == 0)) continue;
      table.problem = {base::fail("the replica identity of table {} takes in generated column {}, so publishing it "
                                  "would make its updates and deletes fail",
                                  member["name"].text(), column.name)
                           .fix("give it REPLICA IDENTITY DEFAULT and a primary key of ordinary columns")
                           .error()};
    }
  }
}

/// For a table whose updates and deletes would fail if it were published at identity FULL.
void forgo_full_identity(TableFacts& table) {
  const std::string sql = std::exchange(table.full_identity_sql, {});
  if (sql.empty() || !table.problem || table.problem->sql != sql) return;
  table.problem->sql.clear();
  table.problem->error.fix = "give it a primary key of ordinary columns that is not deferrable";
}

/// Notes the partitions, and what they say of the columns. `members` is the table and then its partitions.
void add_partitions(TableFacts& table, const base::Json& members) {
  for (const base::Json& member : members.items() | std::views::drop(1)) {
    table.fingerprint.partitions.push_back(
        {member["oid"].text(), member["file"].text(), member["attached"].text(), member["untouched"].boolean()});
    const std::vector<std::string> filled = member["filled"].texts();
    for (ColumnPrint& column : table.fingerprint.columns) {
      if (std::ranges::count(filled, column.name) == 0) continue;
      column.filled = true;
      if (const auto place = table.schema.find_column(column.name)) table.fills[*place] = {};
    }
  }
}

std::string rule_print(const ColumnRule* rule) {
  if (rule == nullptr) return "";
  if (rule->action == ColumnRule::Action::kExclude) return std::string(kExcludedRule);
  std::string print = fmt::format("mask {} ", static_cast<int>(rule->action));
  base::append_hex(print, base::hmac_sha256(rule->argument, "waltide").substr(0, sizeof(uint64_t)));
  return print;
}

Result<> add_column(TableFacts& table, const Rows& rows, int row, const TypeCatalog& types, const SourceSpec& spec) {
  WT_ASSIGN(const base::Json dependents, base::Json::parse(rows.view(row, 9)));
  const auto type = static_cast<Oid>(rows.number(row, 3));
  schemas::TableSchema& schema = table.schema;
  ColumnPrint& print = table.fingerprint.columns.emplace_back(
      ColumnPrint{.number = static_cast<int32_t>(rows.number(row, 1)),
                  .name = rows.text(row, 2),
                  .type = rows.text(row, 5),
                  .definition = rows.text(row, 7),
                  .rule = rule_print(rule_for(spec.column_rules, schema.name, rows.view(row, 2))),
                  .generated = !rows.is_null(row, 8),
                  .filled = !rows.is_null(row, 6),
                  .dependents = dependents.texts()});
  types.collect(type, schema.types, print.labels);
  if (print.generated) {
    schema.generated.push_back({print.name, print.type, rows.text(row, 8), schema.columns.size()});
    return {};
  }
  types.classify(type, schema.columns.emplace_back(schemas::Column{print.name, print.type}));
  table.relation.columns.push_back({print.name, type, static_cast<int32_t>(rows.number(row, 4))});
  table.fills.push_back({print.filled ? schemas::Cell::State::kText : schemas::Cell::State::kNull, rows.text(row, 6)});
  return {};
}

Result<> add_columns(Connection& connection, std::vector<TableFacts>& tables, const SourceSpec& spec,
                     bool with_expressions) {
  std::vector<Oid> oids;
  std::map<Oid, TableFacts*> by_oid;
  for (TableFacts& table : tables) {
    oids.push_back(table.relation.oid);
    by_oid[table.relation.oid] = &table;
  }
  WT_ASSIGN(const Rows rows, connection.run(kColumnsQuery, {oid_array(oids), with_expressions ? "t" : "f"}));
  std::vector<Oid> type_oids(rows.size());
  for (int row = 0; row < rows.size(); ++row) type_oids[row] = static_cast<Oid>(rows.number(row, 3));
  WT_ASSIGN(const TypeCatalog types, TypeCatalog::load(connection, type_oids));
  for (int row = 0; row < rows.size(); ++row) {
    WT_TRY(add_column(*by_oid.at(static_cast<Oid>(rows.number(row, 0))), rows, row, types, spec));
  }
  return {};
}

Result<std::vector<TableFacts>> read_tables(Connection& connection, const Options& options, Oid only,
                                            bool with_expressions) {
  WT_ASSIGN(const Rows rows, connection.run(kTablesQuery, {options.publication, std::to_string(only)}));
  std::vector<TableFacts> tables;
  std::vector<base::Json> members;
  for (int row = 0; row < rows.size(); ++row) {
    const schemas::TableName name{rows.text(row, 1), rows.text(row, 2)};
    if (!options.spec.selects(name)) continue;
    WT_ASSIGN(base::Json family, base::Json::parse(rows.view(row, 9)));
    const auto oid = static_cast<Oid>(rows.number(row, 0));
    const base::Json& root = family.items()[0];
    tables.push_back({.schema = {.name = name, .has_heirs = root["heirs"].boolean()},
                      .relation = {.oid = oid, .name = name},
                      .fingerprint = {.oid = oid,
                                      .membership = rows.text(row, 8),
                                      .always_member = !rows.is_null(row, 8) && !rows.view(row, 8).starts_with("table"),
                                      .storage = root["file"].text(),
                                      .numbered = static_cast<int32_t>(root["numbered"].integer())},
                      .partitioned = rows.flag(row, 3),
                      .published = !rows.is_null(row, 8),
                      .owned = rows.flag(row, 4),
                      .problem = access_problem(rows, row, family)});
    members.push_back(std::move(family));
  }
  WT_TRY(add_columns(connection, tables, options.spec, with_expressions));
  for (size_t i = 0; i < tables.size(); ++i) {
    add_partitions(tables[i], members[i]);
    const bool strict = connection.server_version() >= kStrictIdentityVersion;
    if (strict) check_generated_identity(tables[i], members[i]);
    settle_identity(tables[i], members[i]);
    if (strict && !tables[i].schema.generated.empty()) forgo_full_identity(tables[i]);
  }
  return tables;
}

Result<std::vector<TableFacts>> read_in_full(Connection& connection, const Options& options, Oid only) {
  WT_ASSIGN(std::vector<TableFacts> tables, read_tables(connection, options, only, true));
  WT_TRY(add_extras(connection, tables));
  for (TableFacts& table : tables) {
    const Result<Projection> projection = Projection::plan(table.schema, options.spec.column_rules);
    table.logged = projection ? logged_schema(*projection, options.spec) : table.schema;
    if (!projection) table.problem = {projection.error()};
  }
  return tables;
}

}  // namespace

Result<std::vector<TableFacts>> describe_tables(Connection& connection, const Options& options, Oid only) {
  return read_tables(connection, options, only, false);
}

Result<std::vector<TableFacts>> survey_tables(Connection& connection, const Options& options, Oid only) {
  // An expression is printed under a lock on its table.
  WT_TRY(connection.run("begin isolation level repeatable read read only; set local lock_timeout = '200ms'"));
  Result<std::vector<TableFacts>> tables = read_in_full(connection, options, only);
  const Result<Rows> ended = connection.run("rollback");
  if (tables && !ended) return base::Failure(ended.error());
  return tables;
}

schemas::TableSchema logged_schema(const Projection& projection, const SourceSpec& spec) {
  schemas::TableSchema schema = projection.schema();
  schema.has_old_rows = schema.has_old_rows || (spec.complete_rows && !schema.keyless());
  return schema;
}

std::optional<TableProblem> exposure(const TableFacts& table, const std::set<int32_t>& hidden) {
  for (const ColumnPrint& column : table.fingerprint.columns) {
    if (!column.rule.empty() || !hidden.contains(column.number)) continue;
    return TableProblem{
        base::fail("a column that was masked or excluded is now called {}.{}, and no rule covers that",
                   table.schema.name.text(), column.name)
            .fix("put its new name in mask_columns or exclude_columns, or remove its old name to let it through")
            .error()};
  }
  return std::nullopt;
}

Result<CatalogDigest> catalog_digest(Connection& connection) {
  WT_ASSIGN(const Rows rows, connection.run(kDigestQuery));
  WT_ASSIGN(Snapshot snapshot, Snapshot::parse(rows.view(0, 1)));
  return CatalogDigest{rows.text(0, 0), std::move(snapshot)};
}

Result<schemas::TableSchema> describe_relation(Connection& connection, const Relation& relation,
                                               const schemas::TableSchema* known) {
  std::vector<Oid> oids;
  std::ranges::transform(relation.columns, std::back_inserter(oids), &RelationColumn::type);
  WT_ASSIGN(const TypeCatalog types, TypeCatalog::load(connection, oids));
  schemas::TableSchema schema{.name = relation.name, .has_old_rows = relation.full_identity};
  std::vector<std::string> labels;
  for (const RelationColumn& sent : relation.columns) {
    WT_ASSIGN(const Rows type,
              connection.run("select coalesce((select format_type(oid, $2) from pg_type where oid = $1), 'text')",
                             {std::to_string(sent.type), std::to_string(sent.modifier)}));
    if (sent.in_identity && !relation.full_identity) schema.key.push_back(schema.columns.size());
    types.classify(sent.type, schema.columns.emplace_back(schemas::Column{sent.name, type.text(0, 0)}));
    types.collect(sent.type, schema.types, labels);
  }
  if (known == nullptr) return schema;
  schema.has_heirs = known->has_heirs;

  // The stream tells neither the order of a key's columns nor, under FULL, the key at all.
  std::vector<size_t> known_key;
  for (const size_t column : known->key) {
    if (const auto index = schema.find_column(known->columns[column].name)) known_key.push_back(*index);
  }
  if (known_key.size() == known->key.size() &&
      (relation.full_identity || std::ranges::is_permutation(known_key, schema.key))) {
    schema.key = known_key;
  }
  if (schema.columns == known->columns) {
    schema.generated = known->generated;
    schema.extras = known->extras;
  }
  return schema;
}

}  // namespace connectors::postgres
