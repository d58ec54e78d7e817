#include "base/postgres/connection.h"

#include <libpq-fe.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/byte_writer.h"
#include "base/bytes.h"
#include "base/text/text.h"

namespace base::pg {
namespace {

constexpr Millis kStopCheck{50};
/// Each takes some tens of kilobytes of the server's memory.
constexpr size_t kMaxPrepared = 2000;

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
bool is_transient_sqlstate(std::string_view sqlstate) {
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

}  // namespace

std::string quote_name(std::string_view name) { return quote(name, '"'); }

std::string quote_name(std::string_view schema, std::string_view name) {
  return quote_name(schema) + "." + quote_name(name);
}

std::string quote_text(std::string_view text) { return quote(text, '\''); }

std::string binary_text_array(std::span<const std::optional<std::string_view>> items) {
  constexpr int32_t kTextType = 25;
  std::string bytes;
  {
    ByteWriter out(bytes);
    const auto append = [&](int64_t number) {
      store_be(out.take(sizeof(int32_t)).data(), static_cast<int32_t>(number));
    };
    // One dimension, which may have nulls and counts from 1.
    for (const int64_t field : {1L, 1L, int64_t{kTextType}, std::ssize(items), 1L}) append(field);
    for (const std::optional<std::string_view>& item : items) {
      append(item ? std::ssize(*item) : -1);
      out += item.value_or("");
    }
  }
  return bytes;
}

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
    : notices_(std::make_unique<Notices>()), connection_(nullptr, disconnect), copy_data_(nullptr, PQfreemem) {}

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
  return Failure({is_transient_sqlstate(sqlstate_) ? ErrorKind::kTransient : ErrorKind::kPermanent, std::move(message),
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
  if (watched[0].revents != 0) stall_detector_.heard(now());
  if (backend_pid_ == 0 || !stall_detector_.should_probe(now())) return {};
  const bool at_work = backend_is_busy();
  if (!stall_detector_.should_give_up(at_work, now())) return {};
  abandon();
  return transient("the connection to PostgreSQL at {} has gone silent", label_)
      .fix("a new one is tried by itself; if this recurs, check the proxies and firewalls in between");
}

void Connection::abandon() {
  sqlstate_.clear();
  ::shutdown(PQsocket(connection_.get()), SHUT_RDWR);
  while (PQconsumeInput(connection_.get()) != 0) {
  }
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
  stall_detector_.heard(now());
  WT_TRY(flush());
  for (Millis waited{0}; PQisBusy(connection_.get()) != 0;) {
    if (statement_timeout_ && waited > *statement_timeout_) {
      abandon();
      return transient("PostgreSQL at {} has not answered for {} s", label_, waited.count() / 1000);
    }
    // Time in which this process was suspended does not count towards the timeout.
    const Instant began = statement_timeout_ ? now() : Instant();
    WT_TRY(wait(POLLIN, kStopCheck));
    if (statement_timeout_) waited += std::min(std::chrono::duration_cast<Millis>(now() - began), kStopCheck);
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

Result<bool> Connection::send_prepared(const Statement& statement) {
  const auto& [sql, parameters, is_bulk] = statement;
  if (is_bulk) {
    std::vector<int> sizes(parameters.size());
    std::ranges::transform(parameters, sizes.begin(), [](const Parameter& array) { return std::ssize(*array); });
    const std::vector<int> is_binary(sizes.size(), 1);
    const int sent = PQsendQueryParams(connection_.get(), sql.c_str(), static_cast<int>(sizes.size()), nullptr,
                                       pointers_to(parameters).data(), sizes.data(), is_binary.data(), 0);
    return sent == 0 ? Result<bool>(lost()) : false;
  }
  const auto [entry, is_new] = prepared_.try_emplace(sql);
  std::string& name = entry->second;
  if (is_new) name = fmt::format("waltide_{}", prepared_count_++);
  if (is_new && PQsendPrepare(connection_.get(), name.c_str(), sql.c_str(), 0, nullptr) == 0) return lost();
  if (PQsendQueryPrepared(connection_.get(), name.c_str(), static_cast<int>(parameters.size()),
                          pointers_to(parameters).data(), nullptr, nullptr, 0) == 0) {
    return lost();
  }
  return is_new;
}

Result<std::vector<Rows>> Connection::run_prepared(std::span<const Statement> statements) {
  PGconn* connection = connection_.get();
  if (prepared_.size() > kMaxPrepared) WT_TRY(forget_prepared());
  if (PQenterPipelineMode(connection) == 0) return lost();
  std::vector<bool> is_new;
  for (const Statement& statement : statements) {
    WT_ASSIGN(const bool prepares, send_prepared(statement));
    is_new.push_back(prepares);
  }
  if (PQpipelineSync(connection) == 0) return lost();
  Result<std::vector<Rows>> results;
  const auto take_result = [&]() -> Result<Rows> {
    Result<Rows> rows = last_result();
    if (results && !rows) results = Failure(rows.error());
    return rows;
  };
  for (size_t i = 0; i < statements.size(); ++i) {
    if (is_new[i]) {
      if (!take_result() && sqlstate_.empty()) return results;
      // The server skips all that follows a failure.
      if (!results) prepared_.erase(statements[i].sql);
    }
    Result<Rows> rows = take_result();
    if (!rows && sqlstate_.empty()) return results;
    if (results) results->push_back(*std::move(rows));
  }
  WT_ASSIGN(PGresult * sync, next_result());
  PQclear(sync);
  if (PQexitPipelineMode(connection) == 0 && results) return lost();
  return results;
}

Result<Rows> Connection::run_prepared(Statement statement) {
  WT_ASSIGN(std::vector<Rows> results, run_prepared(std::span(&statement, 1)));
  return std::move(results.front());
}

Result<> Connection::forget_prepared() {
  if (prepared_.empty()) return {};
  prepared_.clear();
  WT_TRY(run("deallocate all"));
  return {};
}

Result<Description> Connection::describe(const std::string& sql) {
  if (PQsendPrepare(connection_.get(), "", sql.c_str(), 0, nullptr) == 0) return lost();
  WT_TRY(last_result());
  if (PQsendDescribePrepared(connection_.get(), "") == 0) return lost();
  WT_ASSIGN(const Rows rows, last_result());
  const PGresult* result = rows.result_.get();
  Description description;
  for (int at = 0; at < PQnparams(result); ++at) description.parameter_types.push_back(PQparamtype(result, at));
  for (int at = 0; at < rows.width(); ++at) description.columns.emplace_back(PQfname(result, at), PQftype(result, at));
  return description;
}

Result<> Connection::for_each_row(const Statement& statement, const std::function<void(const Rows&)>& visit) {
  WT_TRY(send_prepared(statement));
  PQsetSingleRowMode(connection_.get());
  Result<> outcome;
  for (;;) {
    const Result<PGresult*> result = next_result();
    if (!result && outcome) return Failure(result.error());
    if (!result || *result == nullptr) return outcome;
    const Rows rows(*result);
    if (has_failed(*result) && outcome) outcome = refused(*result);
    if (!rows.empty()) visit(rows);
  }
}

Result<std::string> Connection::print_binary(uint32_t type, std::string_view bytes) {
  const char* const value = bytes.data();
  const int size = static_cast<int>(bytes.size());
  const int is_binary = 1;
  if (PQsendQueryParams(connection_.get(), "select $1", 1, &type, &value, &size, &is_binary, 0) == 0) return lost();
  WT_ASSIGN(const Rows rows, last_result());
  return rows.text(0, 0);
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

void Connection::keep_notice(void* notices, const PGresult* notice) {
  auto& kept = *static_cast<Notices*>(notices);
  kept.warning = field(notice, PG_DIAG_SQLSTATE);
  if (field(notice, PG_DIAG_SEVERITY_NONLOCALIZED) == "LOG") kept.log_details += field(notice, PG_DIAG_MESSAGE_DETAIL);
}

std::string Connection::take_warning() { return std::exchange(notices_->warning, {}); }
std::string Connection::take_log_details() { return std::exchange(notices_->log_details, {}); }
int Connection::server_version() const { return PQserverVersion(connection_.get()); }

}  // namespace base::pg
