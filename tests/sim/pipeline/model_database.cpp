#include "tests/sim/pipeline/model_database.h"

#include <algorithm>

namespace sim::pipeline {
namespace {

using schemas::Op;

constexpr int64_t kKeys = 40;
constexpr uint64_t kRecordBytes = 64;

void apply_change(const Change& change, Contents& contents) {
  if (change.op == Op::kTruncate) contents[change.table].clear();
  if (change.before) contents[change.table].erase(change.old_key);
  if (change.after) contents[change.table][change.new_key] = *change.after;
}

}  // namespace

ModelDatabase::ModelDatabase(World& world) : world_(world) {
  for (const TableId table : {kAccounts, kTags}) {
    for (int64_t key = 0; key < kKeys; ++key) {
      if (world_.chance(0.6)) initial_[table][key] = new_row(table, key);
    }
  }
  visible_ = initial_;
}

ModelRow ModelDatabase::new_row(TableId table, int64_t key) {
  if (table == kTags) return {std::to_string(world_.between(0, 3)), std::to_string(world_.between(0, 2)), "tag"};
  const std::string value = std::to_string(next_value_++);
  return {std::to_string(key), value, "body " + value};
}

bool ModelDatabase::is_row_locked(TableId table, int64_t key) const {
  return std::ranges::any_of(open_, [&](const auto& entry) {
    return std::ranges::any_of(entry.second, [&](const Change& change) {
      return change.table == table && (change.op == Op::kTruncate || change.old_key == key || change.new_key == key);
    });
  });
}

bool ModelDatabase::is_locked(TableId table) const { return is_row_locked(table, -1); }

std::set<Xid> ModelDatabase::writers_of(TableId table) const {
  std::set<Xid> writers;
  for (const auto& [xid, changes] : open_) {
    if (std::ranges::count(changes, table, &Change::table) > 0) writers.insert(xid);
  }
  return writers;
}

std::optional<Change> ModelDatabase::random_change(const Contents& own_view) {
  const TableId table = world_.chance(0.75) ? kAccounts : kTags;
  if (world_.chance(0.004) && writers_of(table).empty() && readers[table] == 0) return Change{table, Op::kTruncate};
  const int64_t key = world_.between(0, kKeys - 1);
  if (is_row_locked(table, key)) return std::nullopt;
  const auto found = own_view[table].find(key);
  if (found == own_view[table].end()) return Change{table, Op::kInsert, key, key, std::nullopt, new_row(table, key)};
  if (world_.chance(0.25)) return Change{table, Op::kDelete, key, key, found->second};
  const int64_t moved_to = table == kAccounts && world_.chance(0.4) ? world_.between(0, kKeys - 1) : key;
  const int64_t new_key = own_view[table].contains(moved_to) || is_row_locked(table, moved_to) ? key : moved_to;
  ModelRow after = new_row(table, new_key);
  if (world_.chance(0.7)) after.back() = found->second.back();
  return Change{table, Op::kUpdate, key, new_key, found->second, after};
}

void ModelDatabase::begin_random_transaction() {
  std::vector<Change> changes;
  Contents own_view = visible_;
  for (int64_t left = world_.between(1, world_.chance(0.1) ? 20 : 3); left > 0; --left) {
    if (const std::optional<Change> change = random_change(own_view))
      apply_change(changes.emplace_back(*change), own_view);
  }
  if (!changes.empty()) run(std::move(changes), world_.chance(0.95));
}

void ModelDatabase::begin_update_of_all_accounts() {
  std::vector<Change> changes;
  for (const auto& [key, row] : visible_[kAccounts]) {
    changes.push_back({kAccounts, Op::kUpdate, key, key, row, ModelRow{row[0], std::to_string(next_value_++), row[2]}});
  }
  if (!changes.empty()) run(std::move(changes), true);
}

void ModelDatabase::run(std::vector<Change> changes, bool commits) {
  const Xid xid = next_xid_++;
  open_[xid] = std::move(changes);
  world_.after(
      world_.between(Micros(0), world_.chance(0.1) ? Micros(1'500'000) : Micros(20'000)), [this, xid, commits] {
        if (!commits) return void(open_.erase(xid));
        append({xid, open_.at(xid)});
        // A commit that waits for a synchronous standby is in the WAL long before anyone sees it.
        world_.after(world_.between(Micros(0), world_.chance(0.25) ? Micros(400'000) : Micros(200)), [this, xid] {
          for (const Change& change : open_.at(xid)) apply_change(change, visible_);
          open_.erase(xid);
        });
      });
}

void ModelDatabase::append(Transaction transaction) {
  transaction.commit_lsn = wal_end_ + kRecordBytes;
  transaction.end_lsn = wal_end_ = transaction.commit_lsn + kRecordBytes;
  transaction.commit_ms = world_.unix_ms();
  world_.count("changes at the source", transaction.changes.size());
  wal_.push_back(std::move(transaction));
}

Lsn ModelDatabase::commit_barrier() {
  append({next_xid_++});
  return wal_.back().commit_lsn;
}

Contents ModelDatabase::contents_at(Lsn lsn) const {
  Contents contents = initial_;
  for (const Transaction& transaction : wal_) {
    if (transaction.commit_lsn >= lsn) break;
    for (const Change& change : transaction.changes) apply_change(change, contents);
  }
  return contents;
}

connectors::postgres::Snapshot ModelDatabase::snapshot() const {
  std::string running;
  for (const auto& [xid, changes] : open_) running += fmt::format("{}{}", running.empty() ? "" : ",", xid);
  return connectors::postgres::Snapshot::parse(fmt::format("{}:{}:{}", oldest_running(), next_xid_, running)).value();
}

}  // namespace sim::pipeline
