#pragma once

#include "base/postgres.h"
#include "base/scratch_postgres.h"

namespace support {

/// A session with a database, as an application has it. It connects when first used, and again after the server has
/// restarted. A statement that fails throws.
class Database {
 public:
  explicit Database(std::string url) : url_(std::move(url)) {}

  base::pg::Rows operator()(const std::string& sql);
  /// The first column of the first row.
  std::string value(const std::string& sql) { return (*this)(sql).text(0, 0); }
  /// The same, or the error's text.
  std::string value_or_error(const std::string& sql);

  [[nodiscard]] const std::string& url() const { return url_; }

 private:
  base::Result<base::pg::Rows> run(const std::string& sql);

  std::string url_;
  std::optional<base::pg::Connection> connection_;
};

/// Names the first of the source's tables whose rows the target does not have exactly. Empty if there is none.
std::string difference(Database& source, Database& target);

/// The command that runs pgbench on a database.
base::Command pgbench(const std::string& url, std::vector<std::string> arguments);

}  // namespace support
