#include "schemas/schema_changes.h"

#include <algorithm>

#include "schemas/evolution.h"

namespace schemas {
namespace {

using base::Json;

/// As an event has it.
Json event_value(const Column& column, const std::optional<std::string>& text) {
  if (!text) return {};
  std::string json;
  std::string scratch;
  append_json_value(json, column, *text, scratch);
  return Json::parse(json).value_or(Json(*text));
}

Json key_columns(const TableSchema& table) {
  Json names = Json::array();
  for (const size_t column : table.key) names.push(table.columns[column].name);
  return names;
}

Json describe_creation(const TableSchema& table) {
  Json columns = Json::array();
  for (const Column& column : table.columns)
    columns.push(Json::object({{"column", column.name}, {"type", column.type}}));
  return Json::object({{"kind", "create_table"}, {"columns", columns}, {"key", key_columns(table)}});
}

void describe_column(const TableSchema& from, size_t origin, const TableSchema& to, size_t place,
                     std::vector<Json>& changes) {
  const Column& before = from.columns[origin];
  const Column& column = to.columns[place];
  if (before.name != column.name)
    changes.push_back(Json::object({{"kind", "rename_column"}, {"column", column.name}, {"from", before.name}}));
  if (before.type != column.type) {
    changes.push_back(
        Json::object({{"kind", "change_type"}, {"column", column.name}, {"type", column.type}, {"from", before.type}}));
  }
  for (const auto& [earlier, label] : renamed_labels(enum_of(from, before), enum_of(to, column))) {
    changes.push_back(
        Json::object({{"kind", "rename_label"}, {"column", column.name}, {"label", label}, {"from", earlier}}));
  }
}

}  // namespace

std::vector<Json> describe_changes(const TableSchema* from, const TableSchema& to) {
  if (from == nullptr || (from->oid != 0 && to.oid != 0 && from->oid != to.oid)) return {describe_creation(to)};
  std::vector<Json> changes;
  if (from->name != to.name) {
    changes.push_back(Json::object(
        {{"kind", "rename_table"},
         {"from",
          Json::object({{"schema", from->name.schema}, {"table", from->name.table}, {"topic", from->topic}})}}));
  }
  const std::vector<std::optional<size_t>> origins = trace_columns(*from, to);
  for (size_t origin = 0; origin < from->columns.size(); ++origin) {
    if (std::ranges::count(origins, std::optional(origin)) == 0)
      changes.push_back(Json::object({{"kind", "drop_column"}, {"column", from->columns[origin].name}}));
  }
  for (size_t place = 0; place < origins.size(); ++place) {
    if (const std::optional<size_t> origin = origins[place]) {
      describe_column(*from, *origin, to, place, changes);
      continue;
    }
    const Column& column = to.columns[place];
    changes.push_back(Json::object(
        {{"kind", "add_column"},
         {"column", column.name},
         {"type", column.type},
         {"value", to.has_identities() ? event_value(column, to.identities[place].missing_value) : Json()}}));
  }
  if (trace_key(to, origins) != from->key)
    changes.push_back(Json::object({{"kind", "change_key"}, {"key", key_columns(to)}}));
  return changes;
}

Json describe_removal(const TableSchema& table, const PartitionBounds& bounds) {
  Json where = Json::array();
  for (const ColumnBounds& each : bounds) {
    const Column& column = table.columns.at(table.find_number(each.number).value_or(SIZE_MAX));
    Json condition = Json::object({{"column", column.name}});
    Json values = Json::array();
    for (const std::optional<std::string>& value : each.values) values.push(event_value(column, value));
    if (each.values.empty()) {
      condition.set("from", event_value(column, each.from));
      condition.set("to", event_value(column, each.to));
    } else {
      condition.set("in", std::move(values));
    }
    where.push(std::move(condition));
  }
  return Json::object({{"kind", "remove_rows"}, {"where", where}});
}

}  // namespace schemas
