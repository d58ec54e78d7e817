#pragma once

#include <functional>
#include <map>

#include "tests/support/database.h"

namespace bench {

/// A backlog of changes. docs/operate/performance.md describes each.
struct Workload {
  std::string name;
  std::map<std::string, int64_t> changes;  ///< By table.
  std::function<void(support::Database&)> create_tables;
  std::function<void(support::Database&)> make_backlog;

  [[nodiscard]] int64_t total_changes() const;
};

/// `rows` inserts, and half as many updates.
Workload bulk_workload(int64_t rows = 1'000'000);
Workload oltp_workload(int64_t transactions = 100'000);

/// Creates the table of the bulk workload, with that many rows.
void create_orders(support::Database& source, int64_t rows);

}  // namespace bench
