#include "base/postgres/advisory_lock.h"

#include "base/bytes.h"
#include "base/text/encoding.h"

namespace base::pg {
namespace {

constexpr int kAttempts = 3;
/// Whoever holds a lock of ours sends a statement every second.
constexpr Seconds kHolderIdleTimeout{5};

/// A session may be configured to SET ROLE, but only the login role can see and end that login's other sessions.
constexpr std::string_view kAsLogin = "set local role none;";

std::vector<Parameter> key_of(std::string_view name) {
  const std::string hash = sha256(fmt::format("waltide {}", name));
  return {std::to_string(load_be<uint32_t>(hash.data()) >> 1), std::to_string(load_be<uint32_t>(hash.data() + 4) >> 1)};
}

std::string holders_of(const std::vector<Parameter>& key) {
  return fmt::format(R"(
    from pg_locks where locktype = 'advisory' and granted and classid = {} and objid = {} and objsubid = 2
      and database = (select oid from pg_database where datname = current_database()))",
                     key[0].value_or(""), key[1].value_or(""));
}

}  // namespace

Result<bool> take_over_lock(Connection& connection, std::string_view name, bool by_force) {
  const std::vector<Parameter> key = key_of(name);
  const std::string busy_holders = fmt::format(
      "{} select from pg_stat_activity where state_change > clock_timestamp() - interval '{} s' and pid in (select pid "
      "{})",
      kAsLogin, kHolderIdleTimeout.count(), holders_of(key));
  const Instant deadline = now() + kHolderIdleTimeout + Seconds(2);
  for (int attempt = 0; attempt < kAttempts;) {
    WT_ASSIGN(const bool locked, try_lock(connection, name));
    if (locked) return true;
    WT_ASSIGN(const Rows busy, by_force ? Result<Rows>() : connection.run(busy_holders));
    if (!busy.empty()) {
      if (now() > deadline) return false;
      WT_TRY(connection.run("select pg_sleep(0.05)"));
      continue;
    }
    const Result<Rows> ended =
        connection.run(fmt::format("{} select pg_terminate_backend(pid, 2000) {}", kAsLogin, holders_of(key)));
    if (!ended) return within(ended.error(), "cannot end the connection that works as {}", name);
    ++attempt;
  }
  return transient("another connection to {} still works as {}", connection.label(), name);
}

Result<bool> try_lock(Connection& connection, std::string_view name) {
  WT_ASSIGN(const Rows locked, connection.run("select pg_try_advisory_lock($1::int, $2::int)", key_of(name)));
  return locked.flag(0, 0);
}

Result<> release_lock(Connection& connection, std::string_view name) {
  WT_TRY(connection.run("select pg_advisory_unlock($1::int, $2::int)", key_of(name)));
  return {};
}

Result<> end_lock_holder(Connection& connection, std::string_view name) {
  WT_ASSIGN(const Rows role, connection.run("select current_setting('role')"));
  WT_TRY(
      connection.run(fmt::format("{} select pg_terminate_backend(pid, 10000) {}; select set_config('role', {}, true)",
                                 kAsLogin, holders_of(key_of(name)), quote_text(role.view(0, 0)))));
  return {};
}

Result<bool> is_same_database(Connection& one, Connection& other) {
  const std::vector<Parameter> key = key_of(random_hex(16));
  WT_TRY(one.run("select pg_advisory_lock($1::int, $2::int)", key));
  WT_ASSIGN(const Rows seen, other.run("select " + holders_of(key)));
  WT_TRY(one.run("select pg_advisory_unlock($1::int, $2::int)", key));
  return !seen.empty();
}

}  // namespace base::pg
