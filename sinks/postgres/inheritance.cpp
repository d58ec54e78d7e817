#include "sinks/postgres/inheritance.h"

#include <algorithm>

#include "schemas/sql.h"
#include "sinks/postgres/catalog.h"

namespace sinks::postgres {
namespace {

using base::Result;
using base::pg::Connection;
using base::pg::Parameter;
using base::pg::Rows;
using Kind = schemas::SchemaObject::Kind;

// Gives the statements that cut the links for which the condition holds. Without a reason, a pending one is tried at
// once.
constexpr std::string_view kCutQuery = R"(
  with cut as (
    update waltide.extras set state = 'pending', reason = null where kind = $1 and ({}) returning place, other, drop_sql)
  select drop_sql from cut
  where exists (select from pg_inherits where (inhrelid, inhparent) = (to_regclass(place), to_regclass(other)))
  order by place, other)";

constexpr const char* kHoldQuery = R"(
  update waltide.extras set state = case state when 'held' then 'pending' else 'held' end,
    reason = case state when 'pending' then 'the sink does not keep the parent, or keeps it in a partitioned table' end
  where kind = $1 and place = any($2::text[]) and state = case when other = any($3::text[]) then 'held' else 'pending' end)";

constexpr std::string_view kChildrenQuery = R"(
  select 'ALTER TABLE ' || inhrelid::regclass || ' NO INHERIT ' || inhparent::regclass || ';'
  from pg_inherits join pg_class c on c.oid = inhrelid
  where inhparent = (select oid from pg_class where relname = $2 and relnamespace = (select oid from pg_namespace where nspname = $1))
    and not relispartition)";

std::string link_kind() { return std::to_string(static_cast<int>(Kind::kParent)); }

std::string places(std::span<const schemas::TableName> tables) {
  std::vector<std::string> quoted(tables.size());
  std::ranges::transform(tables, quoted.begin(), schemas::quoted_table);
  return text_array(quoted);
}

Result<Rows> find_links(Connection& connection, std::string_view condition, std::vector<Parameter> parameters) {
  WT_ASSIGN(const bool present, has_schema_object_list(connection));
  if (!present) return Rows();
  parameters.insert(parameters.begin(), link_kind());
  // Another shard may be making a link, which only a statement that begins after its commit can see.
  WT_TRY(connection.run(fmt::format("select from waltide.extras where kind = $1 and ({}) for update", condition),
                        parameters));
  return connection.run(fmt::format(kCutQuery, condition), parameters);
}

}  // namespace

bool affects_inheritance(Kind kind) { return kind <= Kind::kIdentity || kind == Kind::kCheck || kind == Kind::kParent; }

Result<> cut_links(Connection& connection, const std::string& place) {
  WT_ASSIGN(const Rows links, find_links(connection, "$2 in (place, other)", {place}));
  // A reader locks a parent before its children, so the other order could deadlock with one.
  if (!links.empty()) WT_TRY(connection.run("lock table only " + place));
  for (int row = 0; row < links.size(); ++row) WT_TRY(connection.run(links.text(row, 0)));
  return {};
}

Result<> cut_child_links(Connection& connection, std::span<const schemas::TableName> parents,
                         std::span<const schemas::TableName> staying) {
  WT_ASSIGN(const Rows links,
            find_links(connection, "state = 'made' and other = any($2::text[]) and place <> all($3::text[])",
                       {places(parents), places(staying)}));
  for (int row = 0; row < links.size(); ++row) WT_TRY(connection.run(links.text(row, 0)));
  return {};
}

Result<> hold_orphans(Connection& connection, const std::string& tables, const std::string& parents) {
  WT_TRY(connection.run(kHoldQuery, {link_kind(), tables, parents}));
  return {};
}

Result<> validate_children(Connection& connection, const database::Table& table) {
  const schemas::TableName& name = table.name;
  WT_ASSIGN(Rows unmanaged_children, connection.run(std::string(kChildrenQuery), {name.schema, name.table}));
  // A table without converters has not been migrated yet. The migration cuts the links that it must not have.
  const bool may_have_links = table.has_children || table.converters.empty();
  WT_ASSIGN(const bool listed,
            unmanaged_children.empty() || !may_have_links ? false : has_schema_object_list(connection));
  if (listed) {
    WT_ASSIGN(unmanaged_children,
              connection.run(fmt::format("{} and not exists (select from waltide.extras where kind = $3 and other = $4 "
                                         "and to_regclass(place) = inhrelid and state = 'made')",
                                         kChildrenQuery),
                             {name.schema, name.table, link_kind(), schemas::quoted_table(name)}));
  }
  if (unmanaged_children.empty()) return {};
  std::string statements;
  for (int row = 0; row < unmanaged_children.size(); ++row) statements += " " + unmanaged_children.text(row, 0);
  return base::fail("other tables inherit from table {} in the target, and would share its changes", name.text())
      .fix("drop them and let the sink make them, or detach them with:{}", statements);
}

}  // namespace sinks::postgres
