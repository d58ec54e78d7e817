#include "sinks/clickhouse/table_layout.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text/text.h"
#include "schemas/evolution.h"
#include "sinks/clickhouse/value_encoder.h"

namespace sinks::clickhouse {
namespace {

using base::Json;
using base::Result;
using schemas::TableSchema;

struct Period {
  std::string_view name;
  std::string_view function;
};

constexpr std::array<Period, 3> kPeriods = {{{"day", "toYYYYMMDD"}, {"month", "toYYYYMM"}, {"year", "toYear"}}};

struct Partitioning {
  size_t column = 0;
  std::string_view period;  ///< Empty for the column's own value.
};

ColumnType stored_type(const TableSchema& shape, size_t column, const std::vector<std::string>& as_text) {
  const bool is_in_key = std::ranges::count(shape.key, column) > 0;
  ColumnType type = ColumnType::of(shape, shape.columns[column]);
  if ((is_in_key && type.is_array()) || std::ranges::count(as_text, shape.columns[column].name) > 0)
    type = ColumnType::as_text(shape.columns[column]);
  type.is_nullable = !is_in_key;
  return type;
}

Result<size_t> named_column(const TableSchema& shape, std::string_view setting, const std::string& name) {
  if (const std::optional<size_t> column = shape.follow_column(name)) return *column;
  return base::fail("`{}` names column {}, which it does not have", setting, name)
      .fix("correct the name, or remove it from `{}`", setting);
}

Result<Partitioning> read_partitioning(const TableSchema& shape, const std::string& text) {
  if (const std::optional<size_t> column = shape.follow_column(text)) return Partitioning{*column};
  const size_t open = text.find('(');
  const auto* period = std::ranges::find(kPeriods, std::string_view(text).substr(0, open), &Period::name);
  if (period == kPeriods.end() || !text.ends_with(')')) {
    return base::fail("`partition_by` is {}, which is none of its columns", text)
        .fix("write a column's name, or day(COLUMN), month(COLUMN) or year(COLUMN)");
  }
  WT_ASSIGN(const size_t column, named_column(shape, "partition_by", text.substr(open + 1, text.size() - open - 2)));
  return Partitioning{column, period->name};
}

Result<> check_partitioning(const Partitioning& partitioning, const std::string& name, const ColumnType& type) {
  using Scalar = ColumnType::Scalar;
  const bool is_time = type.scalar == Scalar::kDate || type.scalar == Scalar::kDateTime;
  if (!partitioning.period.empty() && !is_time) {
    return base::fail("`partition_by` takes the {} of column {}, which is {} in ClickHouse", partitioning.period, name,
                      type.scalar_name())
        .fix("name a date or a timestamp");
  }
  if (partitioning.period.empty() && (type.is_float() || type.scalar == Scalar::kDateTime)) {
    return base::fail("`partition_by` would make a partition for each value of column {}", name)
        .fix("name a column with few values, or write month(COLUMN) for a timestamp");
  }
  return {};
}

Result<> check_columns(const TableSchema& shape, const StoredTable& table) {
  for (const StoredColumn& column : table.columns) {
    if (!column.type.is_array()) continue;
    if (column.is_sorted_by) {
      return base::fail("column {} is an array, which the sink cannot sort or partition by", column.shown_name)
          .fix("choose another column, or list it under `as_text`");
    }
    if (shape.find_column(column.shown_null_flag())) {
      return base::fail("column {} has the name that the view needs to say whether array {} is NULL",
                        column.shown_null_flag(), column.shown_name)
          .fix("list {} under `as_text`", column.shown_name);
    }
  }
  return {};
}

}  // namespace

Result<keyed::Layout> lay_out_table(const TableSchema& shape, std::string place, const TableChoices& choices) {
  if (place.starts_with(kOwnPrefix)) {
    return base::fail("names that start with {} are for the sink's own tables", kOwnPrefix)
        .fix("give it another with `rename`");
  }
  std::vector<std::string> as_text;
  for (const std::string& name : choices.as_text) {
    WT_ASSIGN(const size_t column, named_column(shape, "as_text", name));
    as_text.push_back(shape.columns[column].name);
  }
  keyed::Layout layout{std::move(place), Json::object({{"as_text", Json::array_of(as_text)}})};
  const auto sort_by = [&](size_t column) {
    if (std::ranges::count(layout.identity, column) == 0) layout.identity.push_back(column);
  };
  for (const std::string& name : choices.order_by) {
    WT_ASSIGN(const size_t column, named_column(shape, "order_by", name));
    sort_by(column);
  }
  if (!choices.partition_by.empty()) {
    WT_ASSIGN(const Partitioning partitioning, read_partitioning(shape, choices.partition_by));
    const std::string& name = shape.columns[partitioning.column].name;
    WT_TRY(check_partitioning(partitioning, name, stored_type(shape, partitioning.column, as_text)));
    layout.settings.add("partition_by", Json::object({{"column", name}, {"period", partitioning.period}}));
    // Rows with one sort key are then in one partition, so FINAL is right whichever partitions a query skips.
    if (std::ranges::count(shape.key, partitioning.column) == 0) sort_by(partitioning.column);
  }
  std::ranges::for_each(shape.key, sort_by);
  WT_TRY(check_columns(shape, StoredTable::of({.shape = shape, .layout = layout})));
  return layout;
}

std::vector<std::pair<std::string, std::string>> StoredColumn::parts() const {
  if (type.is_array()) return {{null_flag(), "Bool"}, {name, type.name()}};
  return {{name, type.name()}};
}

StoredTable StoredTable::of(const keyed::Copy& copy) {
  const TableSchema& shape = copy.shape;
  const std::vector<std::string> as_text = copy.layout.settings["as_text"].texts();
  StoredTable table{.name = name_of(copy.layout.place, copy.id), .sort_key = copy.layout.identity};
  for (size_t column = 0; column < shape.columns.size(); ++column) {
    const size_t number = shape.has_identities() ? shape.identities[column].number : column + 1;
    table.columns.push_back({fmt::format("c{}", number), shape.columns[column].name,
                             stored_type(shape, column, as_text), std::ranges::count(table.sort_key, column) > 0});
  }
  const Json& partitioning = copy.layout.settings["partition_by"];
  if (const std::optional<size_t> column = shape.find_column(partitioning["column"].text())) {
    const auto* period = std::ranges::find(kPeriods, partitioning["period"].text(), &Period::name);
    const std::string& name = table.columns[*column].name;
    table.partition_key = period == kPeriods.end() ? name : fmt::format("{}({})", period->function, name);
  }
  return table;
}

std::string StoredTable::name_of(std::string_view place, std::string_view copy_id) {
  constexpr size_t kMostLetters = 64;
  std::string plain(place.substr(0, kMostLetters));
  std::ranges::replace_if(plain, [](unsigned char letter) { return letter > 'z' || std::isalnum(letter) == 0; }, '_');
  return fmt::format("{}{}_{}", kOwnPrefix, plain, copy_id);
}

const StoredColumn* StoredTable::find(std::string_view column_name) const {
  const auto found = std::ranges::find(columns, column_name, &StoredColumn::name);
  return found == columns.end() ? nullptr : &*found;
}

std::string StoredTable::column_list() const {
  std::vector<std::string> names;
  for (const StoredColumn& column : columns) {
    for (const auto& [part, type] : column.parts()) names.push_back(part);
  }
  return base::join(names, ", ");
}

std::string StoredTable::sort_key_list() const {
  std::vector<std::string> names;
  names.reserve(sort_key.size());
  for (const size_t column : sort_key) names.push_back(columns[column].name);
  return base::join(names, ", ");
}

Result<std::string> missing_value(const keyed::Copy& copy, const StoredTable& table, size_t column) {
  const std::optional<std::string>& text = copy.shape.identities.at(column).missing_value;
  // These years fit any server.
  return ValueEncoder(kNarrowYears)
      .encode(table.columns[column].type, text ? schemas::Cell::of(*text) : schemas::Cell::null());
}

bool can_alter_table(const keyed::Copy& from, const keyed::Copy& to) {
  const StoredTable before = StoredTable::of(from);
  const StoredTable after = StoredTable::of(to);
  if (before.sort_key_list() != after.sort_key_list() || before.partition_key != after.partition_key) return false;
  // Without attnums, a later column could get the name of one that is dropped.
  const bool has_attnums = share_identities(from.shape, to.shape);
  if (!has_attnums && before.columns.size() != after.columns.size()) return false;
  const std::vector<std::optional<size_t>> origins = trace_columns(from.shape, to.shape);
  for (size_t column = 0; column < origins.size(); ++column) {
    const StoredColumn& wanted = after.columns[column];
    if (const std::optional<size_t> origin = origins[column]) {
      if (before.columns[*origin].name != wanted.name || before.columns[*origin].type != wanted.type) return false;
    } else if (!has_attnums || !missing_value(to, after, column)) {
      return false;
    }
  }
  return true;
}

}  // namespace sinks::clickhouse
