#include "tests/support/database.h"

#include "tests/support/expect.h"

namespace support {

base::Result<base::pg::Rows> Database::run(const std::string& sql) {
  // A server that has gone away has left its farewell on the socket.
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

std::string difference(Database& source, Database& target) {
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
  return "";
}

base::Command pgbench(const std::string& url, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), must(base::ScratchPostgres::find_program("pgbench")));
  arguments.push_back(url);
  return {std::move(arguments)};
}

}  // namespace support
