#pragma once

#include "sinks/database/state/sentinel_rows.h"
#include "sinks/database/state/state_tables.h"

namespace sinks::database {

struct ManagedTable {
  TableState state;
  SentinelRows sentinels;
  bool needs_sentinels = false;  ///< It has rows, but no sentinel rows.
  FoundTable found;
  /// Nothing while the target's table is not as the state says, or the state is not as the settings say.
  std::optional<Table> table;
  std::unique_ptr<Table> seen_keys;  ///< While it is sweeping.
  /// This connection has made it for its first copy, and has written nothing to it but that copy's rows.
  bool has_only_copied_rows = false;

  /// As the state tables have them. The first is empty if they have no entry.
  std::string recorded_place;
  size_t recorded_state_hash = 0;
  std::string recorded_sentinels;
};

/// One connection's view of the tables that its writer keeps.
class ManagedTables {
 public:
  /// All must outlive it.
  ManagedTables(Target& target, StateTables& state_tables, const Writer& writer)
      : target_(target), state_tables_(state_tables), writer_(writer) {}

  /// Reloads from the state tables, which discards the changes of a transaction that was rolled back.
  base::Result<> load();
  /// Reads the target's catalog again. True if the table has changed there.
  base::Result<bool> inspect(ManagedTable& managed);
  base::Result<bool> inspect(std::span<ManagedTable* const> tables);
  base::Result<bool> inspect_all();
  /// The topics of the tables that have been inspected since the last call.
  std::set<std::string> take_inspected() { return std::exchange(inspected_, {}); }
  /// For after a migration, by any shard. A type that it replaced may also be that of other tables' columns.
  base::Result<> inspect_users_of_types();
  /// Whether half or more of the table's sentinel rows are gone. Call this and the next in a transaction.
  base::Result<bool> is_emptied(const ManagedTable& managed);
  /// Picks sentinel rows from the rows that the target has.
  base::Result<SentinelRows> sample_sentinels(const ManagedTable& managed);

  /// Writes its state to the state tables.
  base::Result<> record(ManagedTable& managed);
  base::Result<> record(std::span<ManagedTable* const> tables);
  /// Writes the sentinels that have changed among those of these topics.
  base::Result<> record_sentinels(const std::set<std::string>& topics);
  /// Keeps the table of topic `from` for the topic `to` from now on.
  base::Result<> move(const std::string& from, const std::string& to);

  /// By topic.
  [[nodiscard]] std::map<std::string, ManagedTable>& all() { return tables_; }
  [[nodiscard]] const std::map<std::string, ManagedTable>& all() const { return tables_; }
  /// Null if there is none.
  [[nodiscard]] ManagedTable* find(const std::string& topic);
  [[nodiscard]] const ManagedTable* find(const std::string& topic) const;

  /// The types of all the tables, as Target::prepare_types() needs them for one that is to get the shape `next`.
  [[nodiscard]] KnownTypes known_types(const schemas::TableSchema* next) const;

 private:
  base::Result<bool> inspect_some(std::span<ManagedTable* const> tables);
  base::Result<bool> inspect_if(const std::function<bool(const ManagedTable&)>& is_due);

  Target& target_;
  StateTables& state_tables_;
  const Writer& writer_;
  std::map<std::string, ManagedTable> tables_;
  std::set<std::string> inspected_;
};

/// Whether the table's changes must be applied in source order across its partitions.
bool needs_one_shard(const ManagedTable& managed);

}  // namespace sinks::database
