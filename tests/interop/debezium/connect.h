#pragma once

#include "base/files/temp_dir.h"
#include "base/net/address.h"
#include "base/postgres/scratch_postgres.h"
#include "base/tasks/process.h"
#include "base/text/json.h"
#include "stream/client/client.h"
#include "tests/support/database.h"

namespace interop {

/// A worker of Kafka Connect in distributed mode, on a free loopback port. It is killed on destruction.
class ConnectWorker {
 public:
  /// Starts it with Debezium as a plugin, and LineSink if asked. Workers on the same brokers make one cluster.
  explicit ConnectWorker(const std::string& brokers, bool with_sink = false);
  /// Prints the log if the test has failed.
  ~ConnectWorker();

  /// Creates a connector, and waits until its task runs.
  void create(const std::string& name, const stream::Settings& settings);
  /// Throws unless the REST API answers with success in time. It cannot while the worker starts or rebalances.
  base::Json call(const std::string& method, const std::string& path, const base::Json& body = {});
  /// Like kill -9.
  void kill() { process_.reset(); }

  [[nodiscard]] std::string address() const { return listen_.text(); }

 private:
  base::TempDir folder_;
  base::Address listen_;
  std::optional<base::Process> process_;
};

/// The settings of a Debezium connector for database shop, with `name` as its slot and the prefix of its topics.
stream::Settings debezium_settings(const base::ScratchPostgres& server, const std::string& name);

/// The text of a file in this folder.
std::string debezium_fixture(const std::string& name);
/// Runs each line of changes.sql.
void make_changes(support::Database& database);

std::string password_of(const base::ScratchPostgres& server);

}  // namespace interop
