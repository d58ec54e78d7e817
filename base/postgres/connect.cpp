#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <future>
#include <set>

#include "base/postgres/connection.h"
#include "base/text/text.h"

/// The part of Connection that finds a server, and learns what is at the other end.
namespace base::pg {
namespace {

constexpr Millis kDialStopCheck{50};
constexpr Seconds kDefaultConnectTimeout{10};
constexpr int kPoolerRounds = 6;
/// A pooler in session mode that has no free server session keeps a second client waiting, so that wait is bounded.
constexpr Seconds kSecondClientTimeout{1};

/// For the session, or if `is_local` for the transaction.
std::string settings_sql(bool is_local) {
  return fmt::format(R"(
  {0} datestyle = 'ISO, YMD'; {0} intervalstyle = postgres; {0} extra_float_digits = 3; {0} timezone = 'UTC';
  {0} bytea_output = hex; {0} lc_monetary = 'C'; {0} standard_conforming_strings = on; {0} xmloption = content;
  {0} array_nulls = on; {0} quote_all_identifiers = off; {0} search_path = ''; {0} row_security = off; {0} jit = off;
  {0} statement_timeout = 0; {0} lock_timeout = 0; {0} idle_in_transaction_session_timeout = 0;
  {0} default_transaction_isolation = 'read committed'; {0} client_min_messages = warning;
  select set_config(name, '0', {1}) from unnest(array['idle_session_timeout', 'transaction_timeout']) name
  where current_setting(name, true) is not null)",
                     is_local ? "set local" : "set", is_local);
}

// A session that waits for a lock is busy. One that waits for its client, or for WAL to send, is not.
// Only the login role may see a session's wait event, so any SET ROLE is undone first.
constexpr std::string_view kIsBusyQuery = R"(
  set local role none;
  select from pg_catalog.pg_stat_activity
  where pid = {} and usename = session_user and coalesce(wait_event_type, '') not in ('Client', 'Activity'))";

/// libpq would take zero for no limit.
Seconds connect_timeout(const std::string& url) {
  std::string text = setting_in(url, "connect_timeout");
  if (const char* variable = std::getenv("PGCONNECT_TIMEOUT"); text.empty() && variable != nullptr) text = variable;
  const int seconds = parse_number<int>(trim(text)).value_or(0);
  return seconds > 0 ? Seconds(seconds) : kDefaultConnectTimeout;
}

/// libpq's message, without the address that it starts with.
std::string_view cause_in(std::string_view message) {
  message = trim(message.substr(0, message.find('\n')));
  if (const size_t cause = message.find(" failed: "); cause != std::string_view::npos) {
    message.remove_prefix(cause + std::string_view(" failed: ").size());
  }
  return message.starts_with("FATAL:") ? trim(message.substr(message.find(':') + 1)) : message;
}

/// The server's timeline, in hexadecimal digits that sort as the numbers do. Empty for a standby.
std::string timeline_of(Connection& connection) {
  const Result<Rows> rows = connection.run("select left(pg_walfile_name(pg_current_wal_lsn()), 8)");
  return rows ? rows->text(0, 0) : "";
}

}  // namespace

Result<Connection> Connection::open(const std::string& url, std::stop_token stop, Mode mode) {
  const std::stop_token token = std::move(stop);
  WT_TRY(describe_url(url));
  const std::vector<std::string> servers = split_hosts(url);
  if (servers.size() < 2) return open_host(url, token, mode, "any");
  // After a failover the old primary can come back as a primary too, so every host is asked.
  std::vector<std::future<Result<Connection>>> attempts;
  attempts.reserve(servers.size());
  for (const std::string& server : servers)
    attempts.push_back(std::async(std::launch::async, open_host, server, token, mode, "primary"));
  std::optional<Connection> latest;
  std::string latest_timeline;
  std::vector<std::string> reasons;
  std::optional<Error> refusal;
  for (auto& attempt : attempts) {
    Result<Connection> opened = attempt.get();
    if (!opened) {
      reasons.push_back(opened.error().message);
      if (opened.error().kind != ErrorKind::kTransient) refusal = opened.error();
    } else if (std::string timeline = timeline_of(*opened); !latest || timeline > latest_timeline) {
      latest = *std::move(opened);
      latest_timeline = std::move(timeline);
    }
  }
  if (latest) return *std::move(latest);
  if (refusal) return Failure(*refusal);
  return transient("{}", join(reasons, "; ")).fix("check that one of the servers in the URL is a running primary");
}

Result<Connection> Connection::open_host(const std::string& url, const std::stop_token& stop, Mode mode,
                                         const char* kind) {
  std::vector<std::string> reasons;
  // Without blocking, libpq would wait for ever on an address that is silent, so each is tried on its own.
  for (const std::string& address : split_addresses(url)) {
    Connection opened;
    if (const Result<> dialled = opened.dial(address, stop, mode, kind, connect_timeout(url)); !dialled) {
      if (std::ranges::count(reasons, dialled.error().message) == 0) reasons.push_back(dialled.error().message);
      continue;
    }
    WT_TRY(opened.set_up_session(mode));
    return opened;
  }
  WT_ASSIGN(const std::string label, describe_url(url));
  return transient("cannot connect to PostgreSQL at {}: {}", label, join(reasons, "; "))
      .fix("check that the server is running, and the host, port, database, user and password in its URL");
}

Result<> Connection::dial(const std::string& url, const std::stop_token& stop, Mode mode, const char* kind,
                          Millis timeout) {
  stop_ = stop;
  url_ = url;
  WT_ASSIGN(label_, describe_url(url));
  // Older poolers refuse `replication` whatever its value, and libpq leaves out what is empty.
  const char* const no_replication = setting_in(url, "replication").empty() ? "" : "false";
  const char* const replication = mode == Mode::kReplication ? "database" : no_replication;
  // The connection string overrides what stands before it, and is overridden by what follows.
  const char* const names[] = {
      "fallback_application_name", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout",
      "target_session_attrs",      "dbname",          "client_encoding",     "replication",      nullptr};
  const char* const values[] = {"waltide", "20", "5", "4", "60000", kind, url.c_str(), "UTF8", replication, nullptr};
  connection_.reset(PQconnectStartParams(names, values, 1));
  PGconn* connection = connection_.get();
  const Instant deadline = now() + timeout;
  auto step = PQstatus(connection) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
  while (step != PGRES_POLLING_OK && step != PGRES_POLLING_FAILED && now() < deadline && !stop.stop_requested()) {
    pollfd socket{PQsocket(connection), static_cast<short>(step == PGRES_POLLING_READING ? POLLIN : POLLOUT), 0};
    if (::poll(&socket, 1, static_cast<int>(kDialStopCheck.count())) > 0) step = PQconnectPoll(connection);
  }
  if (step != PGRES_POLLING_OK)
    return transient("{}", step == PGRES_POLLING_FAILED ? cause_in(PQerrorMessage(connection)) : "no answer");
  PQsetNoticeReceiver(connection, keep_notice, notices_.get());
  PQsetnonblocking(connection, 1);
  statement_timeout_ = timeout;
  return {};
}

Result<> Connection::set_up_session(Mode mode) {
  if (mode == Mode::kReadOnly) return {};
  WT_ASSIGN(backend_pid_, ask_backend_pid());
  if (is_pooled() && mode == Mode::kReplication && !run("IDENTIFY_SYSTEM")) {
    return fail("{} is a pooler that does not pass replication connections on", label_).fix("{}", direct_address_fix());
  }
  WT_ASSIGN(const bool shared, is_pooled() && mode == Mode::kSql ? shares_its_session() : Result<bool>(false));
  if (shared) {
    return fail("{} is a pooler in transaction mode, where Waltide's settings and locks would pass to other clients",
                label_)
        .fix("{}; for a target, a pooler in session mode will do too", direct_address_fix());
  }
  WT_TRY(run(settings_sql(false)));
  statement_timeout_.reset();
  return {};
}

Result<Rows> Connection::begin_read_only(const std::string& sql) {
  return run(fmt::format("begin isolation level read committed, read only; {}; {}", settings_sql(true), sql));
}

Result<int> Connection::ask_backend_pid() {
  WT_ASSIGN(const Rows rows, run("select pg_catalog.pg_backend_pid()"));
  return static_cast<int>(rows.number(0, 0));
}

bool Connection::is_pooled() const { return PQbackendPID(connection_.get()) != backend_pid_; }

Result<bool> Connection::shares_its_session() {
  // A second client exposes transaction pooling: either it gets our backend pid, or our own pid changes.
  Connection other;
  std::stop_source enough;
  if (const Result<> dialled = other.dial(url_, enough.get_token(), Mode::kSql, "any", connect_timeout(url_));
      !dialled) {
    return transient("{} is a pooler, and turns away the second connection that would tell its mode: {}", label_,
                     dialled.error().message)
        .fix("let it take more clients, or {}", direct_address_fix());
  }
  other.statement_timeout_.reset();
  std::set<int> theirs;
  for (int round = 0; round < kPoolerRounds; ++round) {
    std::future<Result<int>> answer = std::async(std::launch::async, &Connection::ask_backend_pid, &other);
    // A shared pool serves its clients in order. So if our statement runs while the second client waits, our session is
    // not shared.
    Result<int> ours = backend_pid_;
    const auto is_unchanged = [&] { return ours.has_value() && *ours == backend_pid_; };
    for (int turn = 0; turn < 2 && is_unchanged(); ++turn) {
      answer.wait_for(kSecondClientTimeout);
      ours = ask_backend_pid();
    }
    if (!is_unchanged() || answer.wait_for(kSecondClientTimeout) != std::future_status::ready) {
      enough.request_stop();
      if (!ours) return Failure(ours.error());
      return *ours != backend_pid_;
    }
    WT_ASSIGN(const int pid, answer.get());
    theirs.insert(pid);
    if (theirs.size() > 1 || pid == backend_pid_) return true;
  }
  return false;
}

std::string Connection::direct_address_fix() {
  const Result<Rows> rows = run("select pg_catalog.host(pg_catalog.inet_server_addr()), pg_catalog.inet_server_port()");
  const bool is_known = rows && !rows->is_null(0, 0);
  return fmt::format(
      "put the server's direct address in the URL{}",
      is_known ? fmt::format(" (the pooler reaches it at {}:{})", rows->view(0, 0), rows->view(0, 1)) : "");
}

bool Connection::backend_is_busy() const {
  Connection other;
  if (!other.dial(url_, stop_, Mode::kSql, "any", StallDetector::kProbeTimeout)) {
    // A server that turns a connection away, as when it has too many, is still alive.
    return std::string_view(PQerrorMessage(other.connection_.get())).contains("FATAL:");
  }
  const Result<Rows> rows = other.run(fmt::format(kIsBusyQuery, backend_pid_));
  return rows ? !rows->empty() : is_pooled() || !other.sqlstate().empty();
}

bool Connection::is_shutting_down() const {
  const char* const names[] = {"fallback_application_name", "dbname", "connect_timeout", nullptr};
  const char* const values[] = {"waltide", url_.c_str(), "2", nullptr};
  return PQpingParams(names, values, 1) == PQPING_REJECT;
}

}  // namespace base::pg
