#include "sinks/postgres/schema_objects.h"

#include <algorithm>

#include "base/logging/log.h"
#include "base/text/encoding.h"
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

constexpr base::Millis kBuildBudget{1000};
constexpr base::Millis kLongestPause{300000};

// `state` is pending, made, failed, or held until the cutover or until a parent table exists. `users` marks an object
// that the user created and the sink has dropped for now.
constexpr const char* kCreateList = R"(
  create table waltide.extras (
    format int not null default 1, place text, item text, kind int not null, name text not null, what text not null,
    columns text[] not null default '{}', other text, users boolean not null default false, make_sql text not null,
    drop_sql text, state text not null, reason text, primary key (place, item)))";

constexpr const char* kHold = R"(
  update waltide.extras set state = 'held',
    reason = 'it would change rows under the sink, so once Waltide is stopped, run ' || make_sql || ';'
  where place = $1 and item = $2)";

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

std::string number(Kind kind) { return std::to_string(static_cast<int>(kind)); }

bool has_index(Kind kind) { return kind >= Kind::kIndex && kind <= Kind::kExclusion; }

/// The primary key brings its own NOT NULL.
bool comes_with_key(const Table& table, const SchemaObject& schema_object) {
  return schema_object.kind == Kind::kNotNull && std::ranges::count(table.names_of(table.key), schema_object.name) > 0;
}

/// Whether it is a foreign key that validate_target_table() would refuse for changing what tells the table's rows
/// apart.
bool rewrites_identity(const Table& table, const SchemaObject& schema_object) {
  const std::string& text = schema_object.definition;
  const std::vector<std::string> identity = table.names_of(table.matched());
  return schema_object.kind == Kind::kForeignKey &&
         (text.contains(" ON UPDATE CASCADE") || text.contains(" ON UPDATE SET ") ||
          text.contains(" ON DELETE SET ")) &&
         std::ranges::find_first_of(schema_object.columns, identity) != schema_object.columns.end();
}

/// Whether the item is a foreign key whose actions would interfere with the sink's writes while it is enforced.
bool is_unsafe_foreign_key(std::span<const Table* const> tables, std::string_view place, std::string_view item) {
  const auto named = [&](std::string_view name) {
    return std::ranges::find_if(tables, [&](const Table* table) { return quoted_table(table->name) == name; });
  };
  const auto table = named(place);
  if (table == tables.end() || !(*table)->objects) return false;
  return std::ranges::any_of(*(*table)->objects, [&](const SchemaObject& schema_object) {
    if (schema_object.kind != Kind::kForeignKey || schema_object_identity(**table, schema_object) != item) return false;
    const auto other = named(quoted_table(schema_object.other));
    const bool acts = schema_object.definition.contains(" CASCADE") || schema_object.definition.contains(" SET ");
    return rewrites_identity(**table, schema_object) || (acts && other != tables.end() && (*other)->shared());
  });
}

std::string places_of(std::span<const Table* const> tables) {
  std::vector<std::string> places;
  for (const Table* table : tables) places.push_back(quoted_table(table->name));
  return text_array(places);
}

bool inherits(const Table* table) {
  return table->objects && std::ranges::count(*table->objects, Kind::kParent, &SchemaObject::kind) > 0;
}

/// The target names of the tables that others may inherit from.
std::string parents_of(std::span<const Table* const> tables) {
  std::vector<const Table*> parents;
  std::ranges::copy_if(tables, std::back_inserter(parents),
                       [](const Table* table) { return table->has_children && !table->partitioned; });
  return places_of(parents);
}

}  // namespace

Result<> SchemaObjects::create_list() {
  WT_ASSIGN(const bool present, has_schema_object_list(connection_));
  if (!present) WT_TRY(connection_.run(kCreateList));
  return {};
}

Result<std::string> SchemaObjects::free_name(const Table& table, const SchemaObject& schema_object) {
  if (!has_index(schema_object.kind)) return schema_object.name;
  // A table that was renamed at the source has left its indexes here, under the names that it still uses.
  WT_ASSIGN(const Rows taken,
            connection_.run("select where to_regclass($1) is not null or exists (select from waltide.extras where "
                            "name = $2 and kind between $3 and $4 and starts_with(place, $5))",
                            {quote_name(table.name.schema, schema_object.name), schema_object.name,
                             number(Kind::kIndex), number(Kind::kExclusion), quote_name(table.name.schema) + "."}));
  if (taken.empty()) return schema_object.name;
  constexpr size_t kKeptBytes = 50;
  constexpr size_t kHashDigits = 8;
  size_t kept = std::min(schema_object.name.size(), kKeptBytes);
  while (kept < schema_object.name.size() && (schema_object.name[kept] & 0xC0) == 0x80) --kept;
  return schema_object.name.substr(0, kept) + "_" + schema_object_identity(table, schema_object).substr(0, kHashDigits);
}

Result<std::string> SchemaObjects::moved_default(const Table& table, const SchemaObject& schema_object) {
  std::string definition = schema_object.definition;
  for (const SchemaObject& sequence : *table.objects) {
    if (schema_object.kind != Kind::kDefault || sequence.kind != Kind::kSequence || sequence.name != schema_object.name)
      continue;
    WT_ASSIGN(
        const Rows moved,
        connection_.run("select replace($1, '''' || replace(format('%I.%I', $2::text, $3::text), '''', '''''') "
                        "|| '''::regclass', $4)",
                        {definition, sequence.other.schema, sequence.other.table,
                         base::pg::quote_text(quoted_table(sequence_place(table, sequence.other))) + "::regclass"}));
    definition = moved.text(0, 0);
  }
  return definition;
}

Result<> SchemaObjects::add(const Table& table, const SchemaObject& schema_object, bool is_new) {
  WT_ASSIGN(const std::string name, free_name(table, schema_object));
  WT_ASSIGN(const std::string definition, moved_default(table, schema_object));
  const SchemaObjectSql sql = schema_object_sql(table, schema_object, name, definition);
  // An enforced foreign key would force the sink to apply changes one at a time.
  std::string state = schema_object.kind == Kind::kForeignKey && !triggers_disabled_ ? "held" : "pending";
  if (is_new && schema_object.kind == Kind::kCollation && generates_from(table, schema_object.name)) {
    state = "made";
  } else if (is_new && schema_object.kind <= Kind::kIdentity) {
    // These do not slow a copy down, but adding each to a full table takes a scan.
    WT_ASSIGN(const auto refusal, try_run(connection_, sql.make));
    if (!refusal) state = "made";
  }
  WT_TRY(connection_.run(
      "insert into waltide.extras (place, item, kind, name, what, columns, other, make_sql, drop_sql, state) "
      "values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
      {quoted_table(table.name), schema_object_identity(table, schema_object), number(schema_object.kind), name,
       fmt::format("{} of table {}", schema_object.describe(), table.name.text()), text_array(schema_object.columns),
       quoted_table(schema_object.other), sql.make, sql.drop, state}));
  return {};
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
  WT_TRY(create_list());
  const std::string place = quoted_table(table.name);
  if (before == nullptr) {
    WT_TRY(cut_links(connection_, place));
    WT_TRY(connection_.run("delete from waltide.extras where place = $1", {place}));
  }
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
  for (size_t column = 0; before != nullptr && column < before->columns.size(); ++column) {
    if (!table.find_column(before->columns[column].name)) gone.push_back(before->columns[column].name);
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
  for (const SchemaObject& schema_object : *table.objects) {
    if (std::erase(wanted, schema_object_identity(table, schema_object)) > 0)
      WT_TRY(add(table, schema_object, before == nullptr));
  }
  return {};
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
    WT_ASSIGN(const std::string definition, moved_default(table, schema_object));
    const SchemaObjectSql sql = schema_object_sql(table, schema_object, listed.text(0, 0), definition);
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
                            {quoted_table(table.name), number(Kind::kCollation), column}));
  if (!due.empty()) WT_TRY(connection_.run(due.text(0, 0)));
  return {};
}

Result<> SchemaObjects::record_user_object(const std::string& place, const std::string& other,
                                           SchemaObject schema_object, const std::string& make) {
  WT_TRY(create_list());
  WT_ASSIGN(const Rows ours,
            connection_.run("update waltide.extras set state = 'pending' where place = $1 and name = $2 "
                            "and kind = $3 and state = 'made'",
                            {place, schema_object.name, number(schema_object.kind)}));
  if (ours.affected() > 0) return {};
  const std::string what = fmt::format("{} of table {}", schema_object.describe(), place);
  base::log_info("the target's {} makes way for rows that are on their way, and will be made again", what);
  WT_TRY(connection_.run(
      "insert into waltide.extras (place, item, kind, name, what, other, users, make_sql, state) "
      "values ($1, $2, $3, $4, $5, $6, true, $7, 'pending')",
      {place, base::random_hex(16), number(schema_object.kind), schema_object.name, what, other, make}));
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

Result<> SchemaObjects::finish(const std::string& place, const std::string& item) {
  WT_TRY(connection_.run(
      "with gone as (delete from waltide.extras where place = $1 and item = $2 and users) "
      "update waltide.extras set state = 'made', reason = null where place = $1 and item = $2 and not users",
      {place, item}));
  return {};
}

Result<> SchemaObjects::restore_foreign_keys(const schemas::TableName& table) {
  WT_ASSIGN(const Rows keys,
            connection_.run("select place, item, make_sql from waltide.extras where $1 in (place, other) "
                            "and kind = $2 and state = 'pending' and reason is null",
                            {quoted_table(table), number(Kind::kForeignKey)}));
  for (int row = 0; row < keys.size(); ++row) {
    WT_TRY(connection_.run(keys.text(row, 2)));
    WT_TRY(finish(keys.text(row, 0), keys.text(row, 1)));
  }
  return {};
}

Result<bool> SchemaObjects::has_foreign_keys_aside(const schemas::TableName& table) {
  WT_ASSIGN(const bool present, has_schema_object_list(connection_));
  if (!present) return false;
  WT_ASSIGN(const Rows keys,
            connection_.run("select from waltide.extras where $1 in (place, other) and kind = $2 and state = 'pending'",
                            {quoted_table(table), number(Kind::kForeignKey)}));
  return !keys.empty();
}

Result<bool> SchemaObjects::relax_constraint(const Table& table, database::Fault fault, const base::Error& error,
                                             bool sweeping) {
  if (fault != database::Fault::kUnique && fault != database::Fault::kConstraint) return false;
  WT_TRY(create_list());
  const std::string place = quoted_table(table.name);
  const std::vector<std::string> kinds =
      fault == database::Fault::kUnique
          ? std::vector{number(Kind::kUniqueIndex), number(Kind::kUnique)}
          : std::vector{number(Kind::kNotNull), number(Kind::kExclusion), number(Kind::kCheck)};
  // Every locale's message has the name in quotation marks, and most use these.
  std::string message = error.message;
  for (const std::string_view mark : {"« ", " »", "«", "»"}) {
    for (size_t at = message.find(mark); at != std::string::npos; at = message.find(mark))
      message.replace(at, mark.size(), "\"");
  }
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

Result<bool> SchemaObjects::build_one(const std::string& place, const std::string& item, Kind kind,
                                      const std::string& what) {
  // Timing out before PostgreSQL's deadlock check runs means that a reader is never the one to be aborted.
  WT_TRY(connection_.run("begin; set local lock_timeout = '500ms'; set local enable_hashjoin = on"));
  Result<Rows> done = connection_.run(
      "select make_sql from waltide.extras where place = $1 and item = $2 and state = 'pending' for update",
      {place, item});
  if (done && !done->empty()) {
    const Result<> cut =
        affects_inheritance(kind) && kind != Kind::kParent ? cut_links(connection_, place) : Result<>();
    done = cut ? connection_.run(done->text(0, 0)) : base::Failure(cut.error());
  }
  if (done) {
    WT_TRY(finish(place, item));
    WT_TRY(connection_.run("commit"));
    return true;
  }
  const std::string sqlstate = connection_.sqlstate();
  const bool locked = sqlstate == "55P03" || sqlstate == "40P01";
  if (done.error().kind == base::ErrorKind::kTransient && !locked && !sqlstate.starts_with("53"))
    return base::Failure(done.error());
  WT_TRY(connection_.run("rollback"));
  // It may succeed later: the rows, the key that a foreign key refers to, or the columns and constraints that a table
  // must share with its parent may not have arrived yet.
  const bool may_pass = locked || kind == Kind::kParent || sqlstate.starts_with("23") || sqlstate.starts_with("53") ||
                        sqlstate == "42830" || sqlstate == "42P01";
  const auto [retry, is_first] = retries_.try_emplace(place + item);
  retry->second = {base::now() + retry->second.pause,
                   std::min(retry->second.pause * 2, locked ? kBuildBudget * 8 : kLongestPause)};
  if (!locked && (is_first || !may_pass))
    base::log_warn("cannot make {}{}: {}", what, may_pass ? " yet" : "", done.error().message);
  WT_TRY(connection_.run("update waltide.extras set state = $3, reason = $4 where place = $1 and item = $2",
                         {place, item, may_pass ? "pending" : "failed", done.error().message}));
  return false;
}

Result<bool> SchemaObjects::build(std::span<const Table* const> tables, bool all) {
  WT_ASSIGN(const bool present, has_schema_object_list(connection_));
  if (!present) return false;
  if (std::ranges::any_of(tables, inherits)) WT_TRY(hold_orphans(connection_, places_of(tables), parents_of(tables)));
  WT_ASSIGN(
      const Rows pending,
      connection_.run(
          "select place, item, what, reason is null, kind from waltide.extras where state = 'pending' and "
          "case when kind = $2 then $3 and (place = any($1::text[]) or users and other = any($1::text[])) "
          "else place = any($1::text[]) and (kind <> $4 or other = any($5::text[])) end order by kind, place, name",
          {places_of(tables), number(Kind::kForeignKey), all ? "t" : "f", number(Kind::kParent), parents_of(tables)}));
  bool changed = false;
  const base::Instant deadline = base::now() + kBuildBudget;
  for (int row = 0; row < pending.size() && base::now() < deadline; ++row) {
    if (!triggers_disabled_ && is_unsafe_foreign_key(tables, pending.view(row, 0), pending.view(row, 1))) {
      WT_TRY(connection_.run(kHold, {pending.text(row, 0), pending.text(row, 1)}));
      continue;
    }
    const std::string key = pending.text(row, 0) + pending.text(row, 1);
    if (pending.flag(row, 3)) retries_.erase(key);
    if (const auto retry = retries_.find(key); retry != retries_.end() && base::now() < retry->second.at) continue;
    WT_ASSIGN(const bool built, build_one(pending.text(row, 0), pending.text(row, 1),
                                          static_cast<Kind>(pending.number(row, 4)), pending.text(row, 2)));
    changed = changed || built;
  }
  return changed;
}

Result<std::vector<database::UnbuiltObject>> SchemaObjects::unbuilt(std::span<const Table* const> tables,
                                                                    bool at_cutover) {
  std::vector<database::UnbuiltObject> all;
  WT_ASSIGN(const bool present, has_schema_object_list(connection_));
  if (!present) return all;
  constexpr std::string_view kTheirs =
      "state <> 'made' and (place = any($1::text[]) or users and other = any($1::text[]))";
  if (at_cutover) {
    WT_TRY(connection_.run(fmt::format("update waltide.extras set state = 'pending', reason = null where {}", kTheirs),
                           {places_of(tables)}));
  }
  WT_ASSIGN(const Rows rows, connection_.run(fmt::format("select what, reason, state = 'pending' from waltide.extras "
                                                         "where {} order by place, kind, name",
                                                         kTheirs),
                                             {places_of(tables)}));
  for (int row = 0; row < rows.size(); ++row) all.push_back({rows.text(row, 0), rows.text(row, 1), rows.flag(row, 2)});
  return all;
}

}  // namespace sinks::postgres
