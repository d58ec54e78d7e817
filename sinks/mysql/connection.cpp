#include "sinks/mysql/connection.h"

#include <errmsg.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/net/stall_detector.h"
#include "base/text/encoding.h"
#include "base/text/text.h"

namespace sinks::mysql {
namespace {

using base::Result;
using database::Statement;

constexpr unsigned kConnectSeconds = 5;
constexpr size_t kSendBytes = 512 << 10;
constexpr size_t kPacketOverhead = 64;
constexpr unsigned kBinaryCharset = 63;

// @waltide lets a trigger tell the sink's changes from an application's.
constexpr const char* kSessionSettings =
    "set session sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00', "
    "foreign_key_checks = 0, unique_checks = 1, autocommit = 1, sql_safe_updates = 0, sql_big_selects = 1, "
    "sql_select_limit = 18446744073709551615, wait_timeout = 86400, net_write_timeout = 600, completion_type = 0, "
    "@waltide = 1";

// A server's limits on time are meant for its applications, and would stop the same long statement again and again.
constexpr const char* kNoMariadbLimits =
    "set session max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, "
    "idle_write_transaction_timeout = 0";
constexpr const char* kNoMysqlLimits = "set session max_execution_time = 0";

constexpr std::string_view kSessionActiveQuery =
    "select 1 from information_schema.processlist where id = {} and command <> 'Sleep' "
    "and coalesce(state, '') not in ('Writing to net', 'Sending to client', 'Reading from net', 'Receiving from "
    "client')";

bool may_pass(unsigned number) {
  constexpr std::array kPassing = {
      ER_LOCK_WAIT_TIMEOUT, ER_LOCK_DEADLOCK,       ER_CON_COUNT_ERROR,  ER_SERVER_SHUTDOWN,     ER_CONNECTION_KILLED,
      ER_QUERY_INTERRUPTED, ER_DISK_FULL,           ER_RECORD_FILE_FULL, ER_UNKNOWN_COM_ERROR,   ER_TABLE_DEF_CHANGED,
      ER_CHECKREAD,         ER_ERROR_DURING_COMMIT, ER_NET_READ_ERROR,   ER_NET_READ_INTERRUPTED};
  return (number >= CR_MIN_ERROR && number <= CR_MAX_ERROR) ||
         std::ranges::count(kPassing, static_cast<int>(number)) > 0;
}

bool holds_bytes(const MYSQL_FIELD& field) {
  const bool is_string = field.type >= MYSQL_TYPE_TINY_BLOB && field.type <= MYSQL_TYPE_STRING;
  return is_string && field.charsetnr == kBinaryCharset;
}

/// Notices a server that has vanished, as after a failover.
void keep_alive(int socket) {
  constexpr std::array<std::array<int, 3>, 5> kOptions = {{{SOL_SOCKET, SO_KEEPALIVE, 1},
                                                           {IPPROTO_TCP, TCP_KEEPIDLE, 20},
                                                           {IPPROTO_TCP, TCP_KEEPINTVL, 5},
                                                           {IPPROTO_TCP, TCP_KEEPCNT, 4},
                                                           {IPPROTO_TCP, TCP_USER_TIMEOUT, 60000}}};
  for (const auto& [level, name, value] : kOptions) ::setsockopt(socket, level, name, &value, sizeof value);
}

}  // namespace

std::string placeholder(size_t number, Literal literal) {
  return fmt::format("{}{}{};", '\0', static_cast<char>(literal), number);
}

void append_literal(std::string& sql, std::string_view value, Literal literal) {
  const auto has_only = [](std::string_view text, std::string_view letters) {
    return text.find_first_not_of(letters) == text.npos;
  };
  if (literal == Literal::kNumber && !value.empty() && has_only(value, "0123456789.e+-") && !value.contains("--")) {
    sql += value;
  } else if (literal == Literal::kBytes && value.starts_with("\\x") && has_only(value.substr(2), "0123456789abcdef")) {
    sql.append("X'").append(value.substr(2)).append("'");
  } else if (std::ranges::none_of(value,
                                  [](char letter) { return letter == '\'' || letter == '\\' || letter == '\0'; })) {
    sql.append("'").append(value).append("'");
  } else {
    sql += "_utf8mb4 X'";
    base::append_hex(sql, value);
    sql += '\'';
  }
}

Connection::Connection(std::string label) : label_(std::move(label)), handle_(nullptr, mysql_close) {}

Result<std::unique_ptr<Connection>> Connection::open(const Url& url, const std::stop_token& stop) {
  std::unique_ptr<Connection> self(new Connection(url.label()));
  WT_TRY(self->connect(url));
  self->socket_ = base::Descriptor(::fcntl(mysql_get_socket(self->handle_.get()), F_DUPFD_CLOEXEC, 0));
  const int socket = self->socket_.get();
  keep_alive(socket);
  self->on_stop_.emplace(stop, [socket] { ::shutdown(socket, SHUT_RDWR); });
  self->watchdog_.emplace(socket, [url, session = self->session()] { return is_session_active(url, session); });
  const Statement settings[] = {{self->is_mariadb() ? kNoMariadbLimits : kNoMysqlLimits},
                                {kSessionSettings},
                                {"set session transaction isolation level read committed"}};
  WT_TRY(self->run(settings));
  WT_ASSIGN(const database::TextRows limit, self->query({"select @@max_allowed_packet"}));
  self->max_packet_bytes_ =
      base::parse_number<size_t>(limit.at(0).at(0).value_or("")).value_or(self->max_packet_bytes_);
  return self;
}

bool Connection::is_session_active(const Url& url, uint64_t session) {
  Connection other(url.label());
  const Result<> connected = other.connect(url, base::StallDetector::kProbeTimeout.count());
  const Result<database::TextRows> found =
      connected ? other.query({fmt::format(kSessionActiveQuery, session)}) : base::Failure(connected.error());
  if (found) return !found->empty();
  // A server that rejects a connection, as when it has too many, is still alive.
  const unsigned number = other.handle_ ? mysql_errno(other.handle_.get()) : 0;
  return number < CR_MIN_ERROR || number > CR_MAX_ERROR;
}

Result<> Connection::connect(const Url& url, unsigned timeout_seconds) {
  static const int kInitialised = mysql_library_init(0, nullptr, nullptr);
  if (kInitialised == 0) handle_.reset(mysql_init(nullptr));
  if (!handle_) return base::fail("cannot start MariaDB's client library");
  MYSQL* handle = handle_.get();
  const unsigned off = 0;
  const unsigned protocol = url.socket.empty() ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET;
  // Unless it is to verify the server, the library goes on without TLS where that offers none.
  const my_bool tls = url.tls == Url::Tls::kVerified || (url.tls == Url::Tls::kIfOffered && url.socket.empty()) ? 1 : 0;
  const my_bool verifies = url.tls == Url::Tls::kVerified ? 1 : 0;
  const auto or_null = [](const std::string& text) { return text.empty() ? nullptr : text.c_str(); };
  mysql_options(handle, MYSQL_OPT_CONNECT_TIMEOUT, &kConnectSeconds);
  if (timeout_seconds > 0) mysql_options(handle, MYSQL_OPT_READ_TIMEOUT, &timeout_seconds);
  mysql_options(handle, MYSQL_OPT_LOCAL_INFILE, &off);
  mysql_options(handle, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_options(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_options(handle, MYSQL_OPT_SSL_ENFORCE, &tls);
  mysql_options(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verifies);
  mysql_options(handle, MYSQL_OPT_SSL_CA, or_null(url.tls_ca));
  mysql_options(handle, MYSQL_OPT_SSL_CERT, or_null(url.tls_certificate));
  mysql_options(handle, MYSQL_OPT_SSL_KEY, or_null(url.tls_key));
  if (mysql_real_connect(handle, url.socket.empty() ? url.host.c_str() : "localhost", or_null(url.user),
                         url.password.c_str(), url.database.c_str(), url.port, or_null(url.socket),
                         CLIENT_FOUND_ROWS | CLIENT_MULTI_STATEMENTS) == nullptr) {
    return base::transient("cannot connect to MySQL at {}: {}", label_, mysql_error(handle))
        .fix("check that the server is running, and the host, port, database, user and password in its URL");
  }
  // A server may be set to ignore the character set that a client asks for.
  return mysql_set_character_set(handle, "utf8mb4") == 0 ? Result<>() : failure();
}

uint64_t Connection::session() const { return mysql_thread_id(handle_.get()); }

bool Connection::is_mariadb() const { return mariadb_connection(handle_.get()) != 0; }

base::Failure Connection::failure() {
  constexpr size_t kMaxBytes = 400;
  error_number_ = mysql_errno(handle_.get());
  const std::string_view state = mysql_sqlstate(handle_.get());
  is_data_error_ = state.starts_with("22") || state.starts_with("23") || state.starts_with("01") ||
                   error_number_ == ER_TRUNCATED_WRONG_VALUE_FOR_FIELD;
  std::string message = base::abbreviate(mysql_error(handle_.get()), kMaxBytes);
  if (watchdog_ && watchdog_->closed_connection()) {
    return base::transient("the connection to MySQL at {} has gone silent", label_)
        .fix("a new one is tried by itself; if this recurs, check the proxies and firewalls in between");
  }
  if (!may_pass(error_number_)) return base::fail("{}", message);
  return base::transient("MySQL at {}: {}", label_, message);
}

Result<> Connection::append(const Statement& statement) {
  const size_t start = buffer_.size();
  std::string_view rest = statement.sql;
  for (size_t at = rest.find('\0'); at != rest.npos; at = rest.find('\0')) {
    const size_t end = rest.find(';', at);
    const database::Parameter& value =
        statement.parameters.at(base::parse_number<size_t>(rest.substr(at + 2, end - at - 2)).value_or(0) - 1);
    buffer_ += rest.substr(0, at);
    value ? append_literal(buffer_, *value, static_cast<Literal>(rest[at + 1])) : void(buffer_ += "null");
    rest.remove_prefix(end + 1);
  }
  buffer_ += rest;
  if (buffer_.size() - start + kPacketOverhead <= max_packet_bytes_) return {};
  // The server would just hang up.
  error_number_ = ER_NET_PACKET_TOO_LARGE;
  return base::fail("it takes {} bytes, and max_allowed_packet is {}", buffer_.size() - start, max_packet_bytes_)
      .fix("raise max_allowed_packet on the target");
}

Result<> Connection::scan(const Statement& statement, const database::Target::Visitor& visit) {
  MYSQL* handle = handle_.get();
  buffer_.clear();
  WT_TRY(append(statement));
  if (waiting([&] { return mysql_real_query(handle, buffer_.data(), buffer_.size()); }) != 0) return failure();
  const std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)> result(mysql_use_result(handle), mysql_free_result);
  if (!result) return mysql_field_count(handle) == 0 ? Result<>() : failure();
  const std::span fields(mysql_fetch_fields(result.get()), mysql_num_fields(result.get()));
  std::vector<schemas::Cell> cells(fields.size());
  std::vector<std::string> hex(fields.size());
  while (MYSQL_ROW row = waiting([&] { return mysql_fetch_row(result.get()); })) {
    const unsigned long* lengths = mysql_fetch_lengths(result.get());
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] = row[i] == nullptr ? schemas::Cell::null() : schemas::Cell::of({row[i], lengths[i]});
      if (row[i] == nullptr || !holds_bytes(fields[i])) continue;
      base::append_hex(hex[i].assign("\\x"), cells[i].text);
      cells[i].text = hex[i];
    }
    WT_TRY(visit(cells));
  }
  return mysql_errno(handle) == 0 ? Result<>() : failure();
}

Result<database::TextRows> Connection::query(const Statement& statement) {
  database::TextRows text_rows;
  WT_TRY(scan(statement, database::collect_into(text_rows)));
  return text_rows;
}

Result<> Connection::send(size_t size, std::vector<int64_t>& counts) {
  MYSQL* handle = handle_.get();
  int status = waiting([&] { return mysql_real_query(handle, buffer_.data(), size); });
  for (; status == 0; status = waiting([&] { return mysql_next_result(handle); })) {
    mysql_free_result(waiting([&] { return mysql_store_result(handle); }));
    counts.push_back(static_cast<int64_t>(mysql_affected_rows(handle)));
  }
  return status > 0 || mysql_errno(handle) != 0 ? failure() : Result<>();
}

Result<std::vector<int64_t>> Connection::run(std::span<const Statement> statements) {
  std::vector<int64_t> counts;
  buffer_.clear();
  for (const Statement& statement : statements) {
    const size_t before = buffer_.size();
    const Result<> appended = append(statement);
    if (before > 0 && (!appended || buffer_.size() + kPacketOverhead > std::min(kSendBytes, max_packet_bytes_))) {
      WT_TRY(send(before - 1, counts));
      buffer_.erase(0, before);
    }
    WT_TRY(appended);
    buffer_ += ';';
  }
  if (!buffer_.empty()) WT_TRY(send(buffer_.size() - 1, counts));
  if (counts.size() != statements.size()) return base::transient("MySQL at {} did not answer each statement", label_);
  return counts;
}

}  // namespace sinks::mysql
