#pragma once

#include "connectors/postgres/catalog/catalog.h"
#include "connectors/postgres/tables/table_progress.h"
#include "connectors/postgres/wal/snapshot.h"

namespace connectors::postgres {

/// A connection that reads tables, each time in a short transaction under one snapshot.
class TableReader {
 public:
  virtual ~TableReader() = default;

  enum class Obstacle { kLocked, kChanged };

  /// Starts a transaction that holds the table in the shape that it was scanned in, or says why it cannot.
  virtual base::Result<std::variant<Snapshot, Obstacle>> begin(const TableFacts& table) = 0;
  virtual base::Result<> end() = 0;

  struct Plan {
    std::optional<uint64_t> rows;   ///< About how many the table has. Nothing for an empty one.
    std::vector<KeyValues> splits;  ///< Keys in rising order that divide it about evenly.
  };
  /// Samples the table, in the open transaction, for up to `max_parts` parts of the keys that follow `after`.
  virtual base::Result<Plan> plan(const TableFacts& table, const KeyValues& after, size_t max_parts) = 0;

  /// Starts on the first `limit` rows of a range, in key order. If `only` needs rows, it reads just those.
  virtual base::Result<> query_range(const TableFacts& table, const KeyRange& range, const PartitionChanges& only,
                                     size_t limit) = 0;
  virtual base::Result<> query_keys(const TableFacts& table, const std::set<KeyValues>& keys) = 0;
  virtual base::Result<> query_all(const TableFacts& table) = 0;
  /// Waits for the next row, which lasts until the next call. Nothing after the last.
  virtual base::Result<std::optional<schemas::Row>> next_row(size_t columns) = 0;

  /// Starts a transaction for find_row(). It holds no lock.
  virtual base::Result<Snapshot> begin_lookups() = 0;
  using Values = std::vector<std::optional<std::string>>;
  /// Nothing if there is no such row, or if the table cannot be read as it was scanned.
  virtual base::Result<std::optional<Values>> find_row(const TableFacts& table, const KeyValues& key) = 0;

  [[nodiscard]] virtual int backend_pid() const = 0;
};

/// The TableReader that is a real connection. `options` must outlive it.
std::unique_ptr<TableReader> make_table_reader(base::pg::Connection connection, const Options& options);

}  // namespace connectors::postgres
