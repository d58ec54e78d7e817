#include "tests/support/database.h"

#include <fnmatch.h>

#include <algorithm>

#include "tests/support/expect.h"
#include "tests/support/made_once.h"
#include "tests/support/server_copies.h"

namespace support {
namespace {

/// Each table, and each column as TABLE.COLUMN. Of a sink's own tables, only those that serve one copy are listed.
std::vector<std::string> tables_and_columns(Database& database) {
  const base::pg::Rows rows = database(R"(
    select concat_ws('.', nullif(nspname, 'public'), relname, attname)
    from pg_class c join pg_namespace n on n.oid = relnamespace, lateral (
      select null::name union all select attname from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped
    ) a(attname)
    where c.oid >= 16384 and relkind in ('r', 'p') and not relispartition and relpersistence <> 't'
      and (nspname <> 'waltide' or relname like 'seen%'))");
  std::vector<std::string> names(rows.size());
  for (int row = 0; row < rows.size(); ++row) names[row] = rows.text(row, 0);
  return names;
}

}  // namespace

std::unique_ptr<base::ScratchPostgres> start_shop_server() {
  const auto make = [](const std::filesystem::path& folder) {
    const auto server = must(base::ScratchPostgres::start({"fsync=off"}));
    for (const char* name : {"shop", "replica"}) must(server->create_database(name));
    save_server(*server, folder);
  };
  // Killing PostgreSQL leaves the page cache, so it loses the same with or without fsync.
  return start_copy(made_once(must(base::ScratchPostgres::find_program("postgres")), make), {"fsync=off"});
}

base::Result<base::pg::Rows> Database::run(const std::string& sql) {
  // A server that has shut down has left its last error message on the socket.
  if (connection_ && !(connection_->wait_readable({}) && connection_->wait_readable({}))) connection_.reset();
  if (!connection_) {
    WT_ASSIGN(connection_, base::pg::Connection::open(url_));
    WT_TRY(connection_->run("set search_path = public"));
  }
  return connection_->run(sql);
}

base::pg::Rows Database::operator()(const std::string& sql) {
  base::Result<base::pg::Rows> rows = run(sql);
  if (!rows) throw std::runtime_error(sql + ": " + rows.error().text());
  return *std::move(rows);
}

std::string Database::value_or_error(const std::string& sql) {
  const base::Result<base::pg::Rows> rows = run(sql);
  return !rows ? rows.error().text() : rows->empty() ? "no rows" : rows->text(0, 0);
}

std::string leftover(const std::vector<std::string>& source, const std::vector<std::string>& target,
                     const AllowedAdditions& additions) {
  const std::set<std::string> wanted(source.begin(), source.end());
  for (const std::string& name : std::set(target.begin(), target.end())) {
    const std::string table = name.substr(0, name.rfind('.'));
    const auto covers = [&](const std::string& addition) {
      return ::fnmatch(addition.c_str(), name.c_str(), 0) == 0 || (addition == table && !wanted.contains(table));
    };
    if (!wanted.contains(name) && std::ranges::none_of(additions, covers)) return name + " is left over in the target";
  }
  return "";
}

std::string difference(Database& source, Database& target, const AllowedAdditions& additions) {
  const base::pg::Rows tables = source(R"(
    select c.oid::regclass, format('select count(*) || '' rows, hash '' || coalesce(sum(hashtextextended(md5(convert_to(row(%s)::text, ''UTF8'')), 1)), 0) from %s %I.%I',
      (select string_agg(quote_ident(attname), ',' order by attnum) from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped),
      case when relkind = 'r' then 'only' end, nspname, relname)
    from pg_class c join pg_namespace n on n.oid = relnamespace
    where c.oid >= 16384 and relkind in ('r', 'p') and not relispartition and relpersistence = 'p' and nspname <> 'waltide')");
  for (int row = 0; row < tables.size(); ++row) {
    const std::string found = target.value_or_error(tables.text(row, 1));
    const std::string wanted = source.value(tables.text(row, 1));
    if (found != wanted) return fmt::format("{}: the source has {}, the target {}", tables.view(row, 0), wanted, found);
  }
  return leftover(tables_and_columns(source), tables_and_columns(target), additions);
}

base::Command pgbench(const std::string& url, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), must(base::ScratchPostgres::find_program("pgbench")));
  arguments.push_back(url);
  return {std::move(arguments)};
}

}  // namespace support
