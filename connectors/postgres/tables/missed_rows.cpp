#include "connectors/postgres/tables/missed_rows.h"

#include <algorithm>

#include "base/text/text.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Connection;
using base::pg::Rows;

/// A table's oldest rows are mostly among its first.
constexpr std::string_view kSampleRows = "20000";
/// A subtransaction's id follows its transaction's by less than this.
constexpr Xid kMaxSubtransactionXids = 1 << 20;
constexpr std::string_view kNoFile = "0";

// Whatever gives a table a new file gives its indexes new ones too, and later commands seldom alter all of them.
// VACUUM FULL counts the rows that it keeps, where TRUNCATE and ALTER TABLE leave them uncounted.
constexpr const char* kFileQuery = R"(
  select (select xmin from pg_class where oid = $1 or oid in (select indexrelid from pg_index where indrelid = $1)
          order by age(xmin) desc limit 1),
    reltuples = 0 and pg_stat_get_tuples_inserted(oid) <= pg_stat_get_tuples_deleted(oid)
  from pg_class where oid = $1)";

/// How many of the first `limit` rows meet the condition. Nothing if the table is gone, locked or closed to us.
Result<std::optional<int64_t>> count_rows(Connection& control, const std::string& oid, const std::string& condition,
                                          std::string_view limit = kSampleRows) {
  WT_ASSIGN(const Rows name, control.run("select oid::regclass from pg_class where oid = $1", {oid}));
  if (name.empty()) return std::nullopt;
  const Result<Rows> count = control.run(
      fmt::format("set local lock_timeout = '300ms'; "
                  "select count(*) from (select xmin, cmin from only {} limit {}) sample(writer, command) where {}",
                  name.view(0, 0), limit, condition));
  if (!count && control.sqlstate().empty()) return base::Failure(count.error());
  return count ? std::optional(count->number(0, 0)) : std::nullopt;
}

std::string written_before(const std::string& xid) { return fmt::format("age(writer) > age('{}'::xid)", xid); }

/// What became of a table or partition that has a new file.
struct NewFile {
  enum class Kind {
    kSameRows,  ///< A row from before has kept its transaction's id, as only VACUUM FULL and CLUSTER allow.
    kKeptRows,  ///< The last rewrite kept the rows that it found, if any. Another may have come before it.
    kEmptied,
    kOtherRows,
  };

  Kind kind = Kind::kOtherRows;
  Xid writer = 0;
  bool wrote_rows = false;
  bool is_empty = false;
};

Result<NewFile> examine_file(Connection& control, const std::string& oid, Xid xmin_horizon) {
  WT_ASSIGN(const auto older,
            xmin_horizon == 0 ? 0 : count_rows(control, oid, written_before(std::to_string(xmin_horizon))));
  if (older.value_or(0) > 0) return NewFile{NewFile::Kind::kSameRows};
  WT_ASSIGN(const Rows file, control.run(kFileQuery, {oid}));
  if (file.empty()) return NewFile();
  NewFile found{.writer = static_cast<Xid>(file.number(0, 0))};
  WT_ASSIGN(const auto rows, count_rows(control, oid, "true", "1"));
  WT_ASSIGN(const auto kept, count_rows(control, oid, written_before(std::to_string(found.writer))));
  found.is_empty = rows == 0;
  if (found.is_empty) found.kind = NewFile::Kind::kEmptied;
  if (found.is_empty ? file.flag(0, 1) : kept.value_or(0) > 0) found.kind = NewFile::Kind::kKeptRows;
  WT_ASSIGN(const auto own, count_rows(control, oid, fmt::format("writer = '{}'", found.writer)));
  found.wrote_rows = own.value_or(0) > 0;
  return found;
}

/// Whether the change of a column accounts for the new files.
bool is_column_rewrite(const Fingerprint& from, const Fingerprint& to, std::span<const NewFile> files) {
  return std::ranges::any_of(to.columns, [&](const ColumnFingerprint& column) {
    const ColumnFingerprint* earlier = from.column(column.number);
    const auto wrote_it = [&](const NewFile& file) {
      return file.wrote_rows && std::to_string(file.writer) == column.definition;
    };
    if (earlier != nullptr && earlier->definition == column.definition) return false;
    return std::ranges::any_of(files, wrote_it) ||
           (earlier != nullptr ? earlier->type != column.type
                               : column.generated || (!column.has_missing_value && !column.dependents.empty()));
  });
}

Result<bool> came_with_rows(Connection& control, const PartitionFingerprint& partition, bool with_its_parent) {
  const std::string before_attach = fmt::format(
      "{} or writer = '{}' and command::text::bigint < (select cmin::text::bigint from pg_inherits where inhrelid = "
      "{})",
      written_before(partition.attached), partition.attached, partition.oid);
  WT_ASSIGN(const auto rows, count_rows(control, partition.oid, with_its_parent ? "true" : before_attach));
  return rows != 0;
}

/// The partitions that have come or gone.
Result<> examine_membership(Connection& control, const Table& table, StorageChange& change) {
  const Fingerprint& from = *table.progress.fingerprint;
  const Fingerprint& to = table.facts->fingerprint;
  std::vector<const PartitionFingerprint*> attached;
  for (const PartitionFingerprint& partition : to.partitions) {
    if (!partition.untouched && from.partition(partition.oid) == nullptr) attached.push_back(&partition);
  }
  const bool has_subtree = std::ranges::count(attached, kNoFile, &PartitionFingerprint::file) > 0;
  for (const PartitionFingerprint* partition : attached) {
    WT_ASSIGN(const bool filled, came_with_rows(control, *partition, has_subtree));
    if (filled) change.missed.push_back({"c", "a partition was attached with rows in it"});
  }
  for (const PartitionFingerprint& partition : from.partitions) {
    if (!table.log->has_records || partition.file == kNoFile || to.partition(partition.oid) != nullptr) continue;
    WT_ASSIGN(const auto rows, count_rows(control, partition.oid, "true", "1"));
    if (rows != 0) change.missed.push_back({kRemovalOps, "a partition was detached or dropped"});
  }
  return {};
}

}  // namespace

Result<StorageChange> examine_storage(Connection& control, const Table& table, Xid xmin_horizon) {
  const Fingerprint& from = *table.progress.fingerprint;
  const Fingerprint& to = table.facts->fingerprint;
  StorageChange change;
  if (from.partitions != to.partitions) WT_TRY(examine_membership(control, table, change));
  if (from.partitions == to.partitions && from.storage == to.storage) return change;
  std::vector<std::string> rewritten;
  // A table that a publication lists cannot be made unlogged.
  if (to.always_member && from.storage != to.storage) rewritten.push_back(std::to_string(to.oid));
  bool some_remain = false;
  for (const PartitionFingerprint& partition : to.partitions) {
    const PartitionFingerprint* earlier = from.partition(partition.oid);
    if (partition.file == kNoFile) continue;
    const bool has_new_file = partition.file != (earlier != nullptr ? earlier->file : partition.oid);
    if (has_new_file) rewritten.push_back(partition.oid);
    some_remain = some_remain || (earlier != nullptr && !has_new_file);
  }
  std::vector<NewFile> doubtful;
  for (const std::string& oid : rewritten) {
    WT_ASSIGN(const NewFile file, examine_file(control, oid, xmin_horizon));
    some_remain = some_remain || file.kind == NewFile::Kind::kSameRows;
    if (file.kind == NewFile::Kind::kSameRows || (file.is_empty && !table.log->has_records)) continue;
    file.kind == NewFile::Kind::kKeptRows ? void(change.needs_copy = true) : doubtful.push_back(file);
  }
  if (doubtful.empty()) return change;
  if (some_remain) {
    const bool emptied = std::ranges::count(doubtful, NewFile::Kind::kOtherRows, &NewFile::kind) == 0;
    change.missed.push_back({emptied ? kRemovalOps : "", "a partition was truncated, or was unlogged for a while"});
    return change;
  }
  if (is_column_rewrite(from, to, doubtful)) {
    // It may still have been unlogged before that.
    change.needs_copy = true;
    return change;
  }
  // Its commit takes the stream past all that the catalog scan saw.
  WT_ASSIGN(const Rows barrier, control.run("select pg_logical_emit_message(true, 'waltide', '')"));
  change.rewrite = {.known_at = schemas::parse_lsn(barrier.view(0, 0)).value_or(schemas::Lsn()),
                    .xmin_horizon = xmin_horizon,
                    .writer = doubtful.front().writer,
                    .wrote_rows = std::ranges::any_of(doubtful, &NewFile::wrote_rows),
                    .truncated = doubtful.front().writer == table.progress.truncated_by};
  return change;
}

Drift classify_rewrite(const Rewrite& rewrite, Xid truncated_by) {
  if (rewrite.truncated) return {};
  // Another transaction has altered the table since a TRUNCATE, and has most likely done no more than that.
  const bool was_truncated = truncated_by != 0 && static_cast<int32_t>(truncated_by - rewrite.xmin_horizon) >= 0;
  return {Repair::kReplace,
          "it may have been unlogged for a while, or had a partition truncated",
          true,
          {},
          !was_truncated || rewrite.wrote_rows};
}

bool may_have_created(Xid transaction, const PartitionFingerprint& partition) {
  const std::optional<Xid> attached = base::parse_number<Xid>(partition.attached);
  return partition.untouched && attached && *attached - transaction < kMaxSubtransactionXids;
}

bool may_have_lost_rows(Xid transaction, const PartitionFingerprint& partition) {
  const Xid attached = base::parse_number<Xid>(partition.attached).value_or(transaction);
  return !partition.untouched && (partition.file != partition.oid || static_cast<int32_t>(attached - transaction) >= 0);
}

Result<bool> is_altered_within_slot(Connection& control, const std::string& oid, const std::string& slot) {
  WT_ASSIGN(const Rows older, control.run("select from pg_class c, pg_replication_slots s where c.oid = $1 "
                                          "and slot_name = $2 and age(c.xmin) > age(catalog_xmin)",
                                          {oid, slot}));
  return older.empty();
}

Result<std::set<int32_t>> columns_unaltered_within_slot(Connection& control, Oid table, const std::string& slot) {
  WT_ASSIGN(const Rows older,
            control.run("select attnum from pg_attribute a, pg_replication_slots s where attrelid = $1 "
                        "and not attisdropped and slot_name = $2 and age(a.xmin) > age(catalog_xmin)",
                        {std::to_string(table), slot}));
  std::set<int32_t> numbers;
  for (int row = 0; row < older.size(); ++row) numbers.insert(static_cast<int32_t>(older.number(row, 0)));
  return numbers;
}

Result<NewRows> count_new_rows(Connection& control, std::span<const PartitionFingerprint> partitions, Xid transaction) {
  NewRows rows;
  for (const PartitionFingerprint& partition : partitions) {
    WT_ASSIGN(const auto own,
              count_rows(control, partition.oid,
                         fmt::format("writer = '{}' or writer = '{}'", transaction, partition.attached), "all"));
    WT_ASSIGN(const auto all, count_rows(control, partition.oid, "true", "all"));
    WT_ASSIGN(const Rows deleted, control.run("select pg_stat_get_tuples_deleted($1)", {partition.oid}));
    rows.own += own.value_or(0);
    rows.ever += all.value_or(0) + deleted.number(0, 0);
  }
  return rows;
}

}  // namespace connectors::postgres
