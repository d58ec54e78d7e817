#pragma once

#include <set>

#include "base/postgres/connection.h"
#include "base/postgres/scratch_postgres.h"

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

/// A server with the empty databases `shop` and `replica`. All such servers have one system identifier, so a test that
/// needs two starts the other with ScratchPostgres::start().
std::unique_ptr<base::ScratchPostgres> start_shop_server();

/// What a target may have that the source has not: a table by its name, and a column as TABLE.COLUMN. Names are the
/// target's, without the schema `public`, and may have the wildcard `*`.
using AllowedAdditions = std::set<std::string>;

/// Names the first table or column of `target` that neither `source` nor `additions` has. Empty if there is none.
std::string leftover(const std::vector<std::string>& source, const std::vector<std::string>& target,
                     const AllowedAdditions& additions);

/// Names the first of the source's tables whose rows the target does not have exactly, or else the first table or
/// column that is left over in the target. Empty if there is none.
std::string difference(Database& source, Database& target, const AllowedAdditions& additions = {});

/// The command that runs pgbench on a database.
base::Command pgbench(const std::string& url, std::vector<std::string> arguments);

}  // namespace support
