#include "connectors/postgres/catalog/schema_drift.h"

#include <algorithm>
#include <ranges>

#include "schemas/evolution.h"

namespace connectors::postgres {
namespace {

using schemas::TableSchema;
using schemas::UserType;

std::vector<schemas::Column> identity_columns(const TableSchema& schema) {
  std::vector<schemas::Column> columns;
  for (const size_t column : schema.identity()) columns.push_back(schema.columns[column]);
  return columns;
}

std::vector<schemas::Column> record_key_of(const TableSchema& schema) {
  std::vector<schemas::Column> columns(schema.record_key.size());
  std::ranges::transform(schema.record_key, columns.begin(), [&](size_t column) { return schema.columns[column]; });
  return columns;
}

/// The order of a key's columns is part of an event's key, and so is whether a value is a number or a string there.
bool keeps_key_values(const TableSchema& from, const TableSchema& to) {
  const std::vector<std::optional<size_t>> origins = schemas::trace_columns(from, to);
  return std::ranges::equal(from.key, to.key, [&](size_t before, size_t after) {
    return origins[after] == before && from.columns[before].kind == to.columns[after].kind &&
           schemas::keeps_text(from, before, to, after);
  });
}

/// For a key that does not keep its values.
std::string key_change(const TableSchema& from, const TableSchema& to) {
  const std::vector<std::optional<size_t>> origins = schemas::trace_columns(from, to);
  for (size_t at = 0; from.key.size() == to.key.size() && at < to.key.size(); ++at) {
    const schemas::Column& before = from.columns[from.key[at]];
    const schemas::Column& after = to.columns[to.key[at]];
    if (origins[to.key[at]] == from.key[at] && before.type != after.type)
      return fmt::format("column {} has a new type, from {} to {}", after.name, before.type, after.type);
  }
  return "its key changed";
}

/// The same enum in another version. Null if it has none.
const UserType* same_enum(const UserType& type, const TableSchema& other) {
  const auto found = std::ranges::find_if(other.types, [&](const UserType& each) {
    return std::ranges::find_first_of(each.label_oids, type.label_oids) != each.label_oids.end();
  });
  return found == other.types.end() ? nullptr : &*found;
}

}  // namespace

bool same_shape(const TableSchema& logged, TableSchema described) {
  described.version = logged.version;
  described.topic = logged.topic;
  described.partitions = logged.partitions;
  described.starts = logged.starts;
  described.format = logged.format;
  described.avro = logged.avro;
  return logged == described;
}

Drift compare_shapes(const TableSchema& from, const TableSchema& to) {
  if (!keeps_key_values(from, to)) return {Repair::kReplace, key_change(from, to), true};
  if (!schemas::share_identities(from, to)) {
    if (from.columns == to.columns) return {};
    return {Repair::kReplace, "its columns changed in a way that the catalog does not explain", true};
  }
  Drift drift;
  const std::vector<std::optional<size_t>> origins = schemas::trace_columns(from, to);
  for (size_t column = 0; column < origins.size(); ++column) {
    if (!origins[column] || schemas::keeps_text(from, *origins[column], to, column)) continue;
    drift.need(Repair::kReplace, fmt::format("column {} has a new type, from {} to {}", to.columns[column].name,
                                             from.columns[*origins[column]].type, to.columns[column].type));
    drift.stale_columns.insert(to.identities[column].number);
  }
  if (!schemas::keeps_rows(from, to)) drift.need(Repair::kReplace, "a label has taken the name of another");
  return drift;
}

bool respells_keys(const TableSchema& from, const TableSchema& to) {
  // Some formats write the key's types beside its values.
  return identity_columns(from) != identity_columns(to) || record_key_of(from) != record_key_of(to) ||
         (to.keyless() && from.types != to.types);
}

bool take_labels(TableSchema& shape, const TableSchema& other, std::string_view except) {
  bool changed = false;
  for (UserType& type : shape.types) {
    auto renamed = schemas::renamed_labels(&type, same_enum(type, other));
    renamed.erase(std::string(except));
    const auto rename = [&](std::string& label) {
      if (const auto found = renamed.find(label); found != renamed.end()) label = found->second;
    };
    std::vector<std::string> labels = type.parts;
    std::ranges::for_each(labels, rename);
    if (renamed.empty() || std::set(labels.begin(), labels.end()).size() != labels.size()) continue;
    changed = true;
    type.parts = std::move(labels);
    std::ranges::for_each(type.renamed_labels | std::views::values, rename);
    for (const std::string& label : type.parts) type.renamed_labels.erase(label);
    for (size_t column = 0; column < shape.identities.size(); ++column) {
      std::optional<std::string>& value = shape.identities[column].missing_value;
      if (value && schemas::enum_of(shape, shape.columns[column]) == &type) rename(*value);
    }
  }
  return changed;
}

void hold_back_labels(TableSchema& shape, const TableSchema& reached, std::string_view except) {
  if (!take_labels(shape, reached, except)) return;
  // The catalog's defaults, constraints and expressions spell the labels that it has.
  const bool same_columns = shape.columns == reached.columns;
  shape.objects = same_columns ? reached.objects : std::nullopt;
  if (same_columns) shape.generated = reached.generated;
}

}  // namespace connectors::postgres
