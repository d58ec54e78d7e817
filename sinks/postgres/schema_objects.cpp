#include "sinks/postgres/schema_objects.h"

#include <algorithm>

#include "base/logging/log.h"
#include "base/text/encoding.h"
#include "base/text/text.h"
#include "schemas/sql.h"
#include "sinks/postgres/catalog.h"
#include "sinks/postgres/generated.h"
#include "sinks/postgres/inheritance.h"
#include "sinks/postgres/schema_object_sql.h"

namespace sinks::postgres {
namespace {

using base::Result;
using base::pg::quote_name;
using base::pg::Rows;
using database::Table;
using schemas::quoted_table;
using schemas::SchemaObject;
using Kind = SchemaObject::Kind;

// `state` is pending, building, made, failed, or held until the cutover or until a parent table exists. `users` marks
// an object that the sink has dropped for now, and that is not among the source's: the user's, or the primary key.
constexpr const char* kCreateList = R"(
  create table waltide.extras (
    format int not null default 1, place text, item text, kind int not null, name text not null, what text not null,
    columns text[] not null default '{}', other text, users boolean not null default false, make_sql text not null,
    drop_sql text, state text not null, reason text, primary key (place, item)))";

constexpr const char* kForeignKeysQuery = R"(
  select conname, pg_get_constraintdef(k.oid), n.nspname, c.relname, fn.nspname, f.relname
  from pg_constraint k join pg_class c on c.oid = conrelid join pg_namespace n on n.oid = c.relnamespace
  join pg_class f on f.oid = confrelid join pg_namespace fn on fn.oid = f.relnamespace
  where contype = 'f' and conparentid = 0 and exists (
    select from pg_attribute where attrelid = $1::regclass and ($2::text[] is null or attname = any($2::text[]))
      and (attrelid = conrelid and attnum = any(conkey) or attrelid = confrelid and attnum = any(confkey))))";

// Rows that collide on an index of plain columns can be told by their values, and are deleted instead.
constexpr const char* kNonPlainUniqueQuery = R"(
  select relname, pg_get_indexdef(indexrelid), conname, pg_get_constraintdef(k.oid)
  from pg_index join pg_class c on c.oid = indexrelid left join pg_constraint k on conindid = indexrelid and conrelid = indrelid
  where indrelid = $1::regclass and strpos($2, relname) > 0
    and (indisexclusion or indisunique and (indpred is not null or indexprs is not null or not indimmediate))
  order by length(relname) desc limit 1)";

// A table that was renamed at the source has left its indexes here, under the names that it still uses.
constexpr const char* kTakenNamesQuery = R"(
  select nspname, relname from pg_class join pg_namespace n on n.oid = relnamespace where relname = any($1::name[])
  union all
  select (parse_ident(place))[1], name from waltide.extras where name = any($1::name[]::text[]) and kind between $2 and $3)";

void replace_all(std::string& text, std::string_view old, std::string_view with) {
  for (size_t at = text.find(old); at != std::string::npos; at = text.find(old, at + with.size()))
    text.replace(at, old.size(), with);
}

bool has_index(Kind kind) { return kind >= Kind::kIndex && kind <= Kind::kExclusion; }

/// The primary key brings its own NOT NULL.
bool comes_with_key(const Table& table, const SchemaObject& schema_object) {
  return schema_object.kind == Kind::kNotNull && std::ranges::count(table.names_of(table.key), schema_object.name) > 0;
}

}  // namespace

Result<> SchemaObjects::create_list() {
  WT_ASSIGN(const bool present, has_schema_object_list(connection_));
  if (!present) WT_TRY(connection_.run(kCreateList));
  return {};
}

Result<std::vector<std::string>> SchemaObjects::free_names(std::span<const Addition> additions) {
  std::vector<std::string> names;
  std::vector<std::string> indexes;
  for (const auto& [table, schema_object] : additions) {
    names.push_back(schema_object->name);
    if (has_index(schema_object->kind)) indexes.push_back(schema_object->name);
  }
  if (indexes.empty()) return names;
  WT_ASSIGN(const Rows rows, connection_.run(kTakenNamesQuery, {text_array(indexes), kind_number(Kind::kIndex),
                                                                kind_number(Kind::kExclusion)}));
  std::set<schemas::TableName> taken;
  for (int row = 0; row < rows.size(); ++row) taken.insert({rows.text(row, 0), rows.text(row, 1)});
  for (size_t at = 0; at < names.size(); ++at) {
    const auto& [table, schema_object] = additions[at];
    std::string& name = names[at];
    if (!has_index(schema_object->kind) || taken.insert({table->name.schema, name}).second) continue;
    constexpr size_t kKeptBytes = 50;
    constexpr size_t kHashDigits = 8;
    size_t kept = std::min(name.size(), kKeptBytes);
    while (kept < name.size() && (name[kept] & 0xC0) == 0x80) --kept;
    name = name.substr(0, kept) + "_" + schema_object_identity(*table, *schema_object).substr(0, kHashDigits);
  }
  return names;
}

Result<std::vector<std::string>> SchemaObjects::moved_definitions(std::span<const Addition> additions) {
  std::vector<std::string> definitions;
  std::vector<base::pg::Statement> questions;
  std::vector<std::pair<size_t, std::string>> moves;
  for (const auto& [table, schema_object] : additions) {
    for (const SchemaObject& sequence : *table->objects) {
      if (schema_object->kind != Kind::kDefault || sequence.kind != Kind::kSequence ||
          sequence.name != schema_object->name)
        continue;
      questions.push_back(
          {"select format('%I.%I', $1::text, $2::text)", {sequence.other.schema, sequence.other.table}});
      moves.emplace_back(definitions.size(), quoted_table(sequence_place(*table, sequence.other)));
    }
    definitions.push_back(schema_object->definition);
  }
  if (questions.empty()) return definitions;
  WT_ASSIGN(const std::vector<Rows> spellings, connection_.run_prepared(questions));
  const auto reference = [](std::string_view name) { return base::pg::quote_text(name) + "::regclass"; };
  for (size_t at = 0; at < moves.size(); ++at)
    replace_all(definitions[moves[at].first], reference(spellings[at].view(0, 0)), reference(moves[at].second));
  return definitions;
}

Result<std::vector<bool>> SchemaObjects::try_all(std::span<const std::string> statements) {
  WT_ASSIGN(const auto refusal, statements.empty() ? std::nullopt : try_run(connection_, base::join(statements, "; ")));
  if (!refusal || statements.size() == 1) return std::vector(statements.size(), !refusal);
  WT_ASSIGN(std::vector<bool> ran, try_all(statements.first(statements.size() / 2)));
  WT_ASSIGN(const std::vector<bool> rest, try_all(statements.subspan(ran.size())));
  ran.insert(ran.end(), rest.begin(), rest.end());
  return ran;
}

Result<> SchemaObjects::add(std::span<const Addition> additions, bool are_new) {
  if (additions.empty()) return {};
  WT_ASSIGN(const std::vector<std::string> names, free_names(additions));
  WT_ASSIGN(const std::vector<std::string> definitions, moved_definitions(additions));
  std::vector<base::pg::Statement> inserts;
  std::vector<std::string> makes;
  std::vector<size_t> made_now;
  for (size_t at = 0; at < additions.size(); ++at) {
    const Table& table = *additions[at].table;
    const SchemaObject& schema_object = *additions[at].schema_object;
    const SchemaObjectSql sql = schema_object_sql(table, schema_object, names[at], definitions[at]);
    // An enforced foreign key would force the sink to apply changes one at a time.
    std::string state = schema_object.kind == Kind::kForeignKey && !triggers_disabled_ ? "held" : "pending";
    if (are_new && schema_object.kind == Kind::kCollation && generates_from(table, schema_object.name)) {
      state = "made";
    } else if (are_new && schema_object.kind <= Kind::kIdentity) {
      // These do not slow a copy down, but adding each to a full table takes a scan.
      makes.push_back(sql.make);
      made_now.push_back(at);
    }
    inserts.push_back(
        {"insert into waltide.extras (place, item, kind, name, what, columns, other, make_sql, drop_sql, state) "
         "values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
         {quoted_table(table.name), schema_object_identity(table, schema_object), kind_number(schema_object.kind),
          names[at], fmt::format("{} of table {}", schema_object.describe(), table.name.text()),
          text_array(schema_object.columns), quoted_table(schema_object.other), sql.make, sql.drop, state}});
  }
  WT_ASSIGN(const std::vector<bool> ran, try_all(makes));
  for (size_t at = 0; at < ran.size(); ++at) {
    if (ran[at]) inserts[made_now[at]].parameters.back() = "made";
  }
  WT_TRY(connection_.run_prepared(inserts));
  return {};
}

Result<> SchemaObjects::plan_new(std::span<const Table> tables) {
  WT_TRY(create_list());
  std::vector<std::string> places;
  std::vector<Addition> additions;
  for (const Table& table : tables) {
    places.push_back(quoted_table(table.name));
    std::set<std::string> items;
    for (const SchemaObject& schema_object :
         table.objects ? std::span(*table.objects) : std::span<const SchemaObject>()) {
      if (!comes_with_key(table, schema_object) && items.insert(schema_object_identity(table, schema_object)).second)
        additions.push_back({&table, &schema_object});
    }
  }
  // No table inherits from one that has just been made, whatever the list says of an earlier one of its name.
  WT_TRY(
      connection_.run("with gone as (delete from waltide.extras where place = any($1::text[])) "
                      "update waltide.extras set state = 'pending', reason = null "
                      "where kind = $2 and other = any($1::text[]) and place <> all($1::text[])",
                      {text_array(places), kind_number(Kind::kParent)}));
  return add(additions, true);
}

Result<> SchemaObjects::drop(const schemas::TableName& table, const Rows& rows, bool for_good) {
  for (int row = 0; row < rows.size(); ++row) {
    if (!rows.is_null(row, 2)) {
      if (affects_inheritance(static_cast<Kind>(rows.number(row, 1))))
        WT_TRY(cut_links(connection_, quoted_table(table)));
      WT_ASSIGN(const auto refusal, try_run(connection_, rows.text(row, 2)));
      if (refusal && has_index(static_cast<Kind>(rows.number(row, 1)))) {
        WT_TRY(set_aside_foreign_keys(table, std::nullopt));
        WT_TRY(connection_.run(rows.text(row, 2)));
      }
    }
    WT_TRY(connection_.run(for_good ? "delete from waltide.extras where place = $1 and item = $2"
                                    : "update waltide.extras set state = 'pending' where place = $1 and item = $2",
                           {quoted_table(table), rows.text(row, 0)}));
  }
  return {};
}

Result<> SchemaObjects::plan(const Table* before, const Table& table) {
  if (before == nullptr) return plan_new({&table, 1});
  WT_TRY(create_list());
  WT_TRY(builder_.prepare_for_ddl(*before));
  const std::string place = quoted_table(table.name);
  std::vector<std::string> wanted;
  std::vector<std::string> gone;
  for (const SchemaObject& schema_object : table.objects.value_or(std::vector<SchemaObject>())) {
    if (!comes_with_key(table, schema_object)) wanted.push_back(schema_object_identity(table, schema_object));
    if (triggers_disabled_ || !rewrites_identity(table, schema_object)) continue;
    // A cutover may have had it built while the table had another key.
    WT_ASSIGN(const Rows made, connection_.run("select item, kind, drop_sql from waltide.extras where place = $1 and "
                                               "item = $2 and state = 'made'",
                                               {place, schema_object_identity(table, schema_object)}));
    WT_TRY(drop(table.name, made, false));
  }
  for (const auto& column : before->columns) {
    if (!table.find_column(column.name)) gone.push_back(column.name);
  }
  // Where the source's are not known, only those of columns that are gone are sure to be outdated.
  WT_ASSIGN(
      const Rows unwanted,
      connection_.run("select item, kind, case when state = 'made' then drop_sql end from waltide.extras "
                      "where place = $1 and not users and item <> all($2::text[]) and ($3 or columns && $4::text[]) "
                      "order by kind desc",
                      {place, text_array(wanted), table.objects ? "t" : "f", text_array(gone)}));
  WT_TRY(drop(table.name, unwanted, true));
  if (!table.objects) return {};
  WT_ASSIGN(const Rows listed, connection_.run("select item from waltide.extras where place = $1", {place}));
  for (int row = 0; row < listed.size(); ++row) std::erase(wanted, listed.view(row, 0));
  std::vector<Addition> additions;
  for (const SchemaObject& schema_object : *table.objects) {
    if (std::erase(wanted, schema_object_identity(table, schema_object)) > 0)
      additions.push_back({&table, &schema_object});
  }
  return add(additions, false);
}

Result<> SchemaObjects::rename(const Table& before, const Table& table) {
  WT_ASSIGN(const bool present, has_schema_object_list(connection_));
  if (!present) return {};
  const std::string old_place = quoted_table(before.name);
  const std::string place = quoted_table(table.name);
  WT_TRY(connection_.run("delete from waltide.extras where place = $1", {place}));
  WT_TRY(
      connection_.run("update waltide.extras set place = case place when $1 then $2 else place end, "
                      "other = case other when $1 then $2 else other end, make_sql = replace(make_sql, $1, $2), "
                      "drop_sql = replace(drop_sql, $1, $2) where $1 in (place, other)",
                      {old_place, place}));
  for (const SchemaObject& schema_object : table.objects.value_or(std::vector<SchemaObject>())) {
    const std::string item = schema_object_identity(before, schema_object);
    WT_ASSIGN(const Rows listed,
              connection_.run("select name from waltide.extras where place = $1 and item = $2", {place, item}));
    if (listed.empty()) continue;
    WT_ASSIGN(const auto definitions, moved_definitions(std::array{Addition{&table, &schema_object}}));
    const SchemaObjectSql sql = schema_object_sql(table, schema_object, listed.text(0, 0), definitions.front());
    WT_TRY(connection_.run(
        "update waltide.extras set item = $3, what = $4, make_sql = $5, drop_sql = $6 where place = $1 and item = $2",
        {place, item, schema_object_identity(table, schema_object),
         fmt::format("{} of table {}", schema_object.describe(), table.name.text()), sql.make, sql.drop}));
  }
  return {};
}

Result<> SchemaObjects::release(const Table& table, const std::string& column) {
  WT_TRY(set_aside_foreign_keys(table.name, std::vector{column}));
  WT_ASSIGN(const bool present, has_schema_object_list(connection_));
  if (!present) return {};
  WT_ASSIGN(const Rows made, connection_.run("select item, kind, drop_sql from waltide.extras where place = $1 and "
                                             "state = 'made' and $2 = any(columns) order by kind desc",
                                             {quoted_table(table.name), column}));
  return drop(table.name, made, false);
}

Result<> SchemaObjects::collate_now(const Table& table, const std::string& column) {
  WT_ASSIGN(const bool present, has_schema_object_list(connection_));
  if (!present) return {};
  WT_ASSIGN(const Rows due,
            connection_.run("update waltide.extras set state = 'made', reason = null where place = $1 and "
                            "kind = $2 and name = $3 and state <> 'made' returning make_sql",
                            {quoted_table(table.name), kind_number(Kind::kCollation), column}));
  if (!due.empty()) WT_TRY(connection_.run(due.text(0, 0)));
  return {};
}

Result<> SchemaObjects::record_user_object(const std::string& place, const std::string& other,
                                           SchemaObject schema_object, const std::string& make) {
  WT_TRY(create_list());
  WT_ASSIGN(const Rows ours,
            connection_.run("update waltide.extras set state = 'pending' where place = $1 and name = $2 "
                            "and kind = $3 and state = 'made'",
                            {place, schema_object.name, kind_number(schema_object.kind)}));
  if (ours.affected() > 0) return {};
  const std::string what = fmt::format("{} of table {}", schema_object.describe(), place);
  base::log_info("the target's {} makes way for rows that are on their way, and will be made again", what);
  WT_TRY(connection_.run(
      "insert into waltide.extras (place, item, kind, name, what, other, users, make_sql, state) "
      "values ($1, $2, $3, $4, $5, $6, true, $7, 'pending')",
      {place, base::random_hex(16), kind_number(schema_object.kind), schema_object.name, what, other, make}));
  return {};
}

Result<bool> SchemaObjects::set_aside_foreign_keys(const schemas::TableName& table,
                                                   const std::optional<std::vector<std::string>>& columns) {
  // With a search path, definitions would be printed without their schemas.
  WT_ASSIGN(const Rows path,
            connection_.run("select current_setting('search_path'), set_config('search_path', '', true)"));
  WT_ASSIGN(const Rows keys,
            connection_.run(kForeignKeysQuery,
                            {quoted_table(table), columns ? text_array(*columns) : base::pg::Parameter()}));
  WT_TRY(connection_.run("select set_config('search_path', $1, true)", {path.text(0, 0)}));
  // A table cannot be altered while checks on it are deferred.
  if (!keys.empty()) WT_TRY(connection_.run("set constraints all immediate"));
  for (int row = 0; row < keys.size(); ++row) {
    const std::string place = quote_name(keys.view(row, 2), keys.view(row, 3));
    const std::string name = quote_name(keys.view(row, 0));
    WT_TRY(record_user_object(place, quote_name(keys.view(row, 4), keys.view(row, 5)),
                              {Kind::kForeignKey, keys.text(row, 0)},
                              fmt::format("alter table {} add constraint {} {}", place, name, keys.view(row, 1))));
    WT_TRY(connection_.run(fmt::format("alter table {} drop constraint {}", place, name)));
  }
  return !keys.empty();
}

Result<> SchemaObjects::restore_foreign_keys(const schemas::TableName& table) {
  WT_ASSIGN(const Rows keys,
            connection_.run("select place, item, make_sql from waltide.extras where $1 in (place, other) "
                            "and kind = $2 and state = 'pending' and reason is null",
                            {quoted_table(table), kind_number(Kind::kForeignKey)}));
  for (int row = 0; row < keys.size(); ++row) {
    WT_TRY(connection_.run(keys.text(row, 2)));
    WT_TRY(finish_schema_object(connection_, keys.text(row, 0), keys.text(row, 1)));
  }
  return {};
}

Result<SchemaObjects::SetAside> SchemaObjects::find_set_aside(std::span<const schemas::TableName> tables,
                                                              bool with_foreign_keys) {
  SetAside aside;
  WT_ASSIGN(const bool present, tables.empty() ? false : has_schema_object_list(connection_));
  if (!present) return aside;
  std::vector<std::string> places(tables.size());
  std::ranges::transform(tables, places.begin(), quoted_table);
  WT_ASSIGN(const Rows rows,
            connection_.run(
                "select place, null from waltide.extras where place = any($1::text[]) and item = $2 union all "
                "select place, other from waltide.extras where $3 and kind = $4 and state = 'pending' "
                "and (place = any($1::text[]) or other = any($1::text[]))",
                {text_array(places), kDeferredKeyItem, with_foreign_keys ? "t" : "f", kind_number(Kind::kForeignKey)}));
  for (int row = 0; row < rows.size(); ++row) {
    rows.is_null(row, 1) ? void(aside.keys.insert(rows.text(row, 0)))
                         : aside.foreign_keys.insert({rows.text(row, 0), rows.text(row, 1)});
  }
  return aside;
}

Result<bool> SchemaObjects::relax_constraint(const Table& table, database::Fault fault, const base::Error& error,
                                             bool sweeping) {
  if (fault != database::Fault::kUnique && fault != database::Fault::kConstraint) return false;
  WT_TRY(create_list());
  // A unique index rejects rows before its build has ended.
  WT_ASSIGN(const bool was_building, builder_.stop_builds(table.name));
  if (was_building) return true;
  const std::string place = quoted_table(table.name);
  const std::vector<std::string> kinds =
      fault == database::Fault::kUnique
          ? std::vector{kind_number(Kind::kUniqueIndex), kind_number(Kind::kUnique)}
          : std::vector{kind_number(Kind::kNotNull), kind_number(Kind::kExclusion), kind_number(Kind::kCheck)};
  // Every locale's message has the name in quotation marks, and most use these.
  std::string message = error.message;
  for (const std::string_view mark : {"« ", " »", "«", "»"}) replace_all(message, mark, "\"");
  WT_ASSIGN(const Rows ours,
            connection_.run("select item, kind, drop_sql, what from waltide.extras where place = $1 and "
                            "state = 'made' and kind = any($2::int[]) and strpos($3, '\"' || name || '\"') > 0 limit 1",
                            {place, text_array(kinds), message}));
  if (!ours.empty()) {
    base::log_warn("the target's {} rejects a row of the source's, so it is dropped until the rows allow it",
                   ours.view(0, 3));
    WT_TRY(drop(table.name, ours, false));
    return true;
  }
  if (!sweeping) return false;
  WT_ASSIGN(const Rows users, connection_.run(kNonPlainUniqueQuery, {place, error.message}));
  if (users.empty()) return false;
  const std::string name = quote_name(users.view(0, 0));
  const bool is_index = users.is_null(0, 2);
  WT_TRY(record_user_object(
      place, "", {Kind::kIndex, users.text(0, 0)},
      is_index ? users.text(0, 1) : fmt::format("alter table {} add constraint {} {}", place, name, users.view(0, 3))));
  WT_TRY(connection_.run(is_index ? fmt::format("drop index {}.{}", quote_name(table.name.schema), name)
                                  : fmt::format("alter table {} drop constraint {}", place, name)));
  return true;
}

Result<std::vector<database::UnbuiltObject>> SchemaObjects::unbuilt(std::span<const Table* const> tables,
                                                                    bool at_cutover) {
  std::vector<database::UnbuiltObject> all;
  WT_ASSIGN(const bool present, has_schema_object_list(connection_));
  if (!present) return all;
  constexpr std::string_view kTheirs =
      "state <> 'made' and (place = any($1::text[]) or users and other = any($1::text[]))";
  if (at_cutover) {
    WT_TRY(connection_.run(
        fmt::format("update waltide.extras set state = 'pending', reason = null where state <> 'building' and {}",
                    kTheirs),
        {places_of(tables)}));
  }
  WT_ASSIGN(const Rows rows,
            connection_.run(fmt::format("select what, reason, state in ('pending', 'building') from waltide.extras "
                                        "where {} order by place, kind, name",
                                        kTheirs),
                            {places_of(tables)}));
  for (int row = 0; row < rows.size(); ++row) all.push_back({rows.text(row, 0), rows.text(row, 1), rows.flag(row, 2)});
  return all;
}

}  // namespace sinks::postgres
