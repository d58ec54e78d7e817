#pragma once

#include "sinks/database/state/state_tables.h"

namespace sinks::database {

/// Creates, adopts and changes a target's tables, within its open transaction.
class TableMigrator {
 public:
  /// Told why the table's rows are about to be incomplete. It must record that, because some databases commit at DDL.
  using OnLoss = std::function<base::Result<>(const std::string& reason)>;

  /// All must outlive it.
  TableMigrator(Target& target, StateTables& state_tables, const Writer& writer)
      : target_(target), state_tables_(state_tables), writer_(writer) {}

  /// Gives the target the table that `state` stands for, and notes in that whether the sink made it. `previous` is the
  /// table's last state, or null.
  base::Result<> shape(const TableState* previous, TableState& state, const KnownTypes& known_types,
                       const OnLoss& on_loss);

  /// Fails if shape() would refuse a table that is new to the sink. It changes nothing, and needs no state tables.
  base::Result<> check_new(const TableState& state);

  /// A table that writers only append to, created if it is missing.
  base::Result<Table> ensure_table(Table table);

 private:
  base::Result<> check_adoptable(const Table& table, const TableState& state, const FoundTable& found);
  /// Gives the rows that are there what the sink's own columns now say of them.
  base::Result<> backfill_sink_columns(const Table* before, const Table& table);
  base::Result<> alter(const Table* before, const Table& table, const FoundTable& found, const OnLoss& on_loss);

  Target& target_;
  StateTables& state_tables_;
  const Writer& writer_;
};

}  // namespace sinks::database
