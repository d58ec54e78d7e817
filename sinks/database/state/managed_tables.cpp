#include "sinks/database/state/managed_tables.h"

#include <algorithm>

#include "sinks/database/sql/row_sql.h"

namespace sinks::database {
namespace {

using base::Result;
using schemas::SchemaObject;
using schemas::UserType;

bool same_layout(const TableState& one, const TableState& other) {
  const auto layout = [](const TableState& state) {
    return std::tie(state.shape.version, state.place, state.filter, state.owner_column, state.deleted_column);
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

Result<> ManagedTables::load() {
  WT_ASSIGN(std::vector<StateTables::Entry> entries, state_tables_.entries());
  std::map<std::string, ManagedTable> loaded;
  for (StateTables::Entry& entry : entries) {
    auto known = tables_.extract(entry.topic);
    ManagedTable& kept = known ? loaded.insert(std::move(known)).position->second : loaded[entry.topic];
    if (kept.sentinels.changed() || kept.recorded_sentinels != entry.sentinels || writer_.options.shards > 1) {
      kept.sentinels = SentinelRows::decode(entry.sentinels);
      kept.recorded_sentinels = std::move(entry.sentinels);
    }
    if (kept.recorded_state == entry.state) continue;
    WT_ASSIGN(TableState state, TableState::decode(entry.state));
    const bool resolved = kept.table && same_layout(kept.state, state);
    kept.state = std::move(state);
    kept.recorded_state = std::move(entry.state);
    if (!resolved) WT_TRY(inspect(kept));
  }
  tables_ = std::move(loaded);
  return {};
}

Result<bool> ManagedTables::inspect(ManagedTable& kept) {
  const Dialect& dialect = target_.dialect();
  WT_ASSIGN(FoundTable found, target_.find(kept.state.place));
  const bool changed = std::exchange(kept.found, std::move(found)) != kept.found;
  kept.table.reset();
  WT_ASSIGN(Table table, lay_out(kept.state, writer_, dialect));
  if (!has_settings(kept.state, writer_, dialect) || !resolve(table, kept.found, dialect)) return changed;
  const Result<> vetted = target_.vet(table, kept.state.shape, writer_);
  if (!vetted && vetted.error().kind == base::ErrorKind::kTransient) return base::Failure(vetted.error());
  if (!vetted) return changed;
  kept.ledger = ledger_of(table, writer_, dialect);
  if (kept.state.sweeping) {
    WT_ASSIGN(const FoundTable ledger, target_.find(kept.ledger->name));
    if (!ledger.exists) return true;
  }
  kept.table = std::move(table);
  return changed;
}

Result<bool> ManagedTables::inspect_all() {
  bool any = false;
  for (auto& [topic, kept] : tables_) {
    WT_ASSIGN(const bool changed, inspect(kept));
    any = any || changed;
  }
  return any;
}

Result<bool> ManagedTables::is_emptied(const ManagedTable& kept) {
  if (!kept.table) return false;
  const auto rows = kept.sentinels.rows(*kept.table);
  const RowSql sql(target_.dialect(), *kept.table);
  WT_TRY(target_.touch(*kept.table, Target::Use::kRead));
  size_t present = 0;
  for (const std::vector<schemas::Cell>& row : rows) {
    WT_ASSIGN(const bool there, target_.has_rows(sql.find(row)));
    // A row that changes often is put back before anyone looks, so one that is there proves little.
    if (there && ++present * 2 > rows.size()) return false;
  }
  return !rows.empty();
}

Result<SentinelRows> ManagedTables::borrow_sentinels(const ManagedTable& kept) {
  const Table& table = *kept.table;
  const RowSql sql(target_.dialect(), table);
  const std::vector<size_t> columns = table.matched();
  SentinelRows borrowed;
  if (columns.empty()) return borrowed;
  WT_TRY(target_.touch(table, Target::Use::kRead));
  WT_ASSIGN(const Grid found, target_.query(sql.sample(SentinelRows::kBorrowed)));
  for (const std::vector<Parameter>& values : found) {
    std::vector<schemas::Cell> row(table.columns.size());
    for (size_t i = 0; i < columns.size(); ++i)
      row[columns[i]] = values[i] ? schemas::Cell::of(*values[i]) : schemas::Cell::null();
    // A row that cannot be found by what it reads as would pass for deleted.
    WT_ASSIGN(const bool there, target_.has_rows(sql.find(row)));
    if (there) borrowed.borrow(table, row);
  }
  return borrowed;
}

Result<> ManagedTables::record(ManagedTable& kept) {
  const bool is_new = kept.recorded_state.empty();
  // Even if this fails, the next load() must not trust what is in memory.
  kept.recorded_state = kept.state.encode();
  return state_tables_.record(kept.state, is_new);
}

Result<> ManagedTables::record_sentinels() {
  for (auto& [topic, kept] : tables_) {
    std::optional<std::string> news = kept.sentinels.take_news();
    if (!news) continue;
    kept.recorded_sentinels = *std::move(news);
    WT_TRY(state_tables_.record_sentinels(topic, kept.recorded_sentinels));
  }
  return {};
}

KnownTypes ManagedTables::known_types(const schemas::TableSchema* next) const {
  KnownTypes known;
  for (const auto& [topic, kept] : tables_) {
    for (const UserType& old : kept.state.shape.types) {
      bool& replace = known[{old.schema, old.name}];
      if (next == nullptr) continue;
      replace = replace || std::ranges::any_of(next->types, [&](const UserType& now) {
                  return now.schema == old.schema && now.name == old.name && !continues(old, now);
                });
    }
  }
  return known;
}

bool needs_one_shard(const ManagedTable& kept) {
  const Table& table = *kept.table;
  const auto is_unique = [](const SchemaObject& extra) {
    return extra.kind >= SchemaObject::Kind::kUniqueIndex && extra.kind <= SchemaObject::Kind::kExclusion;
  };
  // Only PostgreSQL, where tables are in schemas, is given the source's indexes.
  const bool gets_uniques =
      kept.state.made && !table.name.schema.empty() && table.objects && std::ranges::any_of(*table.objects, is_unique);
  return table.has_uniques || gets_uniques || kept.found.has_triggers || table.fixed_key != table.key;
}

}  // namespace sinks::database
