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
    const ManagedTable* kept = managed_tables_.find(topic);
    const bool in_shape = kept != nullptr && kept->table && kept->state.shape.version == logged.schema->version &&
                          (writer_.options.shards == 1 || kept->state.undivided || !needs_one_shard(*kept));
    if (in_shape && !earliest_.contains(topic) && !emptied_.contains(topic) && !distrusted_.contains(topic)) continue;
    // Whoever drops a table at the source may well drop it in the target too.
    const auto is_ours = [&](const MergedReader::Range& range) { return range.partition.topic == topic; };
    if (logged.dormant && std::ranges::none_of(ranges, is_ours)) continue;
    // A transaction that locked several tables which have readers could deadlock with those.
    if (kept != nullptr && kept->table && kept->state.shape.version != logged.schema->version)
      return std::vector{topic};
    topics.push_back(topic);
  }
  // A table that has another's row type as that of a column has all of that one's types, and so comes after it.
  std::ranges::sort(topics, {}, [&](const std::string& topic) {
    return std::pair(reader_.tables().at(topic).schema->types.size(), topic);
  });
  return topics;
}

Result<> MigrationPlanner::reshape(std::span<const std::string> topics, TopicOffsets& offsets) {
  newest_.reset();
  WT_TRY(target_.exclude("books"));
  for (const std::string& topic : topics) {
    Result<> done = reshape(topic, offsets[topic]);
    if (done) continue;
    // Our own refusals name their table. A server's do not always.
    const schemas::TableName& name = reader_.tables().at(topic).schema->name;
    if (done.error().message.contains("table ") && done.error().message.contains(name.table)) return done;
    return base::within(done.error(), "cannot prepare table {} in the target", name.text());
  }
  return {};
}

Result<> MigrationPlanner::start_afresh(ManagedTable& kept, const std::string& reason, bool urgent) {
  TableState& state = kept.state;
  state.require(Need::kAll, reason, urgent);
  kept.sentinels.clear();
  if (std::exchange(state.sweeping, false)) {
    WT_ASSIGN(const Table table, lay_out(state, writer_, target_.dialect()));
    WT_TRY(target_.drop_ledger(ledger_of(table, writer_, target_.dialect()).name));
  }
  return managed_tables_.record(kept);
}

Result<std::vector<int64_t>> MigrationPlanner::await_later_copy(ManagedTable& kept, const std::string& reason) {
  if (!newest_) {
    WT_ASSIGN(newest_, reader_.newest());
  }
  const auto mark = newest_->total().tables.find(kept.state.shape.topic);
  if (mark == newest_->total().tables.end() || mark->second.ends.empty())
    return base::transient("the marks of source {} have lost table {}", writer_.source, kept.state.shape.name.text());
  kept.state.not_before = mark->second.ends[0];
  kept.state.requested = false;
  kept.state.urgent = true;
  kept.state.reason = reason;
  WT_TRY(start_afresh(kept, reason, true));
  return mark->second.ends;
}

Result<> MigrationPlanner::give_shape(ManagedTable& kept, const CommitReader::LoggedTable& logged, bool has_applied) {
  const Dialect& dialect = target_.dialect();
  const schemas::TableSchema& shape = *logged.schema;
  const bool is_new = kept.recorded_state.empty();
  const TableState previous = kept.state;
  const bool stays = !is_new && with_settings(previous, shape, writer_, dialect).place == previous.place;
  TableState next = with_settings(stays ? previous : TableState(), shape, writer_, dialect);
  const KnownTypes types =
      managed_tables_.known_types(stays && previous.shape.version == shape.version ? nullptr : &shape);

  const auto on_loss = [&](const std::string& reason) {
    return has_applied ? start_afresh(kept, reason, false) : Result<>();
  };
  if (stays && !schemas::keeps_rows(previous.shape, shape)) WT_TRY(on_loss("its key or the type of a column changed"));
  if (stays && shape.version > previous.shape.version + 1 && looks_renamed(previous.shape, shape)) {
    // In the versions between, one column may have been dropped and the other added, for which no rows are sent.
    WT_TRY(on_loss("a column has given way to another"));
  }
  if (stays && next.filter != previous.filter) WT_TRY(on_loss("`where` has changed"));
  if (stays && kept.state.sweeping) {
    WT_ASSIGN(const Table table, lay_out(previous, writer_, dialect));
    WT_ASSIGN(const FoundTable ledger, target_.find(ledger_of(table, writer_, dialect).name));
    if (!ledger.exists) WT_TRY(on_loss("the notes of its last re-copy are gone from the target"));
  }
  if (!is_new && !stays) WT_TRY(on_loss(kMoved));
  WT_TRY(migrator_.shape(stays ? &previous : nullptr, next, types, on_loss));

  if (identity_of(previous.shape) != identity_of(shape)) kept.sentinels.clear();
  if (!stays) {
    kept.state = std::move(next);
    kept.state.masks = logged.masks;
    return on_loss(is_new ? "the sink has no record of it" : kMoved);
  }
  kept.state = with_settings(kept.state, shape, writer_, dialect);
  kept.state.made = next.made;
  return {};
}

Result<> MigrationPlanner::reshape(const std::string& topic, std::vector<int64_t>& offsets) {
  const CommitReader::LoggedTable& logged = reader_.tables().at(topic);
  offsets.resize(logged.ends.size());
  ManagedTable& kept = managed_tables_.all()[topic];
  WT_TRY(give_shape(kept, logged, std::ranges::any_of(offsets, [](int64_t offset) { return offset > 0; })));
  WT_TRY(managed_tables_.inspect(kept));
  if (!kept.table) {
    WT_ASSIGN(Table table, lay_out(kept.state, writer_, target_.dialect()));
    WT_TRY(resolve(table, kept.found, target_.dialect()));
    return base::transient("table {} in the target changed while the sink prepared it", name_text(table.name));
  }
  kept.state.undivided = writer_.options.shards > 1 && (kept.state.undivided || needs_one_shard(kept));

  WT_ASSIGN(const bool emptied, emptied_.erase(topic) > 0 ? managed_tables_.is_emptied(kept) : false);
  if (emptied) WT_TRY(start_afresh(kept, "it was emptied in the target", true));
  if (const auto gap = earliest_.extract(topic); gap && std::ranges::any_of(gap.mapped(), [&](const auto& start) {
                                                   return offsets.at(start.first) < start.second;
                                                 })) {
    WT_ASSIGN(offsets, await_later_copy(kept, "retention has deleted events that the sink had not applied"));
    // Retention may have gone past the last mark, if that is old enough.
    std::erase_if(checked_, [&](const stream::TopicPartition& partition) { return partition.topic == topic; });
  }
  if (const auto distrust = distrusted_.extract(topic)) {
    const Distrust& why = distrust.mapped();
    if (!why.requested) WT_TRY(await_later_copy(kept, why.reason));
    WT_TRY(start_afresh(kept, why.reason, false));
    kept.state.requested = why.requested;
    kept.state.forgiven = std::max(kept.state.forgiven, why.forgives);
  }
  return managed_tables_.record(kept);
}

Result<Table> MigrationPlanner::provide_history() {
  const schemas::TableName name = target_.dialect().place(*writer_.options.history);
  WT_TRY(target_.begin());
  WT_TRY(target_.exclude("books"));
  WT_TRY(state_tables_.check_claim({.place = name}));
  Result<Table> table = migrator_.provide(history_table(name));
  if (!table) return base::within(table.error(), "`history`");
  WT_TRY(target_.commit());
  return table;
}

}  // namespace sinks::database
