#include "connectors/postgres/catalog/digest.h"

#include "base/text/text.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Connection;
using base::pg::Rows;

// Any change to a row gives it a new xmin. A new xmin without a change only costs a look at the tables.
constexpr const char* kDigestQuery = R"(
  with temporary as (select oid from pg_class where relpersistence = 't'),
    lasting as (select xmin, relkind from pg_class where oid >= 16384 and relpersistence <> 't')
  select count(*) || ' ' || coalesce(sum(hashtext(xmin::text)), 0), pg_current_snapshot(),
    (select count(*) from lasting where relkind = 'r') from (
    select xmin from lasting
    union all select xmin from (
      select xmin, attrelid from pg_attribute where attnum > 0
      union all select xmin, indrelid from pg_index
      union all select xmin, adrelid from pg_attrdef
      union all select xmin, conrelid from pg_constraint
      union all select xmin, seqrelid from pg_sequence) parts(xmin, relation)
      where relation >= 16384 and relation not in (select oid from temporary)
    union all select xmin from pg_type where oid >= 16384 and not pg_is_other_temp_schema(typnamespace)
    union all select xmin from pg_enum
    union all select xmin from pg_inherits
    union all select xmin from pg_namespace
    union all select xmin from pg_auth_members
    union all select '1'::xid from pg_roles where rolname = current_user and (rolsuper or rolbypassrls)
    union all select xmin from pg_depend where classid = to_regclass('pg_catalog.pg_publication_namespace')
    union all select xmin from pg_publication
    union all select xmin from pg_publication_rel) rows
  having pg_current_snapshot()::text <> $1)";

constexpr const char* kActivityQuery = R"(
  select pg_current_snapshot(), case when pg_current_snapshot()::text = $1 then $2 else (
      select count(*) || ' ' || sum(hashtext(xmin::text)) from (
        select xmin from pg_class where relpersistence <> 't' and relnamespace <> 'pg_toast'::regnamespace
        union all select xmin from pg_enum
        union all select xmin from pg_attribute where attrelid = any(array(select oid from pg_class where relkind = 'c'))) rows) end,
    sum(pg_stat_get_tuples_inserted(catalog) + pg_stat_get_tuples_updated(catalog) + pg_stat_get_tuples_deleted(catalog))
  from unnest('{pg_class, pg_attribute, pg_index, pg_type, pg_attrdef, pg_constraint, pg_sequence, pg_enum, pg_inherits,
    pg_namespace, pg_auth_members, pg_authid, pg_depend, pg_publication, pg_publication_rel}'::regclass[]) catalog)";

}  // namespace

Result<CatalogDigest> catalog_digest(Connection& connection, const CatalogDigest& last) {
  WT_ASSIGN(const Rows rows, connection.run_prepared({kDigestQuery, {last.snapshot_text}}));
  if (rows.empty()) return last;
  WT_ASSIGN(Snapshot snapshot, Snapshot::parse(rows.view(0, 1)));
  const uint64_t xmin_horizon = base::parse_number<uint64_t>(base::split(rows.view(0, 1), ':')[0]).value_or(0);
  return CatalogDigest{rows.text(0, 0), std::move(snapshot), static_cast<Xid>(xmin_horizon),
                       static_cast<size_t>(rows.number(0, 2)), rows.text(0, 1)};
}

Result<CatalogActivity> catalog_activity(Connection& connection, const CatalogActivity& last) {
  WT_ASSIGN(const Rows rows, connection.run_prepared({kActivityQuery, {last.snapshot, last.relations}}));
  return CatalogActivity{rows.text(0, 0), rows.text(0, 1), rows.text(0, 2)};
}

}  // namespace connectors::postgres
