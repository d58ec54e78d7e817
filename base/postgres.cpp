#include "base/postgres.h"

#include <libpq-fe.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace base::pg {
namespace {

constexpr Millis kStopCheck{50};
constexpr Seconds kConnectTimeout{10};

constexpr const char* kSessionSettings = R"(
  set datestyle = 'ISO, YMD'; set intervalstyle = postgres; set extra_float_digits = 3; set timezone = 'UTC';
  set bytea_output = hex; set lc_monetary = 'C'; set standard_conforming_strings = on; set xmloption = content;
  set array_nulls = on; set quote_all_identifiers = off; set search_path = ''; set row_security = off; set jit = off;
  set statement_timeout = 0; set lock_timeout = 0; set idle_in_transaction_session_timeout = 0;
  set default_transaction_isolation = 'read committed'; set client_min_messages = warning;
  select set_config(name, '0', false) from unnest(array['idle_session_timeout', 'transaction_timeout']) name
  where current_setting(name, true) is not null)";

std::string quote(std::string_view text, char mark) {
  std::string quoted(1, mark);
  for (const char letter : text) quoted.append(letter == mark ? 2 : 1, letter);
  return quoted + mark;
}

std::string_view first_line(std::string_view text) { return trim(text.substr(0, text.find('\n'))); }

std::string_view field(const PGresult* result, int code) {
  const char* text = PQresultErrorField(result, code);
  return text == nullptr ? "" : text;
}

std::vector<const char*> pointers_to(const std::vector<Parameter>& parameters) {
  std::vector<const char*> pointers(parameters.size());
  std::ranges::transform(parameters, pointers.begin(),
                         [](const Parameter& value) { return value ? value->c_str() : nullptr; });
  return pointers;
}

bool has_failed(const PGresult* result) {
  return PQresultStatus(result) == PGRES_FATAL_ERROR || PQresultStatus(result) == PGRES_BAD_RESPONSE;
}

bool is_copy(const PGresult* result) {
  const ExecStatusType status = PQresultStatus(result);
  return status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH;
}

/// Connection trouble, rollbacks, exhausted resources, shutdowns and cancellations, and locks or objects in use.
bool may_pass(std::string_view sqlstate) {
  constexpr std::array kPrefixes = {"08", "40", "53", "57", "55P03", "55006"};
  return sqlstate.empty() || std::ranges::any_of(kPrefixes, [&](auto prefix) { return sqlstate.starts_with(prefix); });
}

/// Also cancels what the server is still doing for us, which it would otherwise finish while holding its locks.
void disconnect(PGconn* connection) {
  const bool working = PQstatus(connection) == CONNECTION_OK && PQisBusy(connection) != 0;
  if (PGcancel* cancel = working ? PQgetCancel(connection) : nullptr) {
    char ignored[256];
    PQcancel(cancel, ignored, sizeof ignored);
    PQfreeCancel(cancel);
  }
  PQfinish(connection);
}

void keep_warning(void* warning, const PGresult* notice) {
  *static_cast<std::string*>(warning) = field(notice, PG_DIAG_SQLSTATE);
}

}  // namespace

std::string quote_name(std::string_view name) { return quote(name, '"'); }

std::string quote_name(std::string_view schema, std::string_view name) {
  return quote_name(schema) + "." + quote_name(name);
}

std::string quote_text(std::string_view text) { return quote(text, '\''); }

Rows::Rows(PGresult* result) : result_(result, PQclear) {}
int Rows::size() const { return PQntuples(result_.get()); }
int Rows::width() const { return PQnfields(result_.get()); }
bool Rows::is_null(int row, int column) const { return PQgetisnull(result_.get(), row, column) != 0; }
int64_t Rows::number(int row, int column) const { return parse_number<int64_t>(view(row, column)).value_or(0); }
int64_t Rows::affected() const { return parse_number<int64_t>(PQcmdTuples(result_.get())).value_or(0); }

std::string_view Rows::view(int row, int column) const {
  return {PQgetvalue(result_.get(), row, column), static_cast<size_t>(PQgetlength(result_.get(), row, column))};
}

Connection::Connection()
    : warning_(std::make_unique<std::string>()), connection_(nullptr, disconnect), copy_data_(nullptr, PQfreemem) {}

Result<Connection> Connection::open(const std::string& url, std::stop_token stop, Mode mode) {
  const std::stop_token token = std::move(stop);
  WT_ASSIGN(const std::string label, describe_url(url));
  // Without blocking, libpq would wait for ever on a host that is silent, so each is tried on its own.
  const std::vector<std::string> servers = split_hosts(url);
  if (servers.size() < 2) return open_one(url, label, token, mode, "any");
  std::vector<std::string> reasons;
  for (const std::string& server : servers) {
    WT_ASSIGN(std::string own_label, describe_url(server));
    Result<Connection> opened = open_one(server, std::move(own_label), token, mode, "primary");
    if (opened) return opened;
    reasons.push_back(opened.error().message);
  }
  return transient("{}", join(reasons, "; ")).fix("check that one of the servers in the URL is a running primary");
}

Result<Connection> Connection::open_one(const std::string& url, std::string label, const std::stop_token& stop,
                                        Mode mode, const char* kind) {
  Connection opened;
  opened.stop_ = stop;
  opened.url_ = url;
  opened.label_ = std::move(label);
  // The connection string overrides what stands before it, and is overridden by what follows.
  const char* const names[] = {
      "fallback_application_name", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout",
      "target_session_attrs",      "dbname",          "client_encoding",     "replication",      nullptr};
  const char* const values[] = {
      "waltide", "20", "5", "4", "60000", kind, url.c_str(), "UTF8", mode == Mode::kReplication ? "database" : "false",
      nullptr};
  opened.connection_.reset(PQconnectStartParams(names, values, 1));
  WT_TRY(opened.finish_connecting());
  PQsetNoticeReceiver(opened.connection_.get(), keep_warning, opened.warning_.get());
  PQsetnonblocking(opened.connection_.get(), 1);
  WT_TRY(opened.run(kSessionSettings));
  return opened;
}

bool Connection::server_is_leaving() const {
  const char* const names[] = {"fallback_application_name", "dbname", "connect_timeout", nullptr};
  const char* const values[] = {"waltide", url_.c_str(), "2", nullptr};
  return PQpingParams(names, values, 1) == PQPING_REJECT;
}

Result<> Connection::finish_connecting() {
  const Instant deadline = now() + kConnectTimeout;
  PGconn* connection = connection_.get();
  auto step = PQstatus(connection) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
  while (step != PGRES_POLLING_OK && step != PGRES_POLLING_FAILED && now() < deadline && !stop_.stop_requested()) {
    pollfd socket{PQsocket(connection), static_cast<short>(step == PGRES_POLLING_READING ? POLLIN : POLLOUT), 0};
    if (::poll(&socket, 1, static_cast<int>(kStopCheck.count())) > 0) step = PQconnectPoll(connection);
  }
  if (step == PGRES_POLLING_OK) return {};
  std::string_view reason = step == PGRES_POLLING_FAILED ? first_line(PQerrorMessage(connection)) : "no answer";
  if (const size_t cause = reason.find(" failed: "); cause != std::string_view::npos) {
    reason.remove_prefix(cause + std::string_view(" failed: ").size());
  }
  if (reason.starts_with("FATAL:")) reason = trim(reason.substr(reason.find(':') + 1));
  return transient("cannot connect to PostgreSQL at {}: {}", label_, reason)
      .fix("check that the server is running, and the host, port, database, user and password in its URL");
}

Failure Connection::lost() {
  sqlstate_.clear();
  return transient("lost the connection to PostgreSQL at {}: {}", label_,
                   first_line(PQerrorMessage(connection_.get())));
}

Failure Connection::refused(const PGresult* result) {
  if (field(result, PG_DIAG_SQLSTATE).empty()) return lost();
  constexpr size_t kMaxPart = 400;
  sqlstate_ = field(result, PG_DIAG_SQLSTATE);
  std::string message = abbreviate(field(result, PG_DIAG_MESSAGE_PRIMARY), kMaxPart);
  if (const std::string_view detail = field(result, PG_DIAG_MESSAGE_DETAIL); !detail.empty()) {
    message += fmt::format(" ({})", abbreviate(first_line(detail), kMaxPart));
  }
  return Failure({may_pass(sqlstate_) ? ErrorKind::kTransient : ErrorKind::kPermanent, std::move(message),
                  std::string(field(result, PG_DIAG_MESSAGE_HINT))});
}

Result<> Connection::wait(short events, Millis timeout, int also) {
  if (stop_.stop_requested()) {
    sqlstate_.clear();
    return transient("stopped while waiting for PostgreSQL at {}", label_);
  }
  pollfd watched[] = {{PQsocket(connection_.get()), events, 0}, {also, POLLIN, 0}};
  ::poll(watched, std::size(watched), static_cast<int>(timeout.count()));
  const bool has_input = (watched[0].revents & ~POLLOUT) != 0 || watched[0].fd < 0;
  if (has_input && PQconsumeInput(connection_.get()) == 0) return lost();
  return {};
}

Result<> Connection::wait_readable(Millis timeout, int also) { return wait(POLLIN, timeout, also); }

Result<> Connection::flush() {
  for (int left = PQflush(connection_.get()); left != 0; left = PQflush(connection_.get())) {
    if (left < 0) return lost();
    WT_TRY(wait(POLLIN | POLLOUT, kStopCheck));
  }
  return {};
}

Result<PGresult*> Connection::next_result() {
  WT_TRY(flush());
  for (Millis waited{0}; PQisBusy(connection_.get()) != 0;) {
    if (patience_ && waited > *patience_) {
      sqlstate_.clear();
      // A request to cancel would go unanswered too.
      ::shutdown(PQsocket(connection_.get()), SHUT_RDWR);
      while (PQconsumeInput(connection_.get()) != 0) {
      }
      return transient("PostgreSQL at {} has not answered for {} s", label_, waited.count() / 1000);
    }
    // Time in which this process stood still does not count.
    const Instant began = patience_ ? now() : Instant();
    WT_TRY(wait(POLLIN, kStopCheck));
    if (patience_) waited += std::min(std::chrono::duration_cast<Millis>(now() - began), kStopCheck);
  }
  return PQgetResult(connection_.get());
}

Result<Rows> Connection::last_result() {
  Result<Rows> last;
  for (;;) {
    Result<PGresult*> result = next_result();
    // A server that ends the session says why first.
    if (!result && last) return Failure(result.error());
    if (!result || *result == nullptr) return last;
    Rows rows(*result);
    if (is_copy(*result)) return rows;
    if (last) last = has_failed(*result) ? Result<Rows>(refused(*result)) : std::move(rows);
  }
}

Result<Rows> Connection::run(const std::string& sql, const std::vector<Parameter>& parameters) {
  const int sent = parameters.empty()
                       ? PQsendQuery(connection_.get(), sql.c_str())
                       : PQsendQueryParams(connection_.get(), sql.c_str(), static_cast<int>(parameters.size()), nullptr,
                                           pointers_to(parameters).data(), nullptr, nullptr, 0);
  if (sent == 0) return lost();
  return last_result();
}

Result<std::vector<int64_t>> Connection::run_prepared(std::span<const Statement> statements) {
  PGconn* connection = connection_.get();
  const auto name_of = [&](const std::string& sql) {
    return fmt::format("waltide_{}", prepared_.try_emplace(sql, prepared_.size()).first->second);
  };
  for (const Statement& statement : statements) {
    if (prepared_.contains(statement.sql)) continue;
    if (PQsendPrepare(connection, name_of(statement.sql).c_str(), statement.sql.c_str(), 0, nullptr) == 0)
      return lost();
    if (Result<Rows> made = last_result(); !made) {
      prepared_.erase(statement.sql);
      return Failure(made.error());
    }
  }
  if (PQenterPipelineMode(connection) == 0) return lost();
  for (const auto& [sql, parameters] : statements) {
    if (PQsendQueryPrepared(connection, name_of(sql).c_str(), static_cast<int>(parameters.size()),
                            pointers_to(parameters).data(), nullptr, nullptr, 0) == 0) {
      return lost();
    }
  }
  if (PQpipelineSync(connection) == 0) return lost();
  Result<std::vector<int64_t>> counts;
  for (size_t i = 0; i < statements.size(); ++i) {
    const Result<Rows> rows = last_result();
    if (counts && !rows) counts = Failure(rows.error());
    if (!rows && sqlstate_.empty()) return counts;
    if (counts) counts->push_back(rows->affected());
  }
  WT_ASSIGN(PGresult * sync, next_result());
  PQclear(sync);
  if (PQexitPipelineMode(connection) == 0 && counts) return lost();
  return counts;
}

Result<> Connection::forget_prepared() {
  prepared_.clear();
  WT_TRY(run("deallocate all"));
  return {};
}

Result<> Connection::begin_copy(const std::string& sql) {
  WT_TRY(run(sql));
  return {};
}

Result<> Connection::put_copy(std::string_view data) {
  // In non-blocking mode libpq grows its buffer to take whatever it is given.
  if (PQputCopyData(connection_.get(), data.data(), static_cast<int>(data.size())) != 1) return lost();
  return flush();
}

Result<> Connection::end_copy() {
  if (PQputCopyEnd(connection_.get(), nullptr) != 1) return lost();
  WT_TRY(last_result());
  return {};
}

Result<Connection::CopyData> Connection::get_copy() {
  char* data = nullptr;
  const int size = PQgetCopyData(connection_.get(), &data, 1);
  copy_data_.reset(data);
  if (size >= 0) return CopyData{{data, static_cast<size_t>(size)}};
  if (size != -1) return lost();
  WT_TRY(last_result());
  return CopyData{.ended = true};
}

std::string Connection::take_warning() { return std::exchange(*warning_, {}); }
int Connection::server_version() const { return PQserverVersion(connection_.get()); }
int Connection::backend_pid() const { return PQbackendPID(connection_.get()); }

}  // namespace base::pg
