#pragma once

#include "sinks/keyed/http_endpoint.h"

namespace sinks::clickhouse {

/// What a sink's URL says.
struct ServerUrl {
  std::string base;  ///< Up to the path, with the login.
  std::string database;

  static base::Result<ServerUrl> parse(const std::string& text);
};

/// The codes of the server's errors that callers tell apart.
enum class ErrorCode { kSyntax = 62, kUnknownTable = 60, kUnknownDatabase = 81, kResultTooLarge = 396 };

/// What a reply with another status than 200 means. It repeats the body only if that is an error of ClickHouse's.
base::Error error_of_reply(const base::HttpReply& reply);

/// Runs statements over ClickHouse's HTTP interface. For one thread.
class Client {
 public:
  using Rows = std::vector<std::vector<std::string>>;

  struct Insert {
    std::string sql;   ///< Up to its FORMAT.
    std::string body;  ///< In RowBinaryWithNamesAndTypes.
  };

  Client(std::unique_ptr<keyed::HttpEndpoint> endpoint, std::string database)
      : endpoint_(std::move(endpoint)), database_(std::move(database)) {}

  [[nodiscard]] const std::string& database() const { return database_; }

  /// Gives any result in RowBinary. `settings` has &NAME=VALUE for each.
  base::Result<std::string> run(std::string sql, std::string_view settings = "");
  /// For a query whose result has that many columns, each a String.
  base::Result<Rows> select(std::string sql, size_t columns);
  /// Runs several at once. It returns when the server has stored them all.
  base::Result<> insert(std::vector<Insert> inserts);

  /// Whether the last call has failed with that error of the server's.
  [[nodiscard]] bool failed_with(ErrorCode code) const { return last_code_ == static_cast<int>(code); }
  [[nodiscard]] bool missed_table() const {
    return failed_with(ErrorCode::kUnknownTable) || failed_with(ErrorCode::kUnknownDatabase);
  }

 private:
  base::Result<> judge(const base::HttpReply& reply);

  const std::unique_ptr<keyed::HttpEndpoint> endpoint_;
  const std::string database_;
  int last_code_ = 0;
};

}  // namespace sinks::clickhouse
