#include "connectors/postgres/catalog/catalog.h"

#include <algorithm>
#include <ranges>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "connectors/postgres/catalog/digest.h"
#include "connectors/postgres/catalog/partitions.h"
#include "connectors/postgres/catalog/publication.h"
#include "connectors/postgres/catalog/schema_objects.h"
#include "connectors/postgres/catalog/table_problems.h"
#include "connectors/postgres/catalog/types.h"
#include "schemas/evolution.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Connection;
using base::pg::Rows;

// Nothing here takes a lock on a user's table, as pg_partition_tree() would, so a catalog scan never waits behind DDL.
// `members` pairs each table with itself and its partitions. An index is the identity if PostgreSQL would use it.
// Attaching a table updates all its columns but the system's, so one with a column that was written by the same command
// as those was created as a partition. A transaction that updates a row and rolls back overwrites its cmin, and leaves
// an xmax, which the slot's catalog_xmin keeps from being frozen away.
constexpr const char* kTablesQuery = R"(
  with recursive tables as (
    select c.oid, n.nspname, c.relname, c.relkind, c.relowner, c.relnamespace, c.relpersistence
    from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where c.oid between $2::oid and $3::oid and c.relkind in ('r', 'p') and not c.relispartition
      and c.relpersistence <> 't' and n.nspname <> 'information_schema'
      and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')
  ), members(root, oid, attached, parent) as (
    select oid, oid, '', 0::oid from tables
    union all
    select m.root, i.inhrelid, i.xmin::text, m.oid
    from members m join pg_inherits i on i.inhparent = m.oid and not i.inhdetachpending
    join pg_class c on c.oid = i.inhrelid and c.relispartition
  ), schema_entries as materialized (
    select objid, refclassid, refobjid from pg_depend where classid = to_regclass('pg_catalog.pg_publication_namespace')
  ), published_schemas(entry, namespace, publication) as materialized (
    select objid, s.refobjid, o.refobjid from schema_entries s join schema_entries o using (objid)
    where s.refclassid = 'pg_namespace'::regclass and o.refclassid = 'pg_publication'::regclass
  )
  select t.oid, t.nspname, t.relname, t.relkind = 'p', pg_has_role(t.relowner, 'usage'),
    (has_table_privilege(t.oid, 'select') and has_schema_privilege(t.relnamespace, 'usage')) is not false,
    row_security_active(t.oid), quote_ident(current_user),
    (select coalesce(
        case when p.puballtables then 'all' end,
        (select 'schema ' || s.entry || ' ' || d.xmin from published_schemas s, pg_depend d
         where (s.publication, s.namespace) = (p.oid, t.relnamespace)
           and d.classid = 'pg_class'::regclass and d.objid = t.oid and d.refclassid = 'pg_namespace'::regclass),
        (select 'table ' || oid from pg_publication_rel where prpubid = p.oid and prrelid = t.oid)) || ' ' || p.xmin
     from pg_publication p where p.pubname = $1),
    json_agg(json_build_object(
      'oid', c.oid, 'name', c.oid::regclass::text, 'kind', c.relkind, 'file', c.relfilenode,
      'attached', m.attached, 'numbered', c.relnatts, 'parent', m.parent, 'bound', pg_get_expr(c.relpartbound, 0),
      'by', (select json_agg(coalesce(attname, '') order by k.place)
             from pg_partitioned_table cross join unnest(partattrs) with ordinality k(number, place)
             left join pg_attribute on (attrelid, attnum) = (partrelid, number) where partrelid = c.oid),
      'untouched', c.relfilenode in (0, c.oid) and c.relispartition and exists (
        select from pg_attribute own, pg_attribute system where own.attrelid = c.oid and own.attnum > 0
          and system.attrelid = c.oid and system.attnum = -1 and own.xmin = system.xmin and own.cmin = system.cmin
          and own.xmax = '0' and system.xmax = '0'),
      'filled', (select json_object_agg(attname, array_to_string(attmissingval, '')) from pg_attribute
                 where c.relispartition and attrelid = c.oid and atthasmissing and not attisdropped),
      'constraint', (select oid from pg_constraint where conrelid = c.oid and contype = 'p'),
      'order', (select json_agg(attcollation order by attnum) from pg_index join pg_attribute on attrelid = indrelid and attnum = any(indkey)
                where indrelid = c.oid and case c.relreplident when 'i' then indisreplident else indisprimary end),
      'heirs', c.relkind = 'r' and c.relhassubclass and exists (select from pg_inherits where inhparent = c.oid),
      'row_security', c.relrowsecurity, 'logged', c.relpersistence = 'p', 'full', c.relreplident = 'f',
      'key', (select json_agg(a.attname order by k.place)
              from pg_index i, unnest(i.indkey) with ordinality k(attnum, place), pg_attribute a
              where i.indrelid = c.oid and i.indimmediate and i.indisvalid and k.place <= i.indnkeyatts
                and case c.relreplident when 'i' then i.indisreplident when 'n' then false else i.indisprimary end
                and a.attrelid = c.oid and a.attnum = k.attnum)) order by c.oid <> t.oid, c.oid),
    (select json_build_object(
        'name', quote_ident(pubname), 'via_root', pubviaroot, 'filtered', to_jsonb(r) ->> 'prqual' is not null,
        'columns', regexp_split_to_array(trim(to_jsonb(r) ->> 'prattrs', '[]'), '[, ]+'),
        'generated', to_jsonb(p) ->> 'pubgencols' = 's',
        'settings', concat_ws(' ', pubowner, pubviaroot, to_jsonb(p) ->> 'pubgencols'))
     from pg_publication p left join pg_publication_rel r on prpubid = p.oid and prrelid = t.oid where pubname = $1)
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
      order by 1)),
    a.attgenerated = 'v'
  from pg_attribute a where a.attrelid = any($1::oid[]) and a.attnum > 0 and not a.attisdropped
  order by a.attrelid, a.attnum)";

constexpr const char* kNamesQuery = R"(
  select c.oid, nspname, relname, relispartition, (select json_agg(inhparent) from pg_inherits where inhrelid = c.oid),
    (select json_object_agg(attnum, attname) from pg_attribute
     where $1 and attrelid = c.oid and attnum > 0 and not attisdropped),
    relkind = 'p' or relhassubclass
  from pg_class c join pg_namespace n on n.oid = relnamespace
  where c.oid >= 16384 and relkind in ('r', 'p', 'f') and relpersistence <> 't')";

// Each stored generated column, with each column that it reads in its table or in a partition, which can have an
// expression of its own.
constexpr const char* kGeneratedInputsQuery = R"(
  select distinct root.oid, nspname, root.relname, in_root.attnum, own.attname, input.attname
  from pg_attribute own join pg_attrdef e on (adrelid, adnum) = (own.attrelid, own.attnum)
  join pg_depend d on (classid, objid, refclassid, refobjid) = ('pg_attrdef'::regclass, e.oid, 'pg_class'::regclass, adrelid)
  join pg_attribute input on (input.attrelid, input.attnum) = (adrelid, refobjsubid) and input.attnum <> own.attnum
  join pg_class root on root.oid = coalesce(pg_partition_root(adrelid), adrelid)
  join pg_namespace n on n.oid = root.relnamespace
  join pg_attribute in_root on (in_root.attrelid, in_root.attname) = (root.oid, own.attname)
  where own.attgenerated = 's' and root.relpersistence <> 't' order by 1, 4, 6)";

constexpr const char* kDatabaseQuery = R"(
  select system_identifier || ' ' || (select oid from pg_database where datname = current_database()),
    case when not pg_is_in_recovery() then pg_current_wal_insert_lsn() end,
    (select json_agg(nspname) from pg_namespace n join pg_depend on classid = 'pg_namespace'::regclass and objid = n.oid
     where deptype = 'e' and nspname <> 'public')
  from pg_control_system())";

/// A table as the first query gives it.
struct Listing {
  TableFacts facts;
  TableCatalogInfo info;
};

/// A copy asks about one table for each of its chunks, so that plan is kept. It would not suit a query about them all.
Result<Rows> ask_about_tables(Connection& connection, base::pg::Statement query, bool is_about_one) {
  return is_about_one ? connection.run_prepared(std::move(query)) : connection.run(query.sql, query.parameters);
}

Result<std::vector<Listing>> list_tables(Connection& connection, const Options& options, Oid only) {
  constexpr Oid kFirstOfUsers = 16384;
  const std::string first = std::to_string(only == 0 ? kFirstOfUsers : only);
  const std::string last = std::to_string(only == 0 ? UINT32_MAX : only);
  WT_ASSIGN(const Rows rows,
            ask_about_tables(connection, {kTablesQuery, {options.publication, first, last}}, only != 0));
  std::vector<Listing> listings;
  for (int row = 0; row < rows.size(); ++row) {
    const schemas::TableName name{rows.text(row, 1), rows.text(row, 2)};
    const auto oid = static_cast<Oid>(rows.number(row, 0));
    TableCatalogInfo info{.role = rows.text(row, 7),
                          .may_read = rows.flag(row, 5),
                          .rows_are_hidden = rows.flag(row, 6),
                          .publication = base::Json::parse(rows.view(row, 10)).value_or(base::Json())};
    info.may_publish_generated = connection.server_version() >= kGeneratedColumnsVersion;
    WT_ASSIGN(info.members, base::Json::parse(rows.view(row, 9)));
    const base::Json& root = info.members.items()[0];
    TableFacts facts{.schema = {.name = name,
                                .has_children = root["heirs"].boolean(),
                                .row_security = root["row_security"].boolean(),
                                .oid = oid},
                     .relation = {.oid = oid, .name = name},
                     .fingerprint = {.oid = oid,
                                     .membership = rows.text(row, 8),
                                     .always_member = !rows.is_null(row, 8) && !rows.view(row, 8).starts_with("table"),
                                     .storage = root["file"].text(),
                                     .numbered = static_cast<int32_t>(root["numbered"].integer()),
                                     .publication_settings = info.publication["settings"].text()},
                     .partitioned = rows.flag(row, 3),
                     .published = !rows.is_null(row, 8),
                     .owned = rows.flag(row, 4)};
    listings.push_back({std::move(facts), std::move(info)});
  }
  return listings;
}

bool is_published_generated(const Listing& listing, const Rows& rows, int row) {
  return !rows.is_null(row, 8) && !rows.flag(row, 10) &&
         listing.info.publishes_generated(static_cast<int32_t>(rows.number(row, 1)));
}

/// A stored column that is generated from a hidden one would give that away, so it gets the same rule unless it has
/// one. It keeps the rule when its expression changes, since the stream may still have rows from before that.
Result<> hide_generated_columns(Connection& connection, const SourceSpec& spec, NameHistory& names) {
  if (spec.column_rules.empty() || connection.server_version() < kGeneratedColumnsVersion) return {};
  WT_ASSIGN(const Rows rows, connection.run(kGeneratedInputsQuery));
  for (int row = 0; row < rows.size(); ++row) {
    const auto table = static_cast<Oid>(rows.number(row, 0));
    const schemas::TableName name{rows.text(row, 1), rows.text(row, 2)};
    const std::string columns[] = {rows.text(row, 4), rows.text(row, 5)};
    const ColumnRules rules = names.rules_for(table, name, columns, spec);
    if (rules.contains(columns[0]) || !rules.contains(columns[1])) continue;
    names.hide_like(table, static_cast<int32_t>(rows.number(row, 3)), columns[0], columns[1]);
  }
  return {};
}

Result<> add_column(Listing& listing, const Rows& rows, int row, const TypeCatalog& types, const NameHistory& names) {
  WT_ASSIGN(const base::Json dependents, base::Json::parse(rows.view(row, 9)));
  const auto type = static_cast<Oid>(rows.number(row, 3));
  TableFacts& table = listing.facts;
  schemas::TableSchema& schema = table.schema;
  const auto rule = table.rules.find(rows.text(row, 2));
  ColumnFingerprint& print = table.fingerprint.columns.emplace_back(
      ColumnFingerprint{.number = static_cast<int32_t>(rows.number(row, 1)),
                        .name = rows.text(row, 2),
                        .type = types.spell(type, rows.text(row, 5)),
                        .definition = rows.text(row, 7),
                        .rule = rule == table.rules.end() ? "" : rule_fingerprint(rule->second),
                        .generated = !rows.is_null(row, 8) && !is_published_generated(listing, rows, row),
                        .has_missing_value = !rows.is_null(row, 6),
                        .dependents = dependents.texts(),
                        .type_oid = type});
  std::vector<schemas::UserType> own_types;
  types.collect(type, own_types, print.labels);
  types.collect(type, schema.types, print.labels);
  if (!rows.is_null(row, 8)) {
    schema.generated.push_back(
        {print.name, print.type, rows.text(row, 8), schema.columns.size(), rows.flag(row, 10), !print.generated});
  }
  if (print.generated) return {};
  check_row_types(table, print, own_types, names);
  if (print.rule.empty() && types.misprints_money(type)) block_for_nested_money(table, print);
  schemas::Column column{print.name, print.type};
  types.classify(type, column);
  if (column.money_digits) print.type += fmt::format(" with {} digits", *column.money_digits);
  if (print.rule == kExcludedRule && !listing.info.lists(print.number)) return {};
  if (const schemas::UserType* labels = schemas::enum_of(schema, column)) {
    for (size_t at = 0; at < labels->label_oids.size(); ++at)
      print.enum_labels[std::to_string(labels->label_oids[at])] = labels->parts[at];
  }
  schema.columns.push_back(std::move(column));
  schema.identities.push_back(
      {print.number, type, print.has_missing_value ? std::optional(rows.text(row, 6)) : std::nullopt});
  table.relation.columns.push_back({print.name, type, static_cast<int32_t>(rows.number(row, 4))});
  return {};
}

/// Adds all that the columns and partitions say, and any problem.
Result<> complete(Connection& connection, std::vector<Listing>& listings, const SourceSpec& spec,
                  const NameHistory& names, bool with_expressions) {
  std::vector<Oid> oids;
  std::map<Oid, Listing*> by_oid;
  for (Listing& listing : listings) {
    oids.push_back(listing.facts.relation.oid);
    by_oid[oids.back()] = &listing;
  }
  WT_ASSIGN(
      const Rows rows,
      ask_about_tables(connection, {kColumnsQuery, {oid_array(oids), with_expressions ? "t" : "f"}}, oids.size() == 1));
  std::vector<Oid> type_oids(rows.size());
  for (int row = 0; row < rows.size(); ++row) type_oids[row] = static_cast<Oid>(rows.number(row, 3));
  WT_ASSIGN(const TypeCatalog types, TypeCatalog::load(connection, type_oids));
  for (int row = 0; row < rows.size(); ++row) {
    Listing& listing = *by_oid.at(static_cast<Oid>(rows.number(row, 0)));
    const std::string column[] = {rows.text(row, 2)};
    listing.facts.rules.merge(names.rules_for(listing.facts.relation.oid, listing.facts.schema.name, column, spec));
    WT_TRY(add_column(listing, rows, row, types, names));
  }
  for (auto& [facts, info] : listings) {
    names.describe(facts.relation.oid, facts.schema);
    add_partitions(facts, info.members);
    check_partition_rules(facts, info, names, spec);
    check_table(facts, info, connection.server_version());
  }
  return {};
}

/// The tables that are published already, and then the oldest, are the ones that stay.
void refuse_surplus(std::vector<TableFacts>& tables) {
  const Result<> counted = check_table_count(tables.size());
  if (counted) return;
  std::vector<TableFacts*> ranked(tables.size());
  std::ranges::transform(tables, ranked.begin(), [](TableFacts& table) { return &table; });
  std::ranges::sort(ranked, {},
                    [](const TableFacts* table) { return std::pair(!table->published, table->relation.oid); });
  for (TableFacts* table : ranked | std::views::drop(kMaxTables)) {
    if (!table->problem || table->problem->kind < TableProblem::Kind::kUnpublishable)
      table->problem = {counted.error()};
  }
}

Result<CatalogScan> read_scan(Connection& connection, const Options& options, NameHistory names) {
  const SourceSpec& spec = options.spec;
  WT_ASSIGN(const CatalogNames present, read_names(connection, spec));
  WT_ASSIGN(CatalogDigest digest, catalog_digest(connection, {}));
  CatalogScan scan{.names = std::move(names), .digest = std::move(digest.text)};
  scan.names.observe(present, spec);
  WT_TRY(hide_generated_columns(connection, spec, scan.names));
  WT_ASSIGN(std::vector<Listing> listings, list_tables(connection, options, 0));
  std::erase_if(listings, [&](const Listing& listing) {
    const Relation& relation = listing.facts.relation;
    if (!scan.names.selects(relation.oid, relation.name, spec)) return true;
    const std::optional<schemas::TableName> other = scan.names.excluded_as(relation.oid, relation.name, spec);
    if (other) scan.withheld[relation.name] = *other;
    return other.has_value();
  });
  WT_TRY(complete(connection, listings, spec, scan.names, true));
  scan.tables.reserve(listings.size());
  for (Listing& listing : std::exchange(listings, {})) scan.tables.push_back(std::move(listing.facts));
  WT_TRY(add_schema_objects(connection, scan.tables));
  for (TableFacts& table : scan.tables) {
    const Result<Projection> projection = Projection::plan(table.schema, table.rules);
    table.logged = projection ? logged_schema(*projection, spec) : table.schema;
    if (!projection) table.problem = {projection.error()};
    // An outbox cannot be copied, so the source must wait for it instead.
    if (!projection || !spec.writes_avro || table.logged.is_outbox) continue;
    if (const auto avro = spec.format->avro_schemas(table.logged, spec.name); !avro)
      table.problem = {.error = avro.error(), .kind = TableProblem::Kind::kBlocked};
  }
  refuse_surplus(scan.tables);
  return scan;
}

}  // namespace

Result<CatalogNames> read_names(Connection& connection, const SourceSpec& spec) {
  WT_ASSIGN(const Rows database, connection.run(kDatabaseQuery));
  const std::vector<std::string> extension_schemas = json_texts(database, 0, 2);
  CatalogNames names{.database = database.text(0, 0),
                     .lsn = schemas::parse_lsn(database.view(0, 1)).value_or(schemas::Lsn()),
                     .extension_schemas = {extension_schemas.begin(), extension_schemas.end()}};
  WT_ASSIGN(const Rows rows,
            connection.run(kNamesQuery, {spec.column_rules.empty() && spec.exclude_tables.empty() ? "f" : "t"}));
  for (int row = 0; row < rows.size(); ++row) {
    CatalogNames::Table table{
        static_cast<Oid>(rows.number(row, 0)), {rows.text(row, 1), rows.text(row, 2)}, rows.flag(row, 3)};
    table.is_parent = rows.flag(row, 6);
    for (const std::string& oid : json_texts(rows, row, 4))
      table.parents.push_back(base::parse_number<Oid>(oid).value_or(0));
    const base::Json columns = base::Json::parse(rows.view(row, 5)).value_or(base::Json());
    for (size_t at = 0; at < columns.keys().size(); ++at)
      table.columns[base::parse_number<int32_t>(columns.keys()[at]).value_or(0)] = columns.items()[at].text();
    names.tables.push_back(std::move(table));
  }
  return names;
}

Result<> check_table_count(size_t selected) {
  if (selected <= kMaxTables) return {};
  return base::fail("the source selects more than {} tables, which is the limit for one source", kMaxTables)
      .fix("divide them among several sources with `tables`, or leave some out with exclude_tables");
}

Result<CatalogScan> scan_catalog(Connection& connection, const Options& options, NameHistory names) {
  // An expression is printed under a lock on its table.
  WT_TRY(connection.run("begin isolation level repeatable read read only; set local lock_timeout = '200ms'"));
  Result<CatalogScan> scan = read_scan(connection, options, std::move(names));
  const Result<Rows> ended = connection.run("rollback");
  if (scan && !ended) return base::Failure(ended.error());
  return scan;
}

Result<CatalogScan> scan_catalog(Connection& connection, const Options& options) {
  WT_ASSIGN(const PublicationState publication, read_publication(connection, options.publication));
  return scan_catalog(connection, options,
                      NameHistory::from_json(options.names.is_null() ? publication.names : options.names));
}

Result<bool> is_as_scanned(Connection& connection, const Options& options, const TableFacts& table) {
  WT_ASSIGN(std::vector<Listing> found, list_tables(connection, options, table.relation.oid));
  if (found.empty()) return false;
  found[0].facts.rules = table.rules;
  WT_TRY(complete(connection, found, {}, {}, false));
  return found[0].facts.schema.name == table.schema.name && found[0].facts.fingerprint == table.fingerprint;
}

base::Error withheld_error(const schemas::TableName& table, const schemas::TableName& excluded_as) {
  return base::fail(
             "table {} is left out, because exclude_tables covers {}, which it was called, was a part of or looks like "
             "a copy of",
             table.text(), excluded_as.text())
      .fix("add {} to exclude_tables, or spell it out in `tables` to capture it", table.text())
      .error();
}

std::string rule_fingerprint(const ColumnRule& rule) {
  if (rule.action == ColumnRule::Action::kExclude) return std::string(kExcludedRule);
  std::string print = fmt::format("mask {} ", static_cast<int>(rule.action));
  base::append_hex(print, base::hmac_sha256(rule.argument, "waltide").substr(0, sizeof(uint64_t)));
  return print;
}

schemas::TableSchema logged_schema(const Projection& projection, const SourceSpec& spec) {
  schemas::TableSchema schema = projection.schema();
  schema.has_old_rows = schema.has_old_rows || (spec.complete_rows && !schema.keyless());
  spec.set_routing(schema);
  return schema;
}

Result<schemas::TableSchema> describe_relation(Connection& connection, const Relation& relation,
                                               const schemas::TableSchema* known) {
  std::vector<Oid> oids;
  std::ranges::transform(relation.columns, std::back_inserter(oids), &RelationColumn::type);
  WT_ASSIGN(const TypeCatalog types, TypeCatalog::load(connection, oids));
  schemas::TableSchema schema{.name = relation.name, .has_old_rows = relation.full_identity, .oid = relation.oid};
  std::vector<std::string> labels;
  for (const RelationColumn& sent : relation.columns) {
    WT_ASSIGN(const Rows type,
              connection.run("select coalesce((select format_type(oid, $2) from pg_type where oid = $1), 'text')",
                             {std::to_string(sent.type), std::to_string(sent.modifier)}));
    if (sent.in_identity && !relation.full_identity) schema.key.push_back(schema.columns.size());
    types.classify(sent.type,
                   schema.columns.emplace_back(schemas::Column{sent.name, types.spell(sent.type, type.text(0, 0))}));
    types.collect(sent.type, schema.types, labels);
  }
  if (known == nullptr) return schema;
  schema.has_children = known->has_children;
  schema.row_security = known->row_security;
  schema.renamed_columns = known->renamed_columns;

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
    schema.objects = known->objects;
  }
  return schema;
}

}  // namespace connectors::postgres
