#include "sinks/postgres/catalog.h"

#include <algorithm>

#include "base/text/json.h"
#include "base/text/text.h"
#include "schemas/sql.h"
#include "sinks/postgres/inheritance.h"

namespace sinks::postgres {
namespace {

using base::Json;
using base::Result;
using base::pg::Connection;
using base::pg::Rows;

// `members` is the table and its partitions. `live` says whether triggers fire for this connection.
constexpr std::string_view kMembers = R"(
  with recursive root as (
    select c.oid, relkind, relowner, relhassubclass, current_setting('session_replication_role') <> 'replica' live
    from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where nspname = $1 and relname = $2 and relkind in ('r', 'p')
  ), members(oid) as (
    select oid from root union all select inhrelid from pg_inherits join members on inhparent = members.oid
    join pg_class c on c.oid = inhrelid and relispartition))";

constexpr std::string_view kFindQuery = R"(
  select
    (select json_agg(json_build_array(attname, format_type(atttypid, atttypmod), attgenerated <> '',
                     (select collname from pg_collation where oid = attcollation and not collisdeterministic)) order by attnum)
     from pg_attribute where attrelid = root.oid and attnum > 0 and not attisdropped),
    (select json_agg(json_build_array(relname, indisprimary,
        indisunique and indimmediate and indisvalid and indpred is null and indexprs is null,
        (select json_agg(attname order by place) from unnest(indkey) with ordinality k(number, place)
         join pg_attribute on (attrelid, attnum) = (indrelid, number) where place <= indnkeyatts)) order by indexrelid)
     from pg_index join pg_class c on c.oid = indexrelid where indrelid = root.oid and (indisunique or indisexclusion)),
    (select json_agg(json_build_array(format('%I.%I', nspname, relname), tgname) order by t.oid)
     from pg_trigger t join pg_class c on c.oid = tgrelid join pg_namespace n on n.oid = relnamespace
     where live and tgenabled = 'O' and not tgisinternal and tgrelid in (select oid from members)),
    live and exists (select from pg_trigger t join pg_constraint k on k.oid = tgconstraint
                     where contype = 'f' and tgenabled = 'O' and tgrelid in (select oid from members)),
    relkind = 'p'
  from root)";

// The last column lists the live foreign keys that change rows: whether this table is the one changed, the columns, and
// the definition.
constexpr std::string_view kValidationQuery = R"(
  select relkind = 'r' and relhassubclass,
    live and not pg_has_role(relowner, 'usage') and exists (
      select from pg_trigger where tgenabled = 'O' and tgrelid in (select oid from members)),
    live and exists (select from pg_rewrite where ev_class = root.oid and ev_enabled = 'O'),
    (select json_agg(attname) from pg_attribute where attrelid = root.oid and attidentity = 'a' and not attisdropped),
    (select json_agg(attname) from pg_attribute where attrelid = root.oid and attgenerated = '' and not attisdropped),
    (select json_agg(json_build_array(conname, conrelid = root.oid, confrelid = root.oid,
        confupdtype not in ('a', 'r') or confdeltype in ('n', 'd'), pg_get_constraintdef(k.oid),
        (select json_agg(attname order by place) from unnest(conkey) with ordinality c(number, place)
         join pg_attribute on (attrelid, attnum) = (conrelid, number))))
     from pg_constraint k where live and contype = 'f' and root.oid in (conrelid, confrelid)
       and (confupdtype not in ('a', 'r') or confdeltype not in ('a', 'r')))
  from root)";

constexpr const char* kGrantAdvice =
    "let the sink turn them off: GRANT SET ON PARAMETER session_replication_role TO its role";

Json json_at(const Rows& rows, int column) { return Json::parse(rows.view(0, column)).value_or(Json()); }

Result<std::vector<Rows>> describe(Connection& connection, std::string_view query,
                                   std::span<const schemas::TableName> names) {
  std::vector<base::pg::Statement> statements;
  for (const schemas::TableName& name : names)
    statements.push_back({fmt::format("{}{}", kMembers, query), {name.schema, name.table}});
  return names.empty() ? std::vector<Rows>() : connection.run_prepared(statements);
}

/// A foreign key that changes rows does no harm if it only does, a little earlier, what the source's did.
bool mirrors_source(const Json& key, const database::Table& table, const schemas::TableSchema& source, bool filtered) {
  const std::vector<Json>& parts = key.items();
  if (parts[2].boolean() && (filtered || table.shared())) return false;
  if (!parts[1].boolean() || !source.objects) return true;
  const std::vector<std::string> columns = parts[5].texts();
  const std::vector<std::string> identity = table.names_of(table.matched());
  if (parts[3].boolean() && std::ranges::find_first_of(columns, identity) != columns.end()) return false;
  const auto actions = [](const std::string& definition) {
    const std::string_view tail =
        std::string_view(definition).substr(std::min(definition.find(" ON "), definition.size()));
    return tail.substr(0, std::min(tail.find(" DEFERRABLE"), tail.find(" NOT VALID")));
  };
  return std::ranges::any_of(*source.objects, [&](const schemas::SchemaObject& schema_object) {
    return schema_object.kind == schemas::SchemaObject::Kind::kForeignKey && schema_object.columns == columns &&
           actions(schema_object.definition) == actions(parts[4].text());
  });
}

InspectedTable read_table(const Rows& rows) {
  if (rows.empty()) return {};
  InspectedTable inspected{{.exists = true, .has_foreign_keys = rows.flag(0, 3), .partitioned = rows.flag(0, 4)}};
  database::FoundTable& table = inspected.table;
  for (const Json columns = json_at(rows, 0); const Json& column : columns.items()) {
    const std::vector<Json>& parts = column.items();
    table.columns.push_back({parts[0].text(), parts[1].text(), parts[3].text(), true, parts[2].boolean()});
  }
  for (const Json indexes = json_at(rows, 1); const Json& index : indexes.items()) {
    const std::vector<Json>& parts = index.items();
    if (parts[2].boolean()) table.uniques.push_back({parts[0].text(), parts[3].texts(), parts[1].boolean()});
    table.has_other_uniques = table.has_other_uniques || !parts[2].boolean();
  }
  for (const Json triggers = json_at(rows, 2); const Json& trigger : triggers.items())
    inspected.triggers.emplace_back(trigger.items()[0].text(), trigger.items()[1].text());
  table.has_triggers = !inspected.triggers.empty();
  return inspected;
}

Result<> validate(Connection& connection, const Rows& rows, const database::Table& table,
                  const schemas::TableSchema& source, bool filtered) {
  if (rows.empty()) return {};
  const std::string name = table.name.text();
  if (rows.flag(0, 0)) WT_TRY(validate_children(connection, table));
  if (rows.flag(0, 1)) {
    return base::fail("table {} in the target has triggers or foreign keys, which would change what the sink writes",
                      name)
        .fix("make the sink's role the table's owner, or {}", kGrantAdvice);
  }
  if (rows.flag(0, 2)) {
    return base::fail("table {} in the target has rules, which would change what the sink writes", name)
        .fix("drop them, or {}", kGrantAdvice);
  }
  for (const std::string& column : json_at(rows, 3).texts()) {
    const std::optional<size_t> index = table.find_column(column);
    if (!index || std::ranges::count(table.key, *index) > 0) continue;
    return base::fail("column {} of table {} in the target cannot be updated", column, name)
        .fix("run ALTER TABLE {} ALTER {} SET GENERATED BY DEFAULT; on the target", schemas::quoted_table(table.name),
             base::pg::quote_name(column));
  }
  for (const std::string& column : json_at(rows, 4).texts()) {
    if (std::ranges::count(table.generated, column, &schemas::GeneratedColumn::name) == 0) continue;
    return base::fail("column {} of table {} is generated at the source, so no event fills it in the target", column,
                      name)
        .fix("drop it there, and the sink adds it as a generated column");
  }
  for (const Json keys = json_at(rows, 5); const Json& key : keys.items()) {
    if (mirrors_source(key, table, source, filtered)) continue;
    return base::fail("foreign key {} on table {} in the target would change rows otherwise than the source's do",
                      key.items()[0].text(), name)
        .fix("make it NO ACTION, or {}", kGrantAdvice);
  }
  return {};
}

}  // namespace

Result<bool> disable_triggers(Connection& connection) {
  const Result<Rows> set = connection.run("set session_replication_role = replica");
  if (!set && connection.sqlstate() != "42501") return base::Failure(set.error());
  return set.has_value();
}

Result<std::vector<InspectedTable>> find_tables(Connection& connection, std::span<const schemas::TableName> names) {
  WT_ASSIGN(const std::vector<Rows> results, describe(connection, kFindQuery, names));
  std::vector<InspectedTable> tables(results.size());
  std::ranges::transform(results, tables.begin(), read_table);
  return tables;
}

Result<std::vector<Result<>>> validate_target_tables(Connection& connection,
                                                     std::span<const database::TablePair> tables,
                                                     const database::Writer& writer) {
  std::vector<schemas::TableName> names;
  for (const database::TablePair& pair : tables) names.push_back(pair.table->name);
  WT_ASSIGN(const std::vector<Rows> results, describe(connection, kValidationQuery, names));
  std::vector<Result<>> verdicts;
  for (size_t at = 0; at < tables.size(); ++at) {
    const auto& [table, source] = tables[at];
    Result<> verdict =
        validate(connection, results[at], *table, *source, writer.options.is_filtered(writer.source, *source));
    if (!verdict && verdict.error().kind == base::ErrorKind::kTransient) return base::Failure(verdict.error());
    verdicts.push_back(std::move(verdict));
  }
  return verdicts;
}

Result<bool> has_schema_object_list(Connection& connection) {
  WT_ASSIGN(const Rows found, connection.run("select from pg_class c join pg_namespace n on n.oid = relnamespace "
                                             "where nspname = 'waltide' and relname = 'extras'"));
  return !found.empty();
}

Result<> create_schema(Connection& connection, const std::string& name) {
  WT_ASSIGN(const Rows found, connection.run("select from pg_namespace where nspname = $1", {name}));
  const Result<Rows> made = found.empty() ? connection.run("create schema " + base::pg::quote_name(name)) : Rows();
  if (made) return {};
  if (connection.sqlstate() != "42501") return base::Failure(made.error());
  return base::Failure(made.error()).fix("grant the sink's role CREATE on the target database");
}

Result<std::optional<base::Error>> try_run(Connection& connection, const std::string& sql) {
  const Result<Rows> done = connection.run(fmt::format("savepoint trial; {}; release savepoint trial", sql));
  if (done) return std::nullopt;
  if (done.error().kind == base::ErrorKind::kTransient ||
      !connection.run("rollback to savepoint trial; release savepoint trial")) {
    return base::Failure(done.error());
  }
  return std::optional(done.error());
}

std::string text_array(std::span<const std::string> items) {
  std::string text = "{";
  for (const std::string& item : items) {
    text += text.size() > 1 ? ",\"" : "\"";
    for (const char letter : item) text.append(letter == '"' || letter == '\\' ? "\\" : "").push_back(letter);
    text += '"';
  }
  return text + "}";
}

}  // namespace sinks::postgres
