#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/postgres/connection.h"

/// The transactions at the source that a slot or a copy has to wait for, and how to name them.
namespace connectors::postgres {

/// One that is running, or has been prepared.
struct OpenTransaction {
  std::string xid;  ///< Empty if it has written nothing.
  int pid = 0;      ///< Zero for a prepared one.
  std::string gid;
  std::string user;
  std::string application;
  std::string database;
  /// Nothing if the role may not see it. The state and the query are then empty.
  std::optional<double> age_seconds;
  std::string state;
  std::string query;  ///< As query_start() leaves it.

  /// Such as "pid 7 (user app, psql, database shop), open for 40 s and idle in transaction after: delete from t".
  [[nodiscard]] std::string text() const;
  /// How to end it.
  [[nodiscard]] std::string fix() const;
};

/// The transactions that stand in the way of a table's copy.
struct TableHolders {
  uint32_t table = 0;
  /// An array of virtual transaction ids. If it is empty, they are those that hold or await the lock that DDL takes.
  std::string writers;
};

/// The oldest few of `holders`, or without it, of all the server's transactions that have written. Any role may ask.
base::Result<std::vector<OpenTransaction>> find_open_transactions(base::pg::Connection& connection,
                                                                  const std::optional<TableHolders>& holders = {});

/// Whether the backend waits for another transaction to end.
base::Result<bool> waits_for_transaction(base::pg::Connection& connection, int pid);

/// A statement up to its first value or comment, on one line. A value may be one that a mask hides.
std::string query_start(std::string_view query);

}  // namespace connectors::postgres
