#pragma once

#include <deque>

#include "connectors/postgres/tables/row_store_access.h"
#include "connectors/postgres/tables/table_set.h"

namespace connectors::postgres {

/// A column of the stream's rows that is an enum.
struct EnumColumn {
  size_t place = 0;
  const schemas::UserType* type = nullptr;
  std::vector<Xid> named_by;  ///< For each label, the transaction that gave a label that name in the catalog, or zero.
};

/// How the rows that the stream sends under one description of a relation become events.
struct Route {
  Table* table = nullptr;
  const schemas::TableSchema* shape = nullptr;  ///< The table's schema when the route was made.
  schemas::TableSchema sent;                    ///< The rows as they arrive, before masks.
  Projection old_rows;
  Projection new_rows;
  ColumnRules rules;
  std::vector<EnumColumn> enums;  ///< With their types in `shape`, and their places in `sent`.
  /// What to write for a label that `shape` does not have, by its place in `sent` and its name.
  std::map<std::pair<size_t, std::string>, std::string> other_labels;
  const OutboxSpec* outbox = nullptr;  ///< Null unless the table is one.
  bool is_for_replay = false;          ///< It holds only until LogWriter::has_replayed().
};

/// Ties the stream's relations to tables, and starts the repairs that they show to be needed.
class RelationRouter {
 public:
  /// All arguments must outlive it.
  RelationRouter(const Options& options, SourceDatabase& database, TableSet& tables, RowStoreAccess& store_access)
      : options_(options), database_(database), tables_(tables), store_access_(store_access) {}

  /// Moves the relation's table to its shape, for the change at `position` of `transaction`. Nothing if its rows are
  /// not wanted. `label` is an enum label that the change has, and that the table's shape has lacked so far.
  base::Result<std::optional<Route>> route(const Relation& relation, const Begin& transaction,
                                           schemas::Position position, std::string_view label = {});

  /// The same for the rows in the messages that publish_outbox() emits. Nothing if the transaction is not that one.
  base::Result<std::optional<Route>> route_first_rows(Oid outbox, const Begin& transaction, schemas::Position position);

  /// The stream does not describe a table again when a label is added or renamed. This makes the route's shape have all
  /// the labels of the change, and may replace the route for that.
  base::Result<> follow_labels(const Relation& relation, const Begin& transaction, schemas::Position position,
                               std::optional<Route>& route, RowChange& change);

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
  /// The relation's rows before masks.
  base::Result<schemas::TableSchema> describe(const Relation& relation, Table& table);
  /// Gives the columns of `sent` their identities, if the catalog explains them.
  base::Result<> identify_columns(const Relation& relation, Table& table, schemas::TableSchema& sent);
  /// The same rows as events have them.
  base::Result<schemas::TableSchema> shape_of(const Relation& relation, Table& table, const Projection& projection);
  /// Has the table compared if the transaction is older than the label's name, which may have been another's then.
  base::Result<> check_label(const Route& route, size_t place, std::string_view label, const Begin& transaction);
  /// The copy of a new partition or table only adds rows. This has the table replaced if the partition may have lost
  /// those of the transaction before any catalog scan saw it.
  base::Result<> check_unseen_partition(Table& table, const PartitionFingerprint& partition, const Begin& transaction);
  base::Result<> admit_label(const Relation& relation, const Begin& transaction, schemas::Position position,
                             std::optional<Route>& route, size_t place, const std::string& label);

  const Options& options_;
  SourceDatabase& database_;
  TableSet& tables_;
  RowStoreAccess& store_access_;
  std::map<const Table*, Created> created_;
  std::deque<std::string> printed_;
};

}  // namespace connectors::postgres
