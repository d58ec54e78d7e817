#include "sinks/database/ddl/migration_planner.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "schemas/evolution.h"
#include "sinks/database/read/change_history.h"

namespace sinks::database {
namespace {

using base::Result;
using Need = TableState::Need;

/// PostgreSQL has room for only some thousands of locks, and a new table takes one for each index, sequence and type.
constexpr size_t kTablesPerMigration = 200;
constexpr const char* kMoved = "it has another name in the target";

std::vector<schemas::Column> identity_of(const schemas::TableSchema& table) {
  std::vector<schemas::Column> columns;
  for (const size_t column : table.identity()) columns.push_back(table.columns[column]);
  return columns;
}

/// Whether a column has a name that another had.
bool reuses_names(const schemas::TableSchema& from, const schemas::TableSchema& to) {
  const std::vector<std::optional<size_t>> origins = schemas::trace_columns(from, to);
  for (size_t column = 0; column < origins.size(); ++column) {
    const std::optional<size_t> named = from.find_column(to.columns[column].name);
    if (named && named != origins[column]) return true;
  }
  return false;
}

}  // namespace

Result<> MigrationPlanner::find_gaps(std::span<const stream::MergedReader::Range> ranges) {
  stream::Offsets query;
  for (const stream::MergedReader::Range& range : ranges) {
    if (checked_.insert(range.partition).second) query[range.partition] = stream::kEarliest;
  }
  if (query.empty()) return {};
  WT_ASSIGN(const stream::Offsets starts, reader_.client().offsets_at(query));
  for (const stream::MergedReader::Range& range : ranges) {
    const auto start = starts.find(range.partition);
    if (start == starts.end() || start->second <= range.start) continue;
    for (const std::string& table :
         reader_.tables_of({range.partition, range.start, std::min(start->second, range.end)}))
      earliest_[table].insert(*start);
  }
  return {};
}

Result<std::vector<std::string>> MigrationPlanner::due(std::span<const stream::MergedReader::Range> ranges,
                                                       std::set<std::string>& topics) {
  WT_TRY(find_gaps(ranges));
  std::set<std::string> with_records;
  for (const stream::MergedReader::Range& range : ranges) {
    for (std::string& table : reader_.tables_of(range)) with_records.insert(std::move(table));
  }
  topics.insert(with_records.begin(), with_records.end());
  std::vector<std::pair<size_t, std::string>> found;
  std::optional<std::string> altered;
  for (const std::string& topic : topics) {
    const auto entry = reader_.tables().find(topic);
    if (entry == reader_.tables().end()) continue;
    const CommitReader::LoggedTable& logged = entry->second;
    const ManagedTable* managed = managed_tables_.find(topic);
    const Unmade* failed = unmade(topic);
    if (failed != nullptr &&
        (logged.dormant || (failed->version == logged.schema->version && base::now() < failed->retry_at)))
      continue;
    const bool in_shape = managed != nullptr && managed->table &&
                          managed->state.shape.version == logged.schema->version &&
                          managed->state.continues == logged.continues &&
                          (writer_.options.shards == 1 || managed->state.single_shard || !needs_one_shard(*managed));
    if (in_shape && !earliest_.contains(topic) && !emptied_.contains(topic) && !recopy_causes_.contains(topic))
      continue;
    // Whoever drops a table at the source may well drop it in the target too.
    if (logged.dormant && !with_records.contains(topic)) continue;
    // A rename goes first, since another table may take the name.
    if (!logged.continues.empty() && (managed == nullptr || managed->state.continues != logged.continues))
      return std::vector{topic};
    // A transaction that locked several tables which have readers could deadlock with those.
    if (!altered && managed != nullptr && managed->table && managed->state.shape.version != logged.schema->version)
      altered = topic;
    found.emplace_back(logged.schema->types.size(), topic);
  }
  if (altered) return std::vector{*altered};
  // A table with a column of another table's row type includes all of that table's types. Sorting by the number of
  // types therefore puts it after that table.
  std::ranges::sort(found);
  const auto first = found | std::views::take(kTablesPerMigration) | std::views::values;
  return std::vector(first.begin(), first.end());
}

Result<bool> MigrationPlanner::migrate(std::span<const std::string> topics, stream::TopicOffsets& offsets) {
  newest_.reset();
  WT_TRY(target_.lock_exclusive(kStateTablesLock));
  WT_ASSIGN(const std::set<std::string> created, create_together(topics, offsets));
  for (const std::string& topic : topics) {
    if (created.contains(topic)) continue;
    Result<> done = migrate(topic, offsets);
    if (!done) return failure_of(topic, done.error(), migrator_.has_failed_to_create());
  }
  return created.size() < topics.size();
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

Result<> MigrationPlanner::await_later_copy(ManagedTable& managed, const std::string& reason) {
  if (!newest_) {
    WT_ASSIGN(newest_, reader_.newest());
  }
  TableState& state = managed.state;
  const auto& marks = newest_->total().tables;
  const auto mark = marks.find(state.shape.topic);
  if (mark == marks.end() || mark->second.ends.empty())
    return base::transient("the marks of source {} have lost table {}", writer_.source, state.shape.name.text());
  const auto backfills = marks.find(reader_.backfill_topic(state.shape.topic));
  state.not_before = mark->second.ends[0];
  state.backfill_not_before = backfills == marks.end() ? 0 : backfills->second.ends.at(0);
  state.requested = false;
  state.urgent = true;
  state.reason = reason;
  return require_recopy(managed, reason, true);
}

Result<bool> MigrationPlanner::follow_rename(const std::string& topic, const CommitReader::LoggedTable& logged) {
  const schemas::TableSchema& shape = *logged.schema;
  // Of the tables that the sink keeps under its earlier names, only the last has had all its changes.
  ManagedTable* last = nullptr;
  const auto reach = [](const ManagedTable& managed) {
    int64_t sum = std::ssize(managed.state.continues);
    for (const auto& [left, ends] : managed.state.continues) sum += std::reduce(ends.begin(), ends.end());
    return sum;
  };
  for (const auto& [left, ends] : logged.continues) {
    ManagedTable* managed = managed_tables_.find(left);
    const bool is_same = managed != nullptr && (managed->state.shape.oid == shape.oid || managed->state.shape.oid == 0);
    if (is_same && (last == nullptr || reach(*managed) > reach(*last))) last = managed;
  }
  if (last == nullptr || managed_tables_.find(topic) != nullptr) return false;
  // The keys that a re-copy has recorded are in a table that is named after the topic.
  if (last->state.sweeping) WT_TRY(require_recopy(*last, "it was renamed during a re-copy", true));
  TableState next = last->state;
  next.place = with_settings(next, shape, writer_, target_.dialect()).place;
  if (next.place != last->state.place) {
    WT_ASSIGN(const bool renamed, migrator_.rename(last->state, next));
    if (!renamed) return false;
  }
  next.continues = logged.continues;
  next.shape.version = next.recopied_for_version = 0;
  next.not_before = next.backfill_not_before = 0;
  next.requested = false;
  last->state = std::move(next);
  WT_TRY(managed_tables_.move(std::string(last->state.shape.topic), topic));
  return true;
}

Result<> MigrationPlanner::vacate(const schemas::TableName& place, const schemas::TableSchema& shape) {
  for (auto& [topic, managed] : managed_tables_.all()) {
    if (managed.state.place != place || std::ranges::count(managed.state.shape.former_names, shape.name) == 0) continue;
    TableState next = managed.state;
    std::erase(next.shape.former_names, shape.name);
    next.place = with_settings(next, next.shape, writer_, target_.dialect()).place;
    WT_ASSIGN(const bool renamed, next.place != place ? migrator_.rename(managed.state, next) : false);
    if (!renamed) continue;
    managed.state = std::move(next);
    WT_TRY(managed_tables_.record(managed));
    WT_TRY(managed_tables_.inspect(managed));
  }
  return {};
}

Result<bool> MigrationPlanner::add_labels_first(const TableState& previous, const schemas::TableSchema& shape,
                                                const KnownTypes& types) {
  const bool follows = writer_.options.schema_changes == SchemaChanges::kFollow;
  if (!target_.dialect().has_source_sql() || previous.shape.types == shape.types || !shape.has_identities())
    return false;
  const std::vector<std::optional<size_t>> origins = schemas::trace_columns(previous.shape, shape);
  bool uses_labels = false;
  for (size_t column = 0; column < origins.size(); ++column) {
    uses_labels =
        uses_labels ||
        (origins[column] ? !follows && renames_labels(previous.shape, *origins[column], shape, column)
                         : shape.identities[column].missing_value && shape.columns[column].type.contains('.'));
  }
  if (!uses_labels || !labelled_.insert(&shape).second) return false;
  WT_TRY(target_.prepare_types(shape, follows ? types : KnownTypes()));
  return true;
}

Result<> MigrationPlanner::migrate_schema(ManagedTable& managed, const CommitReader::LoggedTable& logged,
                                          bool has_applied) {
  const Dialect& dialect = target_.dialect();
  const schemas::TableSchema& shape = *logged.schema;
  const bool is_new = managed.recorded_place.empty();
  const schemas::TableName place = with_settings(managed.state, shape, writer_, dialect).place;
  if (is_new) WT_TRY(vacate(place, shape));
  // Its settings are as they were, but it has lost a former name that `rename` goes by.
  if (!is_new && place != managed.state.place && has_settings(managed.state, writer_, dialect)) {
    WT_ASSIGN(const bool renamed,
              migrator_.rename(managed.state, with_settings(managed.state, shape, writer_, dialect)));
    if (renamed) managed.state.place = place;
  }
  const TableState previous = managed.state;
  const bool stays = !is_new && place == previous.place;
  TableState next = with_settings(stays ? previous : TableState(), shape, writer_, dialect);
  const KnownTypes types =
      managed_tables_.known_types(stays && previous.shape.version == shape.version ? nullptr : &shape);
  const auto on_loss = [&](const std::string& reason) {
    return has_applied ? require_recopy(managed, reason, false) : Result<>();
  };
  if (stays) {
    WT_ASSIGN(const bool must_commit, add_labels_first(previous, shape, types));
    if (must_commit) return {};
    WT_ASSIGN(const std::string loss, find_loss(previous, next));
    if (!loss.empty()) WT_TRY(on_loss(loss));
    managed.state.is_reordering = reuses_names(previous.shape, shape);
    if (managed.state.is_reordering) WT_TRY(managed_tables_.record(managed));
  }
  if (!is_new && !stays) WT_TRY(on_loss(kMoved));
  WT_TRY(migrator_.shape(stays ? &previous : nullptr, next, types, on_loss));
  if (identity_of(previous.shape) != identity_of(shape) || (shape.keyless() && previous.shape.types != shape.types))
    managed.sentinels.clear();
  if (!stays) {
    next.continues = previous.continues;
    managed.state = std::move(next);
    managed.state.masks = logged.masks;
    return on_loss(is_new ? "the sink has no record of it" : kMoved);
  }
  managed.state = with_settings(managed.state, shape, writer_, dialect);
  managed.state.made = next.made;
  managed.state.is_reordering = false;
  return {};
}

Result<std::string> MigrationPlanner::find_loss(const TableState& previous, const TableState& next) {
  if (!schemas::keeps_rows(previous.shape, next.shape)) return "its key or the type of a column changed";
  if (previous.is_reordering) return "the sink was interrupted while its columns changed places";
  if (next.filter != previous.filter) return "`where` has changed";
  WT_ASSIGN(const std::optional<rules::Rule> filter, writer_.options.filter_for(writer_.source, next.shape));
  if (filter && !filters_alike(*filter, previous.shape, next.shape)) return "a column that `where` reads has changed";
  if (!previous.sweeping) return "";
  if (identity_of(previous.shape) != identity_of(next.shape)) return "its key's columns changed during a re-copy";
  WT_ASSIGN(const Table table, table_layout(previous, writer_, target_.dialect()));
  WT_ASSIGN(const FoundTable seen_keys, target_.find(seen_keys_table(table, writer_, target_.dialect()).name));
  return seen_keys.exists ? "" : "the keys recorded during its last re-copy are gone from the target";
}

Result<> MigrationPlanner::skip_lost_records(ManagedTable& managed, stream::TopicOffsets& offsets) {
  const std::string topic = managed.state.shape.topic;
  const auto lost = earliest_.extract(topic);
  const auto is_lost = [&](const auto& start) {
    const std::vector<int64_t>& applied = offsets[start.first.topic];
    return start.first.partition >= std::ssize(applied) || applied[start.first.partition] < start.second;
  };
  if (!lost || std::ranges::none_of(lost.mapped(), is_lost)) return {};
  WT_TRY(await_later_copy(managed, "retention has deleted events that the sink had not applied"));
  for (const auto& [read, logged] : reader_.topics()) {
    const auto left = managed.state.continues.find(read);
    if (logged.table != topic && left == managed.state.continues.end()) continue;
    offsets[read] =
        std::max(offsets[read], logged.table == topic ? newest_->total().tables.at(read).ends : left->second);
    // Retention may have gone past the last mark, if that is old enough.
    std::erase_if(checked_, [&](const stream::TopicPartition& partition) { return partition.topic == read; });
  }
  return {};
}

Result<> MigrationPlanner::migrate(const std::string& topic, stream::TopicOffsets& offsets) {
  const CommitReader::LoggedTable& logged = reader_.tables().at(topic);
  const ManagedTable* known = managed_tables_.find(topic);
  const bool was_renamed = (known == nullptr ? stream::TopicOffsets() : known->state.continues) != logged.continues &&
                           !logged.continues.empty();
  WT_ASSIGN(const bool goes_on, was_renamed ? follow_rename(topic, logged) : true);
  const auto any_applied = [&](const std::string& read) {
    return offsets.contains(read) && std::ranges::any_of(offsets.at(read), [](int64_t offset) { return offset > 0; });
  };
  offsets[topic].resize(reader_.topics().at(topic).ends.size());
  // What a topic had before its table left it is not this table's.
  const bool has_applied =
      (any_applied(topic) && (known != nullptr || offsets[topic] != reader_.topics().at(topic).left_at)) ||
      any_applied(reader_.backfill_topic(topic)) || !logged.continues.empty();
  ManagedTable& managed = managed_tables_.all()[topic];
  WT_TRY(migrate_schema(managed, logged, has_applied));
  // pg_restore has just made it.
  managed.has_only_copied_rows = writer_.options.full_schema && known == nullptr && !has_applied && logged.copying;
  managed.state.copying = managed.state.copying || managed.has_only_copied_rows;
  managed.state.continues = logged.continues;
  if (!goes_on) {
    WT_TRY(require_recopy(managed, "it was renamed, and the sink has no table that it could rename", false));
    for (const auto& [left, ends] : logged.continues) {
      if (reader_.topics().contains(left)) offsets[left] = std::max(offsets[left], ends);
    }
  }
  WT_TRY(managed_tables_.inspect(managed));
  if (managed.state.shape.version != logged.schema->version) return managed_tables_.record(managed);
  if (!managed.table) {
    WT_ASSIGN(Table table, table_layout(managed.state, writer_, target_.dialect()));
    WT_TRY(resolve(table, managed.found, target_.dialect()));
    return base::transient("table {} in the target changed while the sink prepared it", name_text(table.name));
  }
  managed.state.single_shard = writer_.options.shards > 1 && (managed.state.single_shard || needs_one_shard(managed));
  WT_ASSIGN(const bool emptied, emptied_.erase(topic) > 0 ? managed_tables_.is_emptied(managed) : false);
  if (emptied) WT_TRY(require_recopy(managed, "it was emptied in the target", true));
  WT_TRY(skip_lost_records(managed, offsets));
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
