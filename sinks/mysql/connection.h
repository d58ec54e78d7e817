#pragma once

#include <stop_token>

#include "base/files/descriptor.h"
#include "sinks/database/target.h"
#include "sinks/mysql/url.h"
#include "sinks/mysql/watchdog.h"

struct st_mysql;  // NOLINT(readability-identifier-naming): the connector's name.

namespace sinks::mysql {

/// How a parameter is written.
enum class Literal : char { kText = 't', kNumber = 'n', kBytes = 'b' };

/// Stands for a statement's `number`-th parameter. It starts with a zero byte, which no name can have.
std::string placeholder(size_t number, Literal literal);

/// Appends a value as a literal that means the same under any SQL mode: text that has a quote or a backslash, and
/// anything that is meant to be a number and is not, goes in hexadecimal. Bytes are given as \x and hexadecimal.
void append_literal(std::string& sql, std::string_view value, Literal literal);

/// One connection to MySQL or MariaDB, in strict mode and UTC, with foreign keys off. Every wait ends with an error
/// once `stop` is requested, or the connection has gone silent. An error is transient if the connection was lost or the
/// server asks for a retry. For one thread.
class Connection {
 public:
  static base::Result<std::unique_ptr<Connection>> open(const Url& url, const std::stop_token& stop);

  /// Bytes come as \x and hexadecimal.
  base::Result<> scan(const database::Statement& statement, const database::Target::Visitor& visit);
  base::Result<database::TextRows> query(const database::Statement& statement);
  /// Sends many statements at a time, and gives how many rows each one matched.
  base::Result<std::vector<int64_t>> run(std::span<const database::Statement> statements);

  /// The server's number for the last error.
  [[nodiscard]] unsigned error_number() const { return error_number_; }
  /// Whether that was about data or a constraint, and not about rights, syntax or resources.
  [[nodiscard]] bool is_data_error() const { return is_data_error_; }
  [[nodiscard]] bool is_mariadb() const;
  /// The server's id for this connection.
  [[nodiscard]] uint64_t session() const;
  [[nodiscard]] size_t max_packet_bytes() const { return max_packet_bytes_; }

 private:
  explicit Connection(std::string label);

  /// With `timeout_seconds`, each reply must arrive within that time.
  base::Result<> connect(const Url& url, unsigned timeout_seconds = 0);
  /// Asks the server, over a new connection, whether that session is still working. True if it cannot tell.
  static bool is_session_active(const Url& url, uint64_t session);
  /// Makes a call into the library that may wait for the server.
  auto waiting(const auto& call) { return watchdog_ ? watchdog_->watch(call) : call(); }
  base::Result<> append(const database::Statement& statement);
  /// Sends the first `size` bytes of the buffer.
  base::Result<> send(size_t size, std::vector<int64_t>& counts);
  base::Failure failure();

  std::string label_;
  std::unique_ptr<st_mysql, void (*)(st_mysql*)> handle_;
  base::Descriptor socket_;  ///< A duplicate, which stays ours when the library closes its own.
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
  std::optional<Watchdog> watchdog_;
  std::string buffer_;
  size_t max_packet_bytes_ = 1 << 20;
  unsigned error_number_ = 0;
  bool is_data_error_ = false;
};

}  // namespace sinks::mysql
