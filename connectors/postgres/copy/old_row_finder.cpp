#include "connectors/postgres/copy/old_row_finder.h"

#include <algorithm>

#include "base/logging/log.h"
#include "base/text/text.h"
#include "schemas/evolution.h"

namespace connectors::postgres {
namespace {

using base::Result;

constexpr base::Millis kStepInterval{5};
constexpr base::Seconds kSnapshotInterval{2};
/// A stream that is further behind than this gets no old rows.
constexpr base::Seconds kLongestSnapshot{60};
constexpr size_t kMaxSnapshots = 3;

}  // namespace

bool OldRowFinder::is_wanted(const Table& table) const {
  if (!table.lacks_old_rows()) return false;
  // The key of a delete's record is in its old row.
  return !table.facts->logged.record_key.empty() ||
         std::ranges::any_of(table.facts->schema.all_names(), [&](const auto& name) {
           return std::ranges::any_of(patterns_,
                                      [&](const auto& pattern) { return base::matches_glob(pattern, name.text()); });
         });
}

Result<> OldRowFinder::step(schemas::Lsn reached, base::Instant now) {
  if (now < next_step_) return {};
  next_step_ = now + kStepInterval;
  if (std::exchange(patterns_read_at_, writer_.control().end()) != writer_.control().end())
    patterns_ = stream::old_rows_asked_for(writer_.control(), options_.spec.name);
  if (patterns_.empty() && options_.spec.record_keys.empty() && watches_.empty()) return {};
  std::erase_if(watches_, [&](const auto& each) { return !is_wanted(*each.first); });
  for (const auto& [name, table] : tables_.to_copy()) {
    if (is_wanted(*table)) WT_TRY(watch(*table, reached));
  }
  if (watches_.empty()) {
    snapshots_.clear();
    spare_.reset();
    return {};
  }
  while (!snapshots_.empty() &&
         (now - snapshots_[0].taken_at > kLongestSnapshot || (snapshots_.size() > 1 && reached >= snapshots_[1].end))) {
    drop_oldest();
  }
  const bool is_awaited =
      std::ranges::any_of(watches_, [&](const auto& each) { return each.second.first_snapshot == next_number_; });
  const bool is_due =
      snapshots_.empty() || (snapshots_.size() == 1 && now - snapshots_[0].taken_at > kSnapshotInterval);
  if (!is_due && (!is_awaited || snapshots_.size() == kMaxSnapshots)) return {};
  if (const Result<> taken = take_snapshot(now); !taken) give_up(taken.error());
  return {};
}

Result<> OldRowFinder::watch(Table& table, schemas::Lsn reached) {
  const auto [entry, is_new] = watches_.try_emplace(&table);
  Watch& watch = entry->second;
  const bool starts = is_new || watch.invalidations != table.invalidations;
  if (starts) watch = {table.invalidations};
  if (!watch.first_snapshot) {
    WT_ASSIGN(watch.writers,
              database_.find_writers(table.facts->relation.oid, starts ? std::nullopt : std::optional(watch.writers)));
    if (watch.writers.empty()) watch.first_snapshot = next_number_;
  }
  const bool is_past_snapshot = watch.first_snapshot && std::ranges::any_of(snapshots_, [&](const HeldSnapshot& each) {
                                  return each.number >= *watch.first_snapshot && reached >= each.end;
                                });
  if (is_past_snapshot && std::exchange(table.progress.is_early, false)) tables_.mark_changed(table);
  return {};
}

Result<> OldRowFinder::take_snapshot(base::Instant now) {
  if (!spare_) {
    WT_ASSIGN(spare_, database_.open_reader(stop_));
  }
  WT_ASSIGN(Snapshot snapshot, spare_->begin_lookups());
  WT_ASSIGN(const schemas::Lsn end, database_.write_barrier());
  snapshots_.push_back({std::move(spare_), std::move(snapshot), next_number_++, end, now});
  return {};
}

void OldRowFinder::drop_oldest() {
  spare_ = std::move(snapshots_[0].reader);
  snapshots_.pop_front();
  if (!spare_->end()) spare_.reset();
}

void OldRowFinder::give_up(const base::Error& error) {
  if (!stop_.stop_requested())
    base::log_warn("source {}: cannot look up old rows: {}", options_.spec.name, error.text());
  snapshots_.clear();
  spare_.reset();
  next_step_ = base::now() + kSnapshotInterval;
}

TableReader* OldRowFinder::reader_for(const Table& table, Xid transaction) const {
  const auto found = watches_.find(&table);
  if (found == watches_.end() || !table.facts || found->second.invalidations != table.invalidations) return nullptr;
  const std::optional<int64_t>& first = found->second.first_snapshot;
  const auto held = std::ranges::find_if(snapshots_, [&](const HeldSnapshot& each) {
    return first && each.number >= *first && !each.snapshot.sees(transaction);
  });
  return held == snapshots_.end() ? nullptr : held->reader.get();
}

void OldRowFinder::find(const Table& table, Xid transaction, const KeyValues& key, std::span<schemas::Cell> row) {
  const TableFacts& facts = *table.facts;
  Result<Projection> projection = Projection::plan(facts.schema, facts.rules);
  if (!projection || key.size() != facts.schema.key.size()) return;
  const Result<std::optional<TableReader::Values>> values = reader_for(table, transaction)->find_row(facts, key);
  if (!values) return give_up(values.error());
  if (!*values) return;
  std::vector<schemas::Cell> cells;
  for (const auto& value : **values) cells.push_back(value ? schemas::Cell::of(*value) : schemas::Cell::null());
  const schemas::Row present = projection->apply(cells);
  // The stream may not have reached the catalog's shape.
  const schemas::RowMapping mapping(facts.logged, *table.schema());
  const std::vector<std::optional<size_t>> origins = schemas::trace_columns(facts.logged, *table.schema());
  found_ = {};
  for (size_t column = 0; column < row.size(); ++column) {
    if (row[column].known() || !origins[column]) continue;
    row[column] = mapping.cell(present, column);
    row[column].text = found_.arena.copy(row[column].text);
  }
}

}  // namespace connectors::postgres
