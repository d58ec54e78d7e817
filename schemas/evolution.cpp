#include "schemas/evolution.h"

#include <algorithm>

#include "schemas/type_name.h"

namespace schemas {
namespace {

/// What follows a type's name, such as (Point,4326)[].
std::string_view modifiers_of(std::string_view type) {
  return type.substr(std::min(type.find('(', type.contains('"') ? type.rfind('"') : 0), type.size()));
}

uint32_t type_oid_of(const TableSchema& table, size_t column) {
  return table.has_identities() ? table.identities[column].type_oid : 0;
}

/// Whether a label has taken another's name, so that they cannot be renamed one at a time.
bool reuses_labels(const UserType* from, const UserType* to) {
  return std::ranges::any_of(renamed_labels(from, to), [&](const auto& renamed) {
    return std::ranges::count(from->parts, renamed.second) + std::ranges::count(to->parts, renamed.first) > 0;
  });
}

void add_labels_from(const UserType& other, UserType& type) {
  const auto add = [&](const std::string& name, const std::string& label) {
    if (std::ranges::count(type.parts, name) == 0 && std::ranges::count(type.parts, label) > 0)
      type.renamed_labels.emplace(name, label);
  };
  const auto renamed = renamed_labels(&other, &type);
  for (const auto& [name, label] : renamed) add(name, label);
  for (const auto& [name, label] : other.renamed_labels) add(name, renamed.contains(label) ? renamed.at(label) : label);
}

}  // namespace

bool share_identities(const TableSchema& one, const TableSchema& other) {
  return one.has_identities() && other.has_identities() && one.oid == other.oid;
}

std::vector<std::optional<size_t>> trace_columns(const TableSchema& from, const TableSchema& to) {
  const bool by_number = share_identities(from, to);
  std::vector<std::optional<size_t>> origins(to.columns.size());
  for (size_t column = 0; column < origins.size(); ++column) {
    origins[column] =
        by_number ? from.find_number(to.identities[column].number) : from.find_column(to.columns[column].name);
  }
  return origins;
}

std::vector<size_t> trace_key(const TableSchema& to, std::span<const std::optional<size_t>> origins) {
  std::vector<size_t> key = to.key;
  for (size_t& column : key) column = origins[column].value_or(SIZE_MAX);
  return key;
}

bool keeps_text(std::string_view from_type, uint32_t from_oid, std::string_view to_type, uint32_t to_oid) {
  return can_hold(to_type, from_type) ||
         (from_oid != 0 && from_oid == to_oid && modifiers_of(from_type) == modifiers_of(to_type));
}

bool keeps_text(const TableSchema& from, size_t from_column, const TableSchema& to, size_t to_column) {
  const Column& before = from.columns[from_column];
  const Column& after = to.columns[to_column];
  return before.money_digits == after.money_digits &&
         keeps_text(before.type, type_oid_of(from, from_column), after.type, type_oid_of(to, to_column));
}

bool keeps_rows(const TableSchema& from, const TableSchema& to) {
  const std::vector<std::optional<size_t>> origins = trace_columns(from, to);
  if (!std::ranges::is_permutation(trace_key(to, origins), from.key)) return false;
  // What looks like a new column may then be a renamed one, for which no rows are sent.
  const bool gains_identities = !from.has_identities() && to.has_identities();
  for (size_t column = 0; column < origins.size(); ++column) {
    const std::optional<size_t> origin = origins[column];
    if (!origin && gains_identities) return false;
    if (origin && (!keeps_text(from, *origin, to, column) ||
                   reuses_labels(enum_of(from, from.columns[*origin]), enum_of(to, to.columns[column])))) {
      return false;
    }
  }
  return true;
}

const UserType* enum_of(const TableSchema& table, const Column& column) {
  if (table.types.empty() || column.array_delimiter != 0) return nullptr;
  const UserType* type = find_user_type(table.types, TypeName::of(table, column).name);
  return type != nullptr && type->kind == UserType::Kind::kEnum ? type : nullptr;
}

std::map<std::string, std::string, std::less<>> renamed_labels(const UserType* from, const UserType* to) {
  std::map<std::string, std::string, std::less<>> renamed;
  for (size_t at = 0; from != nullptr && to != nullptr && at < from->label_oids.size(); ++at) {
    const auto same = std::ranges::find(to->label_oids, from->label_oids[at]);
    if (same == to->label_oids.end()) continue;
    const std::string& label = to->parts[same - to->label_oids.begin()];
    if (label != from->parts[at]) renamed[from->parts[at]] = label;
  }
  return renamed;
}

void add_names_from(const TableSchema& other, TableSchema& table) {
  const auto add = [&](const std::string& name, const std::string& present) {
    if (!table.find_column(name) && table.find_column(present)) table.renamed_columns.emplace(name, present);
  };
  if (!share_identities(other, table)) {
    for (const auto& [earlier, later] : other.renamed_columns) add(later, earlier);
    return;
  }
  const std::vector<std::optional<size_t>> origins = trace_columns(other, table);
  for (size_t column = 0; column < origins.size(); ++column) {
    if (!origins[column]) continue;
    const std::string& name = other.columns[*origins[column]].name;
    add(name, table.columns[column].name);
    for (const auto& [earlier, later] : other.renamed_columns) {
      if (later == name) add(earlier, table.columns[column].name);
    }
  }
  for (UserType& type : table.types) {
    for (const UserType& same : other.types) {
      if (std::ranges::find_first_of(type.label_oids, same.label_oids) != type.label_oids.end())
        add_labels_from(same, type);
    }
  }
}

RowMapping::RowMapping(const TableSchema& from, const TableSchema& to)
    : changes_nothing_(from.columns.size() == to.columns.size()) {
  for (const std::optional<size_t> place : trace_columns(from, to)) {
    const size_t column = columns_.size();
    Origin& origin = columns_.emplace_back(Origin{.place = place});
    if (place) {
      origin.is_converted = !keeps_text(from, *place, to, column);
      origin.labels = renamed_labels(enum_of(from, from.columns[*place]), enum_of(to, to.columns[column]));
    } else if (to.has_identities()) {
      origin.missing_value = to.identities[column].missing_value;
    }
    changes_nothing_ = changes_nothing_ && place == column && !origin.is_converted && origin.labels.empty();
  }
}

Cell RowMapping::cell(Row row, size_t column) const {
  const Origin& origin = columns_[column];
  if (!origin.place) return origin.missing_value ? Cell::of(*origin.missing_value) : Cell::null();
  if (origin.is_converted || *origin.place >= row.size()) return {};
  const Cell& cell = row[*origin.place];
  if (origin.labels.empty() || cell.state != Cell::State::kText) return cell;
  const auto renamed = origin.labels.find(cell.text);
  return renamed == origin.labels.end() ? cell : Cell::of(renamed->second);
}

}  // namespace schemas
