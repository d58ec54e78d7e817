#include "connectors/postgres/slot/open_transactions.h"

#include <algorithm>
#include <cctype>

#include "base/text/duration_text.h"
#include "base/text/text.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Rows;

constexpr size_t kShownQueryBytes = 120;

// Another database's queries may be in an encoding that this connection cannot convert.
constexpr std::string_view kOpenQuery = R"(
  {prelude}
  select * from (
    select backend_xid as xid, pid, '', usename, application_name, datname,
      extract(epoch from clock_timestamp() - xact_start) as seconds, state,
      case when datname = current_database() and state is not null then query end
    from pg_stat_activity where pid <> pg_backend_pid() and {running}
    union all
    select transaction, 0, gid, owner, '', database, extract(epoch from clock_timestamp() - prepared), '', ''
    from pg_prepared_xacts where {prepared}) open
  order by age(xid) desc nulls last, seconds desc nulls last limit 3)";

// The locks of a prepared transaction have no pid, and share their virtual transaction with its lock on its own id.
constexpr std::string_view kHoldersPrelude = R"(
  with recursive members(oid) as (
    select $1::oid union all select inhrelid from pg_inherits join members on inhparent = members.oid),
  locks as materialized (select * from pg_locks),
  holders as (
    select pid, virtualtransaction from locks
    where locktype = 'relation' and relation in (select oid from members)
      and database = (select oid from pg_database where datname = current_database())
      and coalesce(virtualtransaction = any(nullif($2, '')::text[]), mode = 'AccessExclusiveLock')))";

std::string holders_query() {
  return fmt::format(kOpenQuery, fmt::arg("prelude", kHoldersPrelude),
                     fmt::arg("running", "pid in (select pid from holders)"),
                     fmt::arg("prepared",
                              "transaction in (select transactionid from locks join holders using (virtualtransaction) "
                              "where locks.pid is null)"));
}

std::string writers_query() {
  return fmt::format(kOpenQuery, fmt::arg("prelude", ""), fmt::arg("running", "backend_xid is not null"),
                     fmt::arg("prepared", "true"));
}

bool is_name_letter(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_' || letter >= 0x80; }

/// Frameworks put a comment before their statements.
std::string_view without_leading_comments(std::string_view query) {
  for (query = base::trim(query); query.starts_with("/*") || query.starts_with("--"); query = base::trim(query)) {
    const std::string_view closing = query.starts_with("/*") ? "*/" : "\n";
    const size_t end = query.find(closing, 2);
    // Comments nest, and the rest of an outer one is no statement.
    if (end == std::string_view::npos || query.substr(2, end - 2).contains("/*")) return {};
    query.remove_prefix(end + closing.size());
  }
  return query;
}

bool starts_value_or_comment(std::string_view query, size_t at) {
  const std::string_view rest = query.substr(at);
  const bool starts_word = at == 0 || !is_name_letter(query[at - 1]);
  if (rest[0] == '\'' || rest[0] == '$' || rest.starts_with("/*") || rest.starts_with("--")) return true;
  if (!starts_word) return false;
  const std::string word =
      base::to_lower(rest.substr(0, std::ranges::find_if_not(rest, is_name_letter) - rest.begin()));
  return std::isdigit(static_cast<unsigned char>(rest[0])) != 0 || word == "true" || word == "false";
}

}  // namespace

std::string query_start(std::string_view query) {
  query = without_leading_comments(query);
  std::string shown;
  size_t at = 0;
  for (; at < query.size() && !starts_value_or_comment(query, at); ++at) {
    const bool is_blank = static_cast<unsigned char>(query[at]) <= ' ';
    if (!is_blank || !shown.ends_with(' ')) shown += is_blank ? ' ' : query[at];
  }
  return base::abbreviate(at < query.size() ? shown + "..." : shown, kShownQueryBytes);
}

std::string OpenTransaction::text() const {
  const std::string age = base::duration_text(age_seconds.value_or(0));
  if (pid == 0) {
    return fmt::format("the transaction that user {} prepared as {} in database {}, {} ago", user,
                       base::pg::quote_text(gid), database, age);
  }
  const std::string who = fmt::format("pid {} (user {}{}, database {})", pid, user,
                                      application.empty() ? "" : ", " + application, database);
  if (!age_seconds) return who + ", whose age and query only a member of pg_read_all_stats can see";
  const bool is_active = state == "active";
  return fmt::format("{}, open for {} and {}{}{}", who, age, is_active ? "running" : state,
                     query.empty() ? "" : (is_active ? ": " : " after: "), query);
}

std::string OpenTransaction::fix() const {
  if (pid != 0)
    return fmt::format("let it end. To roll it back, run at the source: SELECT pg_terminate_backend({});", pid);
  return fmt::format("have its owner finish it. If it is abandoned, run in database {}: ROLLBACK PREPARED {};",
                     database, base::pg::quote_text(gid));
}

Result<std::vector<OpenTransaction>> find_open_transactions(base::pg::Connection& connection,
                                                            const std::optional<TableHolders>& holders) {
  WT_ASSIGN(const Rows rows, holders
                                 ? connection.run(holders_query(), {std::to_string(holders->table), holders->writers})
                                 : connection.run_prepared({writers_query()}));
  std::vector<OpenTransaction> found(rows.size());
  for (int row = 0; row < rows.size(); ++row) {
    found[row] = {.xid = rows.text(row, 0),
                  .pid = static_cast<int>(rows.number(row, 1)),
                  .gid = rows.text(row, 2),
                  .user = rows.text(row, 3),
                  .application = rows.text(row, 4),
                  .database = rows.text(row, 5),
                  .age_seconds = base::parse_number<double>(rows.view(row, 6)),
                  .state = rows.text(row, 7),
                  .query = query_start(rows.view(row, 8))};
  }
  return found;
}

Result<bool> waits_for_transaction(base::pg::Connection& connection, int pid) {
  WT_ASSIGN(const Rows rows,
            connection.run("select from pg_stat_activity where pid = $1 and wait_event = 'transactionid'",
                           {std::to_string(pid)}));
  return !rows.empty();
}

}  // namespace connectors::postgres
