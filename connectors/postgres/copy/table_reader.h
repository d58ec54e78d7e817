#pragma once

#include "connectors/postgres/catalog/catalog.h"
#include "connectors/postgres/tables/table_progress.h"
#include "connectors/postgres/wal/snapshot.h"
#include "schemas/copy_text.h"

namespace connectors::postgres {

/// The COPY statement for the first `limit` rows of a range, in key order.
std::string range_query(const TableFacts& table, const KeyRange& range, size_t limit);
/// The same for the rows with these keys.
std::string keys_query(const TableFacts& table, const std::set<KeyValues>& keys);
/// The same for the whole table.
std::string whole_query(const TableFacts& table);

/// A connection that reads tables, each time in a short transaction under one snapshot.
class TableReader {
 public:
  explicit TableReader(base::pg::Connection connection) : connection_(std::move(connection)) {}

  enum class Obstacle { kLocked, kChanged };

  /// Starts a transaction that holds the table in the shape that it was scanned in, or says why it cannot.
  base::Result<std::variant<Snapshot, Obstacle>> begin(const TableFacts& table, const Options& options);
  base::Result<> end();

  struct Plan {
    std::optional<uint64_t> rows;   ///< About how many the table has. Nothing for an empty one.
    std::vector<KeyValues> splits;  ///< Keys in rising order that divide it about evenly.
  };
  /// Samples the table, in the open transaction, for up to `max_parts` parts of the keys that follow `after`.
  base::Result<Plan> plan(const TableFacts& table, const KeyValues& after, size_t max_parts);

  /// Starts one of the queries above.
  base::Result<> query(const std::string& sql) { return connection_.begin_copy(sql); }
  /// Waits for the next row, which lasts until the next call. Nothing after the last.
  base::Result<std::optional<schemas::Row>> next_row(size_t columns);

  [[nodiscard]] int backend_pid() const { return connection_.backend_pid(); }

 private:
  base::pg::Connection connection_;
  schemas::CopyLineParser parser_;
};

}  // namespace connectors::postgres
