#include "sinks/database/state/managed_tables.h"

#include <algorithm>
#include <deque>

#include "sinks/database/sql/row_sql.h"

namespace sinks::database {
namespace {

using base::Result;
using schemas::SchemaObject;
using schemas::UserType;

constexpr size_t kTablesPerInspection = 500;

size_t hash_of(const std::string& state) { return std::hash<std::string>()(state); }

bool same_layout(const TableState& one, const TableState& other) {
  const auto layout = [](const TableState& state) {
    return std::tie(state.shape.topic, state.shape.version, state.place, state.filter, state.owner_column,
                    state.deleted_column);
  };
  return layout(one) == layout(other);
}

/// Whether values of `old` keep their meaning under `now`, as far as its definition tells.
bool continues(const UserType& old, const UserType& now) {
  if (old.kind != UserType::Kind::kEnum || now.kind != old.kind) return old == now;
  auto place = now.parts.begin();
  for (const std::string& label : old.parts) place = std::find(place, now.parts.end(), label);
  return old.parts.empty() || place != now.parts.end();
}

}  // namespace

ManagedTable* ManagedTables::find(const std::string& topic) {
  const auto found = tables_.find(topic);
  return found == tables_.end() ? nullptr : &found->second;
}

const ManagedTable* ManagedTables::find(const std::string& topic) const {
  const auto found = tables_.find(topic);
  return found == tables_.end() ? nullptr : &found->second;
}

Result<> ManagedTables::load() {
  WT_ASSIGN(std::vector<StateTables::Entry> entries, state_tables_.entries());
  std::map<std::string, ManagedTable> loaded;
  std::set<const ManagedTable*> unresolved;
  bool types_changed = false;
  for (StateTables::Entry& entry : entries) {
    auto known = tables_.extract(entry.topic);
    ManagedTable& managed = known ? loaded.insert(std::move(known)).position->second : loaded[entry.topic];
    if (managed.sentinels.changed() || managed.recorded_sentinels != entry.sentinels || writer_.options.shards > 1) {
      managed.sentinels = SentinelRows::decode(entry.sentinels);
      managed.recorded_sentinels = std::move(entry.sentinels);
    }
    managed.recorded_place = std::move(entry.place);
    if (std::exchange(managed.recorded_state_hash, hash_of(entry.state)) == managed.recorded_state_hash) continue;
    WT_ASSIGN(TableState state, TableState::decode(entry.state));
    const bool resolved =
        managed.table && same_layout(managed.state, state) && managed.state.sweeping == state.sweeping;
    managed.state = std::move(state);
    if (!resolved) unresolved.insert(&managed);
    types_changed = types_changed || (!resolved && !managed.state.shape.types.empty());
  }
  tables_ = std::move(loaded);
  WT_TRY(inspect_if([&](const ManagedTable& managed) {
    return unresolved.contains(&managed) || (types_changed && !managed.state.shape.types.empty());
  }));
  return {};
}

Result<> ManagedTables::inspect_users_of_types() {
  WT_TRY(inspect_if([](const ManagedTable& managed) { return !managed.state.shape.types.empty(); }));
  return {};
}

Result<bool> ManagedTables::inspect_all() {
  return inspect_if([](const ManagedTable&) { return true; });
}

Result<bool> ManagedTables::inspect_if(const std::function<bool(const ManagedTable&)>& is_due) {
  std::vector<ManagedTable*> due;
  for (auto& [topic, managed] : tables_) {
    if (is_due(managed)) due.push_back(&managed);
  }
  return inspect(due);
}

Result<bool> ManagedTables::inspect(ManagedTable& managed) { return inspect_some(std::array{&managed}); }

Result<bool> ManagedTables::inspect(std::span<ManagedTable* const> tables) {
  bool any = false;
  for (size_t at = 0; at < tables.size(); at += kTablesPerInspection) {
    WT_ASSIGN(const bool changed, inspect_some(tables.subspan(at, std::min(kTablesPerInspection, tables.size() - at))));
    any = any || changed;
  }
  return any;
}

Result<bool> ManagedTables::inspect_some(std::span<ManagedTable* const> tables) {
  const Dialect& dialect = target_.dialect();
  std::vector<schemas::TableName> places;
  for (const ManagedTable* managed : tables) places.push_back(managed->state.place);
  WT_ASSIGN(std::vector<FoundTable> found, target_.find_all(places));
  bool changed = false;
  std::deque<std::pair<ManagedTable*, Table>> resolved;
  std::vector<TablePair> pairs;
  for (size_t at = 0; at < tables.size(); ++at) {
    ManagedTable& managed = *tables[at];
    inspected_.insert(managed.state.shape.topic);
    changed = std::exchange(managed.found, std::move(found[at])) != managed.found || changed;
    managed.table.reset();
    WT_ASSIGN(Table table, table_layout(managed.state, writer_, dialect));
    if (!has_settings(managed.state, writer_, dialect) || !resolve(table, managed.found, dialect)) continue;
    pairs.push_back({&resolved.emplace_back(&managed, std::move(table)).second, &managed.state.shape});
  }
  WT_ASSIGN(const std::vector<bool> passed, target_.validate_all(pairs, writer_));
  for (size_t at = 0; at < resolved.size(); ++at) {
    auto& [managed, table] = resolved[at];
    if (!passed[at]) continue;
    if (managed->state.sweeping) {
      managed->seen_keys = std::make_unique<Table>(seen_keys_table(table, writer_, dialect));
      WT_ASSIGN(const FoundTable seen_keys, target_.find(managed->seen_keys->name));
      changed = changed || !seen_keys.exists;
      if (!seen_keys.exists) continue;
    }
    managed->table = std::move(table);
  }
  return changed;
}

Result<bool> ManagedTables::is_emptied(const ManagedTable& managed) {
  if (!managed.table) return false;
  const auto rows = managed.sentinels.rows(*managed.table);
  const RowSql sql(target_.dialect(), *managed.table);
  WT_TRY(target_.prepare_access(*managed.table, Target::Use::kRead));
  size_t present = 0;
  for (const std::vector<schemas::Cell>& row : rows) {
    WT_ASSIGN(const bool there, target_.has_rows(sql.find(row)));
    // The sink soon rewrites a row that changes often, even in an emptied table, so one surviving sentinel proves
    // little.
    if (there && ++present * 2 > rows.size()) return false;
  }
  return !rows.empty();
}

Result<SentinelRows> ManagedTables::sample_sentinels(const ManagedTable& managed) {
  const Table& table = *managed.table;
  const RowSql sql(target_.dialect(), table);
  const std::vector<size_t> columns = table.matched();
  SentinelRows sampled;
  if (columns.empty()) return sampled;
  WT_TRY(target_.prepare_access(table, Target::Use::kRead));
  WT_ASSIGN(const TextRows found, target_.query(sql.sample(SentinelRows::kSampleSize)));
  for (const std::vector<Parameter>& values : found) {
    std::vector<schemas::Cell> row(table.columns.size());
    for (size_t i = 0; i < columns.size(); ++i)
      row[columns[i]] = values[i] ? schemas::Cell::of(*values[i]) : schemas::Cell::null();
    // Skip a row that cannot be looked up by the values read from it, because it would later seem deleted.
    WT_ASSIGN(const bool there, target_.has_rows(sql.find(row)));
    if (there) sampled.add_sampled(table, row);
  }
  return sampled;
}

Result<> ManagedTables::record(ManagedTable& managed) { return record(std::array{&managed}); }

Result<> ManagedTables::record(std::span<ManagedTable* const> tables) {
  std::vector<Statement> statements;
  for (ManagedTable* managed : tables) {
    const std::string encoded = managed->state.encode();
    // Even if this fails, the next load() must not trust what is in memory.
    managed->recorded_state_hash = hash_of(encoded);
    const std::string place = std::exchange(managed->recorded_place, state_tables_.place_key(managed->state.place));
    state_tables_.record(statements, place, managed->state, encoded);
  }
  if (!statements.empty()) WT_TRY(target_.run(statements));
  return {};
}

Result<> ManagedTables::move(const std::string& from, const std::string& to) {
  auto entry = tables_.extract(from);
  entry.key() = entry.mapped().state.shape.topic = to;
  entry.mapped().table.reset();
  std::vector<Statement> statements;
  state_tables_.move_entry(statements, from, to);
  WT_TRY(target_.run(statements));
  return record(tables_.insert(std::move(entry)).position->second);
}

Result<> ManagedTables::record_sentinels(const std::set<std::string>& topics) {
  std::vector<Statement> statements;
  for (const std::string& topic : topics) {
    ManagedTable* managed = find(topic);
    std::optional<std::string> news = managed == nullptr ? std::nullopt : managed->sentinels.take_update();
    if (!news) continue;
    managed->recorded_sentinels = *std::move(news);
    state_tables_.record_sentinels(statements, managed->recorded_place, topic, managed->recorded_sentinels);
  }
  if (!statements.empty()) WT_TRY(target_.run(statements));
  return {};
}

KnownTypes ManagedTables::known_types(const schemas::TableSchema* next) const {
  KnownTypes known;
  for (const auto& [topic, managed] : tables_) {
    for (const UserType& old : managed.state.shape.types) {
      bool& replace = known[{old.schema, old.name}];
      if (next == nullptr) continue;
      replace = replace || std::ranges::any_of(next->types, [&](const UserType& now) {
                  return now.schema == old.schema && now.name == old.name && !continues(old, now);
                });
    }
  }
  return known;
}

bool needs_one_shard(const ManagedTable& managed) {
  // A row that is deleted and inserted again can be in any partition.
  if (!managed.state.shape.record_key.empty()) return true;
  const Table& table = *managed.table;
  const auto is_unique = [](const SchemaObject& schema_object) {
    return schema_object.kind >= SchemaObject::Kind::kUniqueIndex &&
           schema_object.kind <= SchemaObject::Kind::kExclusion;
  };
  // Only PostgreSQL, where tables are in schemas, is given the source's indexes.
  const bool gets_uniques = managed.state.made && !table.name.schema.empty() && table.objects &&
                            std::ranges::any_of(*table.objects, is_unique);
  return table.has_uniques || gets_uniques || managed.found.has_triggers || table.fixed_key != table.key;
}

}  // namespace sinks::database
