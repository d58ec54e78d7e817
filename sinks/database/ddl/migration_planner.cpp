#include "sinks/database/ddl/migration_planner.h"

#include <algorithm>

#include "sinks/database/read/change_history.h"

namespace sinks::database {
namespace {

using base::Result;
using Need = TableState::Need;

constexpr const char* kMoved = "it has another name in the target";

std::vector<schemas::Column> identity_of(const schemas::TableSchema& table) {
  std::vector<schemas::Column> columns;
  for (const size_t column : table.identity()) columns.push_back(table.columns[column]);
  return columns;
}

bool looks_renamed(const schemas::TableSchema& from, const schemas::TableSchema& to) {
  const std::vector<std::optional<size_t>> origins = trace_columns(from, to);
  for (size_t column = 0; column < origins.size(); ++column) {
    if (origins[column] && from.columns[*origins[column]].name != to.columns[column].name) return true;
  }
  return false;
}

}  // namespace

Result<> MigrationPlanner::find_gaps(std::span<const MergedReader::Range> ranges) {
  stream::Offsets query;
  for (const MergedReader::Range& range : ranges) {
    if (checked_.insert(range.partition).second) query[range.partition] = stream::kEarliest;
  }
  if (query.empty()) return {};
  WT_ASSIGN(const stream::Offsets starts, reader_.client().offsets_at(query));
  for (const MergedReader::Range& range : ranges) {
    const auto start = starts.find(range.partition);
    if (start != starts.end() && start->second > range.start)
      earliest_[range.partition.topic][range.partition.partition] = start->second;
  }
  return {};
}

Result<std::vector<std::string>> MigrationPlanner::due(std::span<const MergedReader::Range> ranges) {
  WT_TRY(find_gaps(ranges));
  std::vector<std::string> topics;
  for (const auto& [topic, logged] : reader_.tables()) {
    const ManagedTable* managed = managed_tables_.find(topic);
    const bool in_shape = managed != nullptr && managed->table &&
                          managed->state.shape.version == logged.schema->version &&
                          (writer_.options.shards == 1 || managed->state.single_shard || !needs_one_shard(*managed));
    if (in_shape && !earliest_.contains(topic) && !emptied_.contains(topic) && !recopy_causes_.contains(topic))
      continue;
    // Whoever drops a table at the source may well drop it in the target too.
    const auto is_ours = [&](const MergedReader::Range& range) { return range.partition.topic == topic; };
    if (logged.dormant && std::ranges::none_of(ranges, is_ours)) continue;
    // A transaction that locked several tables which have readers could deadlock with those.
    if (managed != nullptr && managed->table && managed->state.shape.version != logged.schema->version)
      return std::vector{topic};
    topics.push_back(topic);
  }
  // A table with a column of another table's row type includes all of that table's types. Sorting by the number of
  // types therefore puts it after that table.
  std::ranges::sort(topics, {}, [&](const std::string& topic) {
    return std::pair(reader_.tables().at(topic).schema->types.size(), topic);
  });
  return topics;
}

Result<> MigrationPlanner::migrate(std::span<const std::string> topics, TopicOffsets& offsets) {
  newest_.reset();
  WT_TRY(target_.lock_exclusive(kStateTablesLock));
  for (const std::string& topic : topics) {
    Result<> done = migrate(topic, offsets[topic]);
    if (done) continue;
    // Waltide's own errors name the table. A server's may not.
    const schemas::TableName& name = reader_.tables().at(topic).schema->name;
    if (done.error().message.contains("table ") && done.error().message.contains(name.table)) return done;
    return base::within(done.error(), "cannot prepare table {} in the target", name.text());
  }
  return {};
}

Result<> MigrationPlanner::require_recopy(ManagedTable& managed, const std::string& reason, bool urgent) {
  TableState& state = managed.state;
  state.require(Need::kAll, reason, urgent);
  managed.sentinels.clear();
  if (std::exchange(state.sweeping, false)) {
    WT_ASSIGN(const Table table, table_layout(state, writer_, target_.dialect()));
    WT_TRY(target_.drop_seen_keys(seen_keys_table(table, writer_, target_.dialect()).name));
  }
  return managed_tables_.record(managed);
}

Result<std::vector<int64_t>> MigrationPlanner::await_later_copy(ManagedTable& managed, const std::string& reason) {
  if (!newest_) {
    WT_ASSIGN(newest_, reader_.newest());
  }
  const auto mark = newest_->total().tables.find(managed.state.shape.topic);
  if (mark == newest_->total().tables.end() || mark->second.ends.empty())
    return base::transient("the marks of source {} have lost table {}", writer_.source,
                           managed.state.shape.name.text());
  managed.state.not_before = mark->second.ends[0];
  managed.state.requested = false;
  managed.state.urgent = true;
  managed.state.reason = reason;
  WT_TRY(require_recopy(managed, reason, true));
  return mark->second.ends;
}

Result<> MigrationPlanner::migrate_schema(ManagedTable& managed, const CommitReader::LoggedTable& logged,
                                          bool has_applied) {
  const Dialect& dialect = target_.dialect();
  const schemas::TableSchema& shape = *logged.schema;
  const bool is_new = managed.recorded_state.empty();
  const TableState previous = managed.state;
  const bool stays = !is_new && with_settings(previous, shape, writer_, dialect).place == previous.place;
  TableState next = with_settings(stays ? previous : TableState(), shape, writer_, dialect);
  const KnownTypes types =
      managed_tables_.known_types(stays && previous.shape.version == shape.version ? nullptr : &shape);

  const auto on_loss = [&](const std::string& reason) {
    return has_applied ? require_recopy(managed, reason, false) : Result<>();
  };
  if (stays && !schemas::keeps_rows(previous.shape, shape)) WT_TRY(on_loss("its key or the type of a column changed"));
  if (stays && shape.version > previous.shape.version + 1 && looks_renamed(previous.shape, shape)) {
    // In the versions between, one column may have been dropped and the other added, for which no rows are sent.
    WT_TRY(on_loss("a column has given way to another"));
  }
  if (stays && next.filter != previous.filter) WT_TRY(on_loss("`where` has changed"));
  if (stays && managed.state.sweeping) {
    WT_ASSIGN(const Table table, table_layout(previous, writer_, dialect));
    WT_ASSIGN(const FoundTable seen_keys, target_.find(seen_keys_table(table, writer_, dialect).name));
    if (!seen_keys.exists) WT_TRY(on_loss("the keys recorded during its last re-copy are gone from the target"));
  }
  if (!is_new && !stays) WT_TRY(on_loss(kMoved));
  WT_TRY(migrator_.shape(stays ? &previous : nullptr, next, types, on_loss));

  if (identity_of(previous.shape) != identity_of(shape)) managed.sentinels.clear();
  if (!stays) {
    managed.state = std::move(next);
    managed.state.masks = logged.masks;
    return on_loss(is_new ? "the sink has no record of it" : kMoved);
  }
  managed.state = with_settings(managed.state, shape, writer_, dialect);
  managed.state.made = next.made;
  return {};
}

Result<> MigrationPlanner::migrate(const std::string& topic, std::vector<int64_t>& offsets) {
  const CommitReader::LoggedTable& logged = reader_.tables().at(topic);
  offsets.resize(logged.ends.size());
  ManagedTable& managed = managed_tables_.all()[topic];
  WT_TRY(migrate_schema(managed, logged, std::ranges::any_of(offsets, [](int64_t offset) { return offset > 0; })));
  WT_TRY(managed_tables_.inspect(managed));
  if (!managed.table) {
    WT_ASSIGN(Table table, table_layout(managed.state, writer_, target_.dialect()));
    WT_TRY(resolve(table, managed.found, target_.dialect()));
    return base::transient("table {} in the target changed while the sink prepared it", name_text(table.name));
  }
  managed.state.single_shard = writer_.options.shards > 1 && (managed.state.single_shard || needs_one_shard(managed));

  WT_ASSIGN(const bool emptied, emptied_.erase(topic) > 0 ? managed_tables_.is_emptied(managed) : false);
  if (emptied) WT_TRY(require_recopy(managed, "it was emptied in the target", true));
  if (const auto gap = earliest_.extract(topic); gap && std::ranges::any_of(gap.mapped(), [&](const auto& start) {
                                                   return offsets.at(start.first) < start.second;
                                                 })) {
    WT_ASSIGN(offsets, await_later_copy(managed, "retention has deleted events that the sink had not applied"));
    // Retention may have gone past the last mark, if that is old enough.
    std::erase_if(checked_, [&](const stream::TopicPartition& partition) { return partition.topic == topic; });
  }
  if (const auto scheduled = recopy_causes_.extract(topic)) {
    const RecopyCause& why = scheduled.mapped();
    if (!why.requested) WT_TRY(await_later_copy(managed, why.reason));
    WT_TRY(require_recopy(managed, why.reason, false));
    managed.state.requested = why.requested;
    managed.state.recopied_for_version = std::max(managed.state.recopied_for_version, why.type_change_version);
  }
  return managed_tables_.record(managed);
}

Result<Table> MigrationPlanner::ensure_history_table() {
  const schemas::TableName name = target_.dialect().target_name(*writer_.options.history);
  WT_TRY(target_.begin());
  WT_TRY(target_.lock_exclusive(kStateTablesLock));
  WT_TRY(state_tables_.check_claim({.place = name}));
  Result<Table> table = migrator_.ensure_table(history_table(name));
  if (!table) return base::within(table.error(), "`history`");
  WT_TRY(target_.commit());
  return table;
}

}  // namespace sinks::database
