#include <mysql.h>
#include <sqlite3.h>
#include <unistd.h>

#include "base/files/whole_file.h"
#include "base/text/encoding.h"
#include "tests/e2e/stores.h"
#include "tests/support/certificates.h"
#include "tests/support/made_once.h"

namespace e2e {
namespace {

using base::Result;

constexpr const char* kNull = "<null>";

std::string hex_text(std::string_view bytes) {
  std::string text = "\\x";
  base::append_hex(text, bytes);
  return text;
}

class PostgresSession : public Session {
 public:
  explicit PostgresSession(std::string url) : database_(std::move(url)) {}

  Result<Cells> run(const std::string& sql) override try {
    const base::pg::Rows rows = database_(sql);
    Cells cells(rows.size());
    for (int row = 0; row < rows.size(); ++row) {
      for (int column = 0; column < rows.width(); ++column)
        cells[row].push_back(rows.is_null(row, column) ? kNull : rows.text(row, column));
    }
    return cells;
  } catch (const std::runtime_error& error) {
    return base::fail("{}", error.what());
  }

 private:
  Database database_;
};

class PostgresStore : public Store {
 public:
  explicit PostgresStore(base::ScratchPostgres& server) : server_(server) {}

  [[nodiscard]] std::string url() const override { return server_.url("replica"); }
  [[nodiscard]] std::unique_ptr<Session> session() const override { return std::make_unique<PostgresSession>(url()); }
  void crash() override {
    must(server_.stop(base::ScratchPostgres::Shutdown::kCrash));
    must(server_.resume());
  }

 private:
  base::ScratchPostgres& server_;
};

class MysqlSession : public Session {
 public:
  MysqlSession(base::Address address, std::string user, std::string password)
      : address_(std::move(address)), user_(std::move(user)), password_(std::move(password)) {}

  Result<Cells> run(const std::string& sql) override {
    if (!handle_) {
      handle_.reset(mysql_init(nullptr));
      mysql_options(handle_.get(), MYSQL_SET_CHARSET_NAME, "utf8mb4");
      mysql_options(handle_.get(), MYSQL_INIT_COMMAND,
                    "set sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'");
      if (mysql_real_connect(handle_.get(), address_.host.c_str(), user_.c_str(), password_.c_str(), "replica",
                             address_.port, nullptr, CLIENT_MULTI_STATEMENTS) == nullptr) {
        return failure(sql);
      }
    }
    Cells cells;
    int status = mysql_real_query(handle_.get(), sql.data(), sql.size());
    for (; status == 0; status = mysql_next_result(handle_.get())) cells = read_result();
    return status > 0 || mysql_errno(handle_.get()) != 0 ? failure(sql) : Result<Cells>(cells);
  }

 private:
  Cells read_result() {
    constexpr unsigned kBinary = 63;
    const std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)> result(mysql_store_result(handle_.get()), mysql_free_result);
    Cells cells;
    while (MYSQL_ROW row = result ? mysql_fetch_row(result.get()) : nullptr) {
      std::vector<std::string>& line = cells.emplace_back();
      for (unsigned i = 0; i < mysql_num_fields(result.get()); ++i) {
        const MYSQL_FIELD& field = *mysql_fetch_field_direct(result.get(), i);
        const std::string text = row[i] == nullptr ? kNull : std::string(row[i], mysql_fetch_lengths(result.get())[i]);
        line.push_back(row[i] != nullptr && field.charsetnr == kBinary && field.type >= MYSQL_TYPE_TINY_BLOB
                           ? hex_text(text)
                           : text);
      }
    }
    return cells;
  }

  Result<Cells> failure(const std::string& sql) {
    const std::string message = mysql_error(handle_.get());
    handle_.reset();
    return base::fail("{}: {}", sql, message);
  }

  const base::Address address_;
  const std::string user_;
  const std::string password_;
  std::unique_ptr<MYSQL, void (*)(MYSQL*)> handle_{nullptr, mysql_close};
};

/// MariaDB, or the MySQL that WALTIDE_MYSQLD names. The sink's account has rights on its own database alone.
class MysqlStore : public Store {
 public:
  MysqlStore() {
    mysql_library_init(0, nullptr, nullptr);
    const auto make = [this](const std::filesystem::path& data) {
      const base::Finished made = must(base::run_command(
          {mysqld_ != nullptr ? with_settings({mysqld_, "--no-defaults", "--initialize-insecure"}, data)
                              : with_settings({"mariadb-install-db", "--no-defaults", "--skip-test-db"}, data)},
          {}, base::Seconds(240)));
      if (made.status != 0) throw std::runtime_error("cannot make a data folder: " + made.output + made.errors);
    };
    std::filesystem::copy(support::made_once(program(), make), folder_.path() / "data",
                          std::filesystem::copy_options::recursive);
    must(base::write_file(
        folder_.path() / "init.sql",
        fmt::format("create database if not exists replica character set latin1;\n"
                    "create user if not exists app@'%' identified by '{0}';\n"
                    "create user if not exists dba@'%' identified by '{0}';\n"
                    "grant all on replica.* to app@'%';\ngrant all on *.* to dba@'%' with grant option;\n",
                    password_)));
    resume();
  }

  ~MysqlStore() override {
    if (server_ && server_->wait({}))
      std::fputs(("the target ended by itself:\n" + base::read_file(folder_.path() / "log").value_or("")).c_str(),
                 stdout);
  }

  [[nodiscard]] std::string url() const override {
    return fmt::format("mysql://app:{}@{}/replica", password_, address_.text());
  }
  [[nodiscard]] std::unique_ptr<Session> session() const override {
    return std::make_unique<MysqlSession>(address_, "app", password_);
  }
  void crash() override {
    server_.reset();
    resume();
  }
  void require_keys() override {
    must(MysqlSession(address_, "dba", password_)
             .run(mysqld_ != nullptr
                      ? "set global sql_require_primary_key = on, global sql_generate_invisible_primary_key = on"
                      : "set global innodb_force_primary_key = on"));
  }
  void secure() override {
    must(admin_session()->run("alter user app@'%' require ssl"));
    certificates_.emplace();
    crash();
  }
  [[nodiscard]] std::unique_ptr<Session> admin_session() const override {
    return std::make_unique<MysqlSession>(address_, "dba", password_);
  }

 private:
  [[nodiscard]] const char* program() const { return mysqld_ != nullptr ? mysqld_ : "/usr/sbin/mariadbd"; }

  [[nodiscard]] std::vector<std::string> with_settings(std::vector<std::string> arguments,
                                                       const std::filesystem::path& data) const {
    // A server that starts deletes the temporary tables that it finds, and one whose tables they were then crashes.
    arguments.insert(arguments.end(),
                     {"--datadir=" + data.string(), "--tmpdir=" + data.string(), "--skip-name-resolve",
                      mysqld_ != nullptr ? "--innodb-redo-log-capacity=32M" : "--innodb-log-file-size=32M"});
    if (::geteuid() == 0) arguments.emplace_back("--user=root");
    return arguments;
  }

  void resume() {
    const std::filesystem::path log = folder_.path() / "log";
    // Killing the server leaves the page cache, so it loses the same with or without fsync.
    std::vector<std::string> arguments =
        with_settings({program(), "--no-defaults", "--bind-address=" + address_.host,
                       fmt::format("--port={}", address_.port), "--socket=" + (folder_.path() / "socket").string(),
                       "--init-file=" + (folder_.path() / "init.sql").string(), "--innodb-flush-log-at-trx-commit=2"},
                      folder_.path() / "data");
    if (mysqld_ == nullptr) arguments.emplace_back("--debug-no-sync");
    if (mysqld_ != nullptr)
      arguments.insert(arguments.end(), {"--mysqlx=off", "--sync-binlog=0", "--log-bin-trust-function-creators"});
    if (certificates_) {
      arguments.insert(arguments.end(), {"--ssl-cert=" + certificates_->cert(), "--ssl-key=" + certificates_->key(),
                                         mysqld_ != nullptr ? "--max-execution-time=1000" : "--max-statement-time=1"});
    }
    server_.emplace(must(base::Process::start({.arguments = std::move(arguments), .output = log, .errors = log})));
    if (!eventually([&] { return admin_session()->run("select 1").has_value(); }, base::Seconds(90)))
      throw std::runtime_error("the target did not start: " + base::read_file(log).value_or(""));
  }

  const char* const mysqld_ = std::getenv("WALTIDE_MYSQLD");
  const base::TempDir folder_ = must(base::TempDir::create("waltide-mysql"));
  const base::Address address_ = must(base::reserve_loopback_address());
  const std::string password_ = base::random_hex(12);
  std::optional<support::Certificates> certificates_;
  std::optional<base::Process> server_;
};

class SqliteSession : public Session {
 public:
  explicit SqliteSession(std::string path) : path_(std::move(path)) {}

  Result<Cells> run(const std::string& sql) override {
    sqlite3* opened = nullptr;
    sqlite3_open(path_.c_str(), &opened);
    const std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle(opened, sqlite3_close);
    sqlite3_busy_timeout(opened, 30000);
    sqlite3_db_config(opened, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
    Cells cells;
    for (const char* rest = sql.c_str(); *rest != 0;) {
      sqlite3_stmt* statement = nullptr;
      int status = sqlite3_prepare_v2(opened, rest, -1, &statement, &rest);
      if (statement == nullptr && status == SQLITE_OK) break;
      cells.clear();
      while (statement != nullptr && (status = sqlite3_step(statement)) == SQLITE_ROW)
        cells.push_back(read_row(statement));
      const std::string message = sqlite3_errmsg(opened);
      sqlite3_finalize(statement);
      if (status != SQLITE_DONE) return base::fail("{}: {}", sql, message);
    }
    return cells;
  }

 private:
  static std::vector<std::string> read_row(sqlite3_stmt* statement) {
    std::vector<std::string> row;
    for (int i = 0; i < sqlite3_column_count(statement); ++i) {
      const int type = sqlite3_column_type(statement, i);
      if (type == SQLITE_NULL || type == SQLITE_FLOAT) {
        row.push_back(type == SQLITE_NULL ? kNull : fmt::format("{}", sqlite3_column_double(statement, i)));
        continue;
      }
      const auto* data = static_cast<const char*>(sqlite3_column_blob(statement, i));
      const std::string_view bytes(data, sqlite3_column_bytes(statement, i));
      row.push_back(type == SQLITE_BLOB ? hex_text(bytes) : std::string(bytes));
    }
    return row;
  }

  const std::string path_;
};

class SqliteStore : public Store {
 public:
  [[nodiscard]] std::string url() const override { return folder_.path() / "replica.db"; }
  [[nodiscard]] std::unique_ptr<Session> session() const override { return std::make_unique<SqliteSession>(url()); }

 private:
  const base::TempDir folder_ = must(base::TempDir::create("waltide-sqlite"));
};

}  // namespace

std::unique_ptr<Store> Store::start(Engine engine, base::ScratchPostgres& server) {
  if (engine == Engine::kPostgres) return std::make_unique<PostgresStore>(server);
  if (engine == Engine::kMysql) return std::make_unique<MysqlStore>();
  return std::make_unique<SqliteStore>();
}

}  // namespace e2e
