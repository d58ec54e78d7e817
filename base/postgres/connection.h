#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/clock.h"
#include "base/net/stall_detector.h"
#include "base/result.h"

struct pg_conn;
struct pg_result;

/// The wrapper around libpq.
namespace base::pg {

std::string quote_name(std::string_view name);
std::string quote_name(std::string_view schema, std::string_view name);
std::string quote_text(std::string_view text);

/// Checks a connection string in either of libpq's forms, and gives host:port/database, with no secret in it.
Result<std::string> describe_url(const std::string& url);

/// The same connection string without its passwords, in a form that is safe to print.
std::string public_url(const std::string& url);

/// A connection string for each host that `url` lists.
std::vector<std::string> split_hosts(const std::string& url);

/// A connection string for each address of the one host in `url`. It asks the resolver.
std::vector<std::string> split_addresses(const std::string& url);

/// The value that a connection string gives one of libpq's keywords. Empty if it gives none.
std::string setting_in(const std::string& url, std::string_view keyword);

/// A statement's result, as text.
class Rows {
 public:
  explicit Rows(pg_result* result = nullptr);

  [[nodiscard]] int size() const;
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] int width() const;
  [[nodiscard]] bool is_null(int row, int column) const;
  /// Empty for NULL.
  [[nodiscard]] std::string_view view(int row, int column) const;
  [[nodiscard]] std::string text(int row, int column) const { return std::string(view(row, column)); }
  [[nodiscard]] bool flag(int row, int column) const { return view(row, column) == "t"; }
  [[nodiscard]] int64_t number(int row, int column) const;
  /// How many rows the statement changed.
  [[nodiscard]] int64_t affected() const;

 private:
  friend class Connection;

  std::unique_ptr<pg_result, void (*)(pg_result*)> result_;
};

/// A parameter's text, or nothing for NULL.
using Parameter = std::optional<std::string>;

struct Statement {
  std::string sql;
  std::vector<Parameter> parameters;
  /// Its parameters are from binary_text_array(). It is planned for their sizes each time, and so is never prepared.
  bool is_bulk = false;
};

/// What the server makes of a statement without running it. Types are given by their OIDs.
struct Description {
  std::vector<uint32_t> parameter_types;
  std::vector<std::pair<std::string, uint32_t>> columns;

  bool operator==(const Description&) const = default;
};

/// A text[] in PostgreSQL's binary form, which needs no quoting.
std::string binary_text_array(std::span<const std::optional<std::string_view>> items);

/// One connection, with every setting that shapes a value's text pinned, an empty search path, and no timeouts but
/// those that the caller sets. Every wait ends with an error soon after `stop` is requested, or once the connection has
/// gone silent. An error is transient if the connection was lost or the server asks for a retry. For one thread.
class Connection {
 public:
  enum class Mode {
    kSql,
    kReplication,
    /// It leaves the session as it is, so any pooler will do. All work must follow begin_read_only(), and none may be
    /// prepared.
    kReadOnly,
  };

  /// If the URL lists several hosts, connects to the primary with the latest timeline, unless the URL asks for another
  /// kind of server. Refuses a pooler that would leak our session settings to other clients, and changes no setting
  /// until that is ruled out.
  static Result<Connection> open(const std::string& url, std::stop_token stop = {}, Mode mode = Mode::kSql);

  /// Without parameters, `sql` may hold several statements, and the result is that of the last.
  Result<Rows> run(const std::string& sql, const std::vector<Parameter>& parameters = {});

  /// Runs the statements in one round trip, and stops at the first that fails. Each distinct text is prepared once, and
  /// kept until there are too many.
  Result<std::vector<Rows>> run_prepared(std::span<const Statement> statements);
  Result<Rows> run_prepared(Statement statement);
  /// Call after changing a table that prepared statements use.
  Result<> forget_prepared();

  /// Starts a transaction that cannot write, with the usual settings for as long as it lasts, and then runs `sql`.
  Result<Rows> begin_read_only(const std::string& sql);
  /// Has one statement parsed, which locks the tables and views that it names until the transaction ends.
  Result<Description> describe(const std::string& sql);
  /// Runs a statement that is_bulk, and hands over each row by itself as it arrives.
  Result<> for_each_row(const Statement& statement, const std::function<void(const Rows&)>& visit);

  /// Has the server print a value that it has sent in the binary form of the type with that OID.
  Result<std::string> print_binary(uint32_t type, std::string_view bytes);

  /// Starts COPY in either direction, or replication.
  Result<> begin_copy(const std::string& sql);
  Result<> put_copy(std::string_view data);
  /// Ends COPY FROM STDIN.
  Result<> end_copy();

  struct CopyData {
    std::string_view data;  ///< Valid until the next call. Empty if nothing has arrived yet.
    bool ended = false;
  };
  /// The next row or message that has arrived. Does not wait.
  Result<CopyData> get_copy();
  /// Waits until the server has sent more, `also` is readable, or `timeout` has passed.
  Result<> wait_readable(Millis timeout, int also = -1);

  /// The SQLSTATE of the last error from the server.
  [[nodiscard]] const std::string& sqlstate() const { return sqlstate_; }
  /// The SQLSTATE of the last warning from the server, which this call clears.
  std::string take_warning();
  /// The details of the log messages that the server has sent since the last call, as for debug_print_rewritten.
  std::string take_log_details();
  [[nodiscard]] int server_version() const;
  [[nodiscard]] int backend_pid() const { return backend_pid_; }
  /// Whether it goes through a pooler, so that the server's session may outlast it.
  [[nodiscard]] bool is_pooled() const;
  /// The fix for an error that a pooler is the cause of.
  std::string direct_address_fix();
  /// host:port/database.
  [[nodiscard]] const std::string& label() const { return label_; }
  /// A connection string for just this server, even if the one given to open() listed several.
  [[nodiscard]] const std::string& url() const { return url_; }

  /// Whether the server is shutting down: it refuses new connections while it waits for this one to end.
  [[nodiscard]] bool is_shutting_down() const;
  /// From now on, a statement that takes longer counts as a lost connection.
  void set_statement_timeout(Millis timeout) { statement_timeout_ = timeout; }

 private:
  struct Notices {
    std::string warning;
    std::string log_details;
  };

  Connection();

  static void keep_notice(void* notices, const pg_result* notice);
  static Result<Connection> open_host(const std::string& url, const std::stop_token& stop, Mode mode, const char* kind);
  /// Logs in to the one server in `url`, and runs no statement.
  Result<> dial(const std::string& url, const std::stop_token& stop, Mode mode, const char* kind, Millis timeout);
  Result<> set_up_session(Mode mode);
  Result<int> ask_backend_pid();
  Result<bool> shares_its_session();
  /// Asks the server over another connection. Returns true if the answer is unclear.
  [[nodiscard]] bool backend_is_busy() const;
  /// Closes the socket without sending Terminate or a cancel request, which a dead server would not answer.
  void abandon();
  Result<> wait(short events, Millis timeout, int also = -1);
  Result<> flush();
  /// Null at the end of a statement's results.
  Result<pg_result*> next_result();
  Result<Rows> last_result();
  /// Queues a statement in a pipeline. True if it had to be prepared, which has a result of its own.
  Result<bool> send_prepared(const Statement& statement);
  Failure lost();
  Failure refused(const pg_result* result);

  std::unique_ptr<Notices> notices_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  std::unique_ptr<char, void (*)(void*)> copy_data_;
  std::stop_token stop_;
  std::optional<Millis> statement_timeout_;
  StallDetector stall_detector_;
  int backend_pid_ = 0;  ///< The server's own. Zero until it has been asked.
  std::string url_;
  std::string label_;
  std::string sqlstate_;
  std::unordered_map<std::string, std::string> prepared_;  ///< Their names, by statement text.
  uint64_t prepared_count_ = 0;
};

}  // namespace base::pg
