#include "connectors/postgres/tables/presumed_values.h"

#include <algorithm>

namespace connectors::postgres {
namespace {

using base::Result;

/// More migrations may follow the one that is being looked at.
constexpr int kSampleAttempts = 5;

/// How the sampled rows compare with the stored ones.
struct Tally {
  std::map<int32_t, int> equal;  ///< By column, as is the next.
  std::map<int32_t, int> different;
  int absent = 0;
};

/// Of the types that can be widened, only integers need a rewrite for it.
bool is_past_rewrite(const schemas::TableSchema& reached, const schemas::TableSchema& catalog) {
  const std::vector<std::optional<size_t>> origins = schemas::trace_columns(reached, catalog);
  for (size_t column = 0; column < origins.size(); ++column) {
    const schemas::Column* earlier = origins[column] ? &reached.columns[*origins[column]] : nullptr;
    if (earlier != nullptr && earlier->kind == schemas::ValueKind::kInteger &&
        earlier->type != catalog.columns[column].type)
      return false;
  }
  return true;
}

Result<Tally> tally_sample(RowStoreAccess& store_access, const Table& table, const RowSample& sample,
                           schemas::Position position) {
  const schemas::TableSchema& shape = *table.catalog_schema;
  Tally tally;
  for (const RowSample::Values& values : sample.rows) {
    std::vector<schemas::Cell> row;
    row.reserve(values.size());
    for (const auto& value : values) row.push_back(value ? schemas::Cell::of(*value) : schemas::Cell::null());
    WT_ASSIGN(const auto stored, store_access.read(table, shape, row, position));
    tally.absent += stored ? 0 : 1;
    for (size_t column = 0; stored && column < row.size(); ++column) {
      if (!stored->row[column].known()) continue;
      const bool is_equal = is_same_value(shape.columns[column], stored->row[column], row[column]);
      ++(is_equal ? tally.equal : tally.different)[shape.identities[column].number];
    }
  }
  return tally;
}

}  // namespace

Drift converted_key() {
  return {Repair::kReplace, "it has a row that no event has had, as when its key is converted", true};
}

bool is_key_presumed(const Table& table) {
  const std::set<int32_t>& presumed = table.progress.row_store.presumption.columns;
  if (presumed.empty() || table.progress.row_store.partial) return false;
  const std::vector<int32_t>& key = table.progress.fingerprint->key;
  return std::ranges::find_first_of(key, presumed) != key.end();
}

Result<> test_presumed_values(TableSet& tables, SourceDatabase& database, RowStoreAccess& store_access, Table& table,
                              schemas::Position position) {
  RowStoreState::Presumption& presumption = table.progress.row_store.presumption;
  const auto is_due = [&] { return !presumption.columns.empty() && !presumption.is_tested && table.capturable(); };
  RowSample sample{.is_outdated = true};
  for (int attempt = 0; attempt < kSampleAttempts && sample.is_outdated && is_due(); ++attempt) {
    WT_ASSIGN(sample, database.sample_rows(*table.facts, 0));
    if (sample.is_outdated) WT_TRY(tables.rescan_catalog());
  }
  if (!is_due()) return {};
  WT_ASSIGN(Tally tally, tally_sample(store_access, table, sample, position));
  const Fingerprint& print = table.facts->fingerprint;
  // Before the rewrite, a sampled row may still change, so a difference proves little.
  const bool is_past = is_past_rewrite(*table.schema(), *table.catalog_schema);
  const bool is_exact = is_past && std::ranges::count(print.columns, sample.writer, &ColumnFingerprint::definition) > 0;
  if (is_exact && tally.absent > 0 && is_key_presumed(table)) return tables.start_repair(table, converted_key());
  std::set<int32_t> refuted;
  std::set<int32_t> unsupported;
  for (const int32_t column : presumption.columns) {
    const bool has_equal = tally.equal[column] > 0;
    const bool has_different = tally.different[column] > 0;
    const bool holds = is_past ? has_equal && !has_different : has_equal || !has_different;
    if (!holds && std::ranges::count(print.key, column) == 0)
      (is_exact && has_different ? refuted : unsupported).insert(column);
  }
  WT_TRY(tables.distrust(table, refuted, std::nullopt, true));
  // Before the rewrite, a conversion may be still to come. What has been used so far passed an earlier test, and rows
  // that differ only now were updated since.
  WT_TRY(tables.distrust(table, unsupported, is_past ? std::optional(position) : std::nullopt, false));
  presumption.is_tested = is_past;
  presumption.is_used = true;
  tables.mark_changed(table);
  return {};
}

}  // namespace connectors::postgres
