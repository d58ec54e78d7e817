#include "sinks/mysql/dialect.h"

#include <algorithm>

#include "base/text/text.h"
#include "schemas/type_name.h"

namespace sinks::mysql {
namespace {

using database::Table;
using database::ValueConverter;
using schemas::TypeName;
using schemas::ValueKind;
using Form = ValueConverter::Form;

constexpr int64_t kMaxPrecision = 65;
constexpr int64_t kMaxScale = 30;
constexpr int64_t kUuidCharacters = 36;

ValueKind kind_of(const schemas::Column& column) {
  return column.array_delimiter != 0 ? ValueKind::kText : column.kind;
}

bool is_time(const TypeName& type) { return type.name == "time without time zone"; }

/// Empty for what is kept as text or bytes.
std::string fixed_type(const schemas::Column& column, const TypeName& type) {
  switch (kind_of(column)) {
    case ValueKind::kBool:
      return "tinyint(1)";
    case ValueKind::kInteger:
      return type.name == "smallint" ? "smallint" : type.name == "integer" ? "int" : "bigint";
    case ValueKind::kFloat:
      return "double";
    case ValueKind::kNumeric: {
      if (type.modifiers.size() != 2) return fmt::format("decimal({},{})", kMaxPrecision, kMaxScale);
      const int64_t scale = std::max<int64_t>(type.modifiers[1], 0);
      const int64_t precision = std::max<int64_t>(type.modifiers[0] - type.modifiers[1], 0) + scale;
      return precision <= kMaxPrecision && scale <= kMaxScale ? fmt::format("decimal({},{})", precision, scale) : "";
    }
    case ValueKind::kDate:
      return "date";
    case ValueKind::kTimestamp:
    case ValueKind::kTimestampTz:
      return "datetime(6)";
    default:
      return is_time(type) ? "time(6)" : "";
  }
}

/// How many characters its values can have, if that is few enough for any key.
std::optional<int64_t> short_length(const TypeName& type) {
  constexpr int64_t kShort = 64;
  if (type.name == "uuid") return kUuidCharacters;
  if (!type.name.starts_with("character") || type.is_array() || type.modifiers.empty()) return std::nullopt;
  return type.modifiers[0] <= kShort ? std::optional(type.modifiers[0]) : std::nullopt;
}

/// InnoDB indexes up to 3072 bytes of a key. This is the share of each of its long strings.
int64_t key_bytes(const Table& table) {
  constexpr int64_t kFixedBytes = 32;
  int64_t left = 3072;
  int64_t strings = 0;
  for (const size_t column : table.primary_key()) {
    const TypeName type = TypeName::of(table, table.columns[column]);
    const std::optional<int64_t> length = short_length(type);
    const bool is_fixed = !fixed_type(table.columns[column], type).empty();
    left -= is_fixed ? kFixedBytes : 4 * length.value_or(0);
    strings += is_fixed || length ? 0 : 1;
  }
  return std::max<int64_t>(left / std::max<int64_t>(strings, 1), 4);
}

bool configure_number(ValueConverter& converter, const TypeName& to, ValueKind kind) {
  const std::map<std::string_view, int> bits = {
      {"tinyint", 8}, {"smallint", 16}, {"mediumint", 24}, {"int", 32}, {"bigint", 64}};
  const std::string_view family = std::string_view(to.name).substr(0, to.name.find(' '));
  const bool exact = kind == ValueKind::kInteger || kind == ValueKind::kNumeric;
  converter.finite = true;
  if (const auto size = bits.find(family); size != bits.end()) {
    const bool is_signed = !to.name.contains("unsigned");
    converter.form = kind == ValueKind::kBool ? Form::kBoolean : Form::kInteger;
    if (size->second < 64) converter.most = (int64_t{1} << (size->second - (is_signed ? 1 : 0))) - 1;
    converter.least = is_signed ? -converter.most - 1 : 0;
    return !to.name.contains("zerofill") && (exact || kind == ValueKind::kBool);
  }
  if (to.name == "decimal" && to.modifiers.size() == 2) {
    converter.form = Form::kDecimal;
    converter.whole_digits = to.modifiers[0] - to.modifiers[1];
    converter.scale = to.modifiers[1];
    return exact;
  }
  converter.form = Form::kDouble;
  return to.name == "double" && to.modifiers.empty() && (exact || kind == ValueKind::kFloat);
}

bool configure_time(ValueConverter& converter, const TypeName& to, const TypeName& from, ValueKind kind) {
  converter.scale = to.modifiers.empty() ? 0 : to.modifiers[0];
  converter.form = to.name == "date" ? Form::kDate : to.name == "time" ? Form::kTime : Form::kDateTime;
  if (converter.form == Form::kDateTime) return kind == ValueKind::kTimestamp || kind == ValueKind::kTimestampTz;
  return converter.form == Form::kDate ? kind == ValueKind::kDate : is_time(from);
}

/// Of a type such as mediumtext or mediumblob.
size_t capacity(std::string_view name) {
  const int bits = name.starts_with("tiny") ? 8 : name.starts_with("medium") ? 24 : name.starts_with("long") ? 32 : 16;
  return (size_t{1} << bits) - 1;
}

/// Whether a MySQL enum has each label of the column's own.
bool has_labels(const std::string& type, const Table& table, const schemas::Column& column) {
  return std::ranges::any_of(table.types, [&](const schemas::UserType& own) {
    return own.kind == schemas::UserType::Kind::kEnum && column.type == own.schema + "." + own.name &&
           std::ranges::all_of(own.parts, [&](const std::string& label) { return type.contains("'" + label + "'"); });
  });
}

}  // namespace

std::string Dialect::quote(std::string_view name) const {
  std::string quoted = "`";
  for (const char letter : name) quoted.append(letter == '`' ? 2 : 1, letter);
  return quoted + "`";
}

std::string Dialect::column_type(const Table& table, size_t column) const {
  const TypeName type = TypeName::of(table, table.columns[column]);
  if (std::string fixed = fixed_type(table.columns[column], type); !fixed.empty()) return fixed;
  const bool in_key = std::ranges::count(table.key, column) > 0;
  if (kind_of(table.columns[column]) == ValueKind::kBytes)
    return in_key ? fmt::format("varbinary({})", key_bytes(table)) : "longblob";
  // A row has room for only so many long VARCHARs.
  const std::optional<int64_t> length = short_length(type);
  return fmt::format("{} collate {}",
                     length || in_key ? fmt::format("varchar({})", length.value_or(key_bytes(table) / 4)) : "longtext",
                     collation_);
}

std::optional<ValueConverter> Dialect::converter_for(const Table& table, size_t index,
                                                     const database::FoundTable::Column& there) const {
  const schemas::Column& column = table.columns[index];
  const ValueKind kind = kind_of(column);
  const TypeName from = TypeName::of(table, column);
  const TypeName to = TypeName::parse(there.type);
  const bool in_key = std::ranges::count(table.key, index) > 0;
  ValueConverter converter{.form = database::text_form(column), .type = there.type, .nullable = there.nullable};
  bool fits = true;
  if (to.name.ends_with("text") || to.name.ends_with("blob")) {
    const bool is_blob = to.name.ends_with("blob");
    if (is_blob) converter.form = Form::kBytes;
    converter.bytes = std::min(capacity(to.name), max_packet_bytes_ / (is_blob ? 2 : 1));
    if (converter.bytes != capacity(to.name))
      converter.type += fmt::format(", with max_allowed_packet at {},", max_packet_bytes_);
    fits = !in_key && (!is_blob || kind == ValueKind::kBytes);
  } else if (to.name == "varbinary" && to.modifiers.size() == 1) {
    converter.form = Form::kBytes;
    converter.bytes = to.modifiers[0];
    fits = kind == ValueKind::kBytes;
  } else if ((to.name == "varchar" || to.name == "char") && to.modifiers.size() == 1) {
    converter.characters = to.modifiers[0];
    converter.trims = to.name == "char";
    if (converter.trims && from.name == "character") converter.form = Form::kPadded;
  } else if (to.name == "date" || to.name == "datetime" || to.name.starts_with("time")) {
    fits = configure_time(converter, to, from, kind);
  } else if (to.name == "uuid" || to.name == "enum") {
    return from.name == to.name || has_labels(there.type, table, column) ? std::optional(converter) : std::nullopt;
  } else {
    fits = configure_number(converter, to, kind);
  }
  const bool tells_all_apart =
      there.collation.empty() || there.collation == collation_ || there.collation.ends_with("nopad_bin");
  if (in_key && !tells_all_apart && (kind == ValueKind::kText || kind == ValueKind::kJson) && from.name != "uuid")
    fits = false;
  return fits ? std::optional(converter) : std::nullopt;
}

Literal literal_for(const ValueConverter& converter) {
  if (converter.form == Form::kBytes) return Literal::kBytes;
  return converter.form >= Form::kBoolean && converter.form <= Form::kDouble ? Literal::kNumber : Literal::kText;
}

std::string Dialect::placeholder(size_t number, const ValueConverter* converter) const {
  return mysql::placeholder(number, converter == nullptr ? Literal::kText : literal_for(*converter));
}

std::optional<std::string> Dialect::on_conflict(const Table& table, std::span<const size_t> columns) const {
  // The clause would also update a row that collides on another index.
  if (table.has_uniques) return std::nullopt;
  // Someone can create such an index at any time. So if the colliding row has another key, the clause raises an error
  // by overflowing an integer.
  std::vector<std::string> same;
  same.reserve(table.key.size());
  for (const size_t column : table.key)
    same.push_back(fmt::format("{0} <=> values({0})", quote(table.columns[column].name)));
  std::vector<std::string> assignments = {fmt::format("{0} = if(~0 + (not ({1})), {0}, null)",
                                                      quote(table.columns[table.key.front()].name),
                                                      base::join(same, " and "))};
  for (const size_t column : columns)
    assignments.push_back(fmt::format("{0} = values({0})", quote(table.columns[column].name)));
  return " on duplicate key update " + base::join(assignments, ", ");
}

std::string Dialect::equal_rows(database::Statement& statement, const Table& table, schemas::Row row) const {
  std::vector<std::string> conditions;
  for (const size_t column : table.matched()) {
    const Form form = table.converters[column].form;
    std::string name = quote(table.columns[column].name);
    if (form == Form::kText || form == Form::kPadded || form == Form::kArray)
      name = fmt::format("convert({} using utf8mb4) collate {}", name, collation_);
    conditions.push_back(name + " <=> " + bind(statement, table, row, column));
  }
  return base::join(conditions, " and ");
}

std::string Dialect::one_row(const Table& /*table*/, const std::string& condition) const {
  return condition + " limit 1";
}

}  // namespace sinks::mysql
