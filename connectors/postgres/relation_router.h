#pragma once

#include <deque>

#include "connectors/postgres/tables/table_set.h"

namespace connectors::postgres {

/// How the rows that the stream sends under one description of a relation become events.
struct Route {
  Table* table = nullptr;
  const schemas::TableSchema* shape = nullptr;  ///< The table's schema when the route was made.
  schemas::TableSchema sent;                    ///< The rows as they arrive, before masks.
  Projection old_rows;
  Projection new_rows;
  /// For each column of `shape`, its value in a row that was last written before the column was added.
  std::vector<OwnedCell> missing_values;
  ColumnRules rules;
};

/// Ties the stream's relations to tables, and starts the repairs that they show to be needed.
class RelationRouter {
 public:
  /// All arguments must outlive it.
  RelationRouter(const Options& options, SourceDatabase& database, TableSet& tables)
      : options_(options), database_(database), tables_(tables) {}

  /// Moves the relation's table to its shape, for a change in `transaction`. Nothing if its rows are not wanted.
  base::Result<std::optional<Route>> route(const Relation& relation, const Begin& transaction);

  /// Records that the stream has rows of the table in this partition, which may have come and gone between catalog
  /// scans.
  base::Result<> check_partition(Table& table, Oid partition, const Begin& transaction);
  /// Counts an insert, at no cost unless its transaction has created a partition.
  void count_insert(const Table& table) {
    if (const auto found = created_.find(&table); found != created_.end()) ++found->second.inserts;
  }
  /// Call after a transaction's last change.
  base::Result<> end_transaction(const Begin& transaction);

  /// Turns the change's binary values into text, which lasts until the next call. Those that no event needs become
  /// NULL.
  base::Result<> print_binary(const Relation& relation, const Route& route, RowChange& change);

 private:
  /// The partitions of one table that the open transaction may have created, and its inserts since the first of them.
  struct Created {
    Table* table = nullptr;
    std::vector<PartitionFingerprint> partitions;
    int64_t inserts = 0;
    bool described_again = false;
  };

  /// False if the transaction may have altered the relation in ways that cannot be seen yet.
  base::Result<bool> scan_past(Oid relation, Xid xid);
  [[nodiscard]] bool may_expose(const Relation& relation, const Table& table, const ColumnRules& rules) const;
  base::Result<schemas::TableSchema> describe(const Relation& relation, Table& table);

  const Options& options_;
  SourceDatabase& database_;
  TableSet& tables_;
  std::map<const Table*, Created> created_;
  std::deque<std::string> printed_;
};

}  // namespace connectors::postgres
