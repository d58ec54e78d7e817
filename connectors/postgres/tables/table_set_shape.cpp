/// The part of TableSet that moves a table to a new shape or name, where the stream reaches it.

#include <algorithm>
#include <ranges>

#include "base/logging/log.h"
#include "connectors/postgres/catalog/schema_drift.h"
#include "connectors/postgres/tables/table_set.h"
#include "schemas/evolution.h"
#include "schemas/schema_changes.h"
#include "schemas/type_name.h"

namespace connectors::postgres {
namespace {

using base::Json;
using base::Result;
using schemas::Position;
using schemas::TableName;
using schemas::TableSchema;

constexpr int64_t kSchemaChangeFormat = 1;

std::vector<std::string> key_column_names(const TableSchema& shape) {
  std::vector<std::string> names;
  names.reserve(shape.key.size());
  for (const size_t column : shape.key) names.push_back(shape.columns[column].name);
  return names;
}

}  // namespace

Table* TableSet::find_by_oid(const Relation& relation) {
  Table* const table = oids_.capturable_as(relation.oid);
  const auto named = tables_.find(relation.name);
  return named != tables_.end() && &named->second != table && named->second.progress.fingerprint ? nullptr : table;
}

Result<> TableSet::reshape(Table& table, TableSchema schema, Position position) {
  const TableSchema* old = table.schema();
  if (old != nullptr && same_shape(*old, schema)) return {};
  if (schema.name != table.name) WT_TRY(move(table, schema.name, position));
  WT_ASSIGN(const TableSchema* logged, writer_.publish(std::move(schema)));
  if (old != nullptr) {
    WT_TRY(apply(table, compare_shapes(*old, *logged)));
    if (respells_keys(*old, *logged)) WT_TRY(respell_keys(table, *old, *logged));
  }
  set_shape(table, *logged);
  finish_reshape_without_access(table);
  mark_changed(table);
  std::vector<Json> changes = schemas::describe_changes(old, *logged);
  const bool renames_labels =
      std::ranges::any_of(changes, [](const Json& change) { return change["kind"].text() == "rename_label"; });
  WT_TRY(write_schema_changes(table, std::move(changes), position));
  return renames_labels ? spread_labels(*logged, position) : Result<>();
}

Result<bool> TableSet::keep_replayed_key(const Table& table, TableSchema& shape, schemas::Lsn lsn) {
  if (writer_.has_replayed(lsn) || table.log->tail.newest_version == 0 || shape.is_outbox) return false;
  WT_ASSIGN(const TableSchema* written, writer_.schemas().get(table.log->topic, table.log->tail.newest_version));
  const std::vector<std::optional<size_t>> places = schemas::trace_columns(shape, *written);
  std::vector<size_t> key;
  for (const size_t column : written->record_key) {
    if (!places[column]) return false;
    key.push_back(*places[column]);
  }
  return std::exchange(shape.record_key, key) != key;
}

void TableSet::finish_reshape_without_access(Table& table) {
  if (!table.progress.is_running(CopyProgress::Kind::kReshape) || !table.capturable() || table.can_copy()) return;
  if (table.schema() == nullptr || !same_shape(*table.schema(), table.facts->logged)) return;
  table.progress.finish_copy();
  ++table.repairs;
  mark_changed(table);
}

Result<> TableSet::move(Table& table, const TableName& name, Position position) {
  base::log_info("source {}: table {} is now called {}", options_.spec.name, table.name.text(), name.text());
  WT_ASSIGN(Table* const other, open(name));
  WT_ASSIGN(const std::vector<int64_t> ends, writer_.flush(*table.log));
  for (const auto& [audience, side] : table.sides) {
    WT_ASSIGN(table.continues[side->topic], writer_.flush(*side));
  }
  // The two entries swap names and topics, so that the table keeps its address.
  auto moving = tables_.extract(table.name);
  auto staying = tables_.extract(name);
  std::swap(moving.key(), staying.key());
  tables_.insert(std::move(moving));
  tables_.insert(std::move(staying));
  std::swap(table.name, other->name);
  std::swap(table.log, other->log);
  std::swap(table.sides, other->sides);

  const TableLog& old_log = *other->log;
  TableProgress& progress = table.progress;
  table.continues[old_log.topic] = ends;
  order_after_former_topics(table, *table.log);
  progress.keys_respelled_at.clear();
  progress.row_store.id = table.store_id;
  if (progress.row_store.first_topic.empty()) progress.row_store.first_topic = old_log.topic;
  for (const auto& [audience, side] : table.sides) order_after_former_topics(table, *side);
  for (const stream::BackfillRequest& request : progress.backfills) WT_TRY(open_side(table, request.audience));
  // A replica tells by one side topic which of its rows a backfill has not had.
  if (!progress.backfills.empty() && progress.backfills.front().for_replica) progress.restart_backfill();
  ++table.repairs;

  // Whatever takes the old name is a new table, in a topic that has this one's rows.
  const int64_t requests_seen = std::max(progress.requests_seen, other->progress.requests_seen);
  other->progress = {.requests_seen = progress.requests_seen = requests_seen,
                     .backfills_seen = progress.backfills_seen};
  other->progress.require(Repair::kReplace);
  other->progress.row_store.id = other->store_id = RowStore::id_of(old_log.topic + " " + position.text());
  other->continues.clear();
  other->catalog_schema = nullptr;
  table.schema() != nullptr ? set_shape(*other, *table.schema()) : other->encoder.reset();
  mark_changed(*other);
  return {};
}

Result<> TableSet::respell_keys(Table& table, const TableSchema& from, const TableSchema& to) {
  RowStoreState& state = table.progress.row_store;
  if (compare_shapes(from, to).stale_rows) {
    state.key_names.clear();
  } else if (state.key_names.empty() && key_column_names(from) != key_column_names(to)) {
    state.key_names = key_column_names(from);
  }
  WT_ASSIGN(table.progress.keys_respelled_at, writer_.flush(*table.log));
  LogWriter::order_after(*table.log, table.log->topic, table.progress.keys_respelled_at);
  return {};
}

Result<> TableSet::spread_labels(const TableSchema& shape, Position position) {
  for (auto& [name, table] : tables_) {
    if (table.schema() == nullptr || !table.capturable()) continue;
    TableSchema renamed = *table.schema();
    if (!take_labels(renamed, shape)) continue;
    schemas::add_names_from(*table.schema(), renamed);
    WT_TRY(reshape(table, std::move(renamed), position));
  }
  return {};
}

TableSet::Carried TableSet::carry_missing_value(const Table& table, TableSchema& shape, size_t column) const {
  std::vector<std::string> topics = {options_.spec.topic_of(table.facts->schema.name), table.log->topic};
  std::ranges::copy(std::views::keys(table.continues), std::back_inserter(topics));
  for (const std::string& topic : topics) {
    for (const TableSchema* version : writer_.schemas().versions(topic)) {
      const std::optional<size_t> place = schemas::share_identities(*version, shape)
                                              ? version->find_number(shape.identities[column].number)
                                              : std::nullopt;
      if (!place) continue;
      const std::optional<std::string>& value = version->identities[*place].missing_value;
      // The stream may not have reached the wider type that the catalog has.
      const bool fits = schemas::keeps_text(*version, *place, shape, column) ||
                        (value && schemas::keeps_text(shape, column, *version, *place) &&
                         schemas::is_value_of(shape.columns[column].type, *value));
      if (!fits) return value ? Carried::kValueOfOtherType : Carried::kValue;
      const auto labels = schemas::renamed_labels(schemas::enum_of(*version, version->columns[*place]),
                                                  schemas::enum_of(shape, shape.columns[column]));
      shape.identities[column].missing_value = value && labels.contains(*value) ? labels.at(*value) : value;
      return Carried::kValue;
    }
  }
  return Carried::kUnknownColumn;
}

Result<> TableSet::remove_partitions(Table& table, Position position) {
  WT_TRY(open_side(table, ""));
  // Readers are about to lose any rows that the last epoch copied within these bounds.
  table.log->tail.copied_keys.clear();
  const TableSchema& shape = *table.schema();
  std::vector<Json> changes;
  for (const schemas::PartitionBounds& bounds : std::exchange(table.progress.partitions.removed, {})) {
    const schemas::Stamp stamp{.position = position, .schema_version = shape.version, .op = schemas::Op::kDelete};
    WT_TRY(writer_.write_plain(*table.sides.at(""), stamp, {}, schemas::encode_bounds(bounds).dump()));
    ++position.sub;
    changes.push_back(schemas::describe_removal(shape, bounds));
    if (table.stored()) table.progress.row_store.add_removal(bounds, position);
  }
  return write_schema_changes(table, std::move(changes), position);
}

Result<> TableSet::write_schema_changes(const Table& table, std::vector<Json> changes, Position position) {
  if (changes.empty()) return {};
  // Several can fall between the same two events.
  if (position <= last_schema_change_) {
    position = last_schema_change_;
    ++position.sub;
  }
  last_schema_change_ = position;
  const TableSchema& shape = *table.schema();
  const Json record = Json::object({{"format", kSchemaChangeFormat},
                                    {"source", options_.spec.name},
                                    {"schema", shape.name.schema},
                                    {"table", shape.name.table},
                                    {"topic", shape.topic},
                                    {"position", position.text()},
                                    {"changes", Json::array(std::move(changes))},
                                    {"ts_ms", base::unix_ms()}});
  const schemas::Stamp stamp{.position = position, .schema_version = shape.version, .op = schemas::Op::kUpdate};
  return writer_.write_plain(writer_.schema_changes(), stamp, shape.topic, record.dump());
}

}  // namespace connectors::postgres
