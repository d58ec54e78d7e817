#include "schemas/formats/debezium/fields.h"

#include <algorithm>

#include "base/text/text.h"
#include "schemas/formats/debezium/java_text.h"
#include "schemas/formats/debezium/structures.h"
#include "schemas/formats/debezium/times.h"
#include "schemas/formats/debezium/values.h"

namespace schemas::debezium {
namespace {

using Kind = Type::Kind;

constexpr std::string_view kUnavailable = "__debezium_unavailable_value";
/// The version 3 UUID of that text.
constexpr std::string_view kUnavailableUuid = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";

bool is_one_of(Kind kind, std::initializer_list<Kind> kinds) { return std::ranges::count(kinds, kind) > 0; }
bool is_string(Kind kind) { return kind >= Kind::kText && kind <= Kind::kEnum; }
bool is_integer(Kind kind) { return kind >= Kind::kInt16 && kind <= Kind::kInt64; }
bool is_number(Kind kind) { return kind >= Kind::kInt16 && kind <= Kind::kMoney; }
bool is_temporal(Kind kind) { return kind >= Kind::kDate && kind <= Kind::kInterval; }

std::string json_of(const Type& type, const Format& format, std::string_view text) {
  std::string json;
  append_value(json, type, format, text);
  return json;
}

std::string zero_of(const Type& type, const Format& format) {
  if (type.array) return json_of(type, format, "{}");
  if (is_one_of(type.kind, {Kind::kDate, Kind::kTimestamp, Kind::kTimestampTz})) {
    return json_of(type, format, "1970-01-01 00:00:00");
  }
  if (is_one_of(type.kind, {Kind::kGeometry, Kind::kGeography})) return json_of(type, format, "010700000000000000");
  if (type.kind == Kind::kSparseVector) return json_of(type, format, "{}/0");
  if (is_temporal(type.kind)) return json_of(type, format, "00:00:00");
  return json_of(type, format, is_number(type.kind) ? "0" : "");
}

std::string placeholder_of(Type type, const Format& format) {
  const bool array = std::exchange(type.array, false);
  std::string json;
  if (type.kind == Kind::kHstore) {
    append_hstore(json, format.hstores, fmt::format(R"("{0}"=>"{0}")", kUnavailable));
  } else if (is_one_of(type.kind, {Kind::kBytes, Kind::kUnknown}) && format.binaries == Format::Binaries::kBytes) {
    append_quoted_base64(json, kUnavailable);
  } else if (is_string(type.kind) || is_one_of(type.kind, {Kind::kBytes, Kind::kUnknown})) {
    append_string(json, type.kind == Kind::kUuid ? kUnavailableUuid : kUnavailable);
  } else if (array &&
             (is_integer(type.kind) || (type.kind == Kind::kDate && unit_of(type, format.times) == TimeUnit::kDays))) {
    for (const char letter : kUnavailable) json += fmt::format("{}{:d}", json.empty() ? "" : ",", letter);
  } else {
    return "null";
  }
  return array ? fmt::format("[{}]", json) : json;
}

/// The text of an expression that is only a constant, perhaps cast.
std::optional<std::string> constant_in(std::string_view expression) {
  if (expression == "true" || expression == "false") return std::string(1, expression.front());
  std::string constant;
  if (expression.starts_with('\'')) {
    for (size_t at = 1; at < expression.size(); ++at) {
      if (expression[at] == '\'') {
        ++at;
        if (!expression.substr(at).starts_with('\'')) return constant;
      }
      constant += expression[at];
    }
  }
  constant = expression.substr(0, expression.find("::"));
  if (constant.starts_with('(') && constant.ends_with(')')) constant = constant.substr(1, constant.size() - 2);
  const bool is_plain = !constant.empty() && constant.find_first_not_of("0123456789.") == std::string::npos;
  return is_plain ? std::optional(constant) : std::nullopt;
}

bool is_call(std::string_view expression) {
  if (expression.starts_with('(')) expression.remove_prefix(1);
  const auto is_in_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
  };
  const auto* end = std::ranges::find_if_not(expression, is_in_name);
  return expression.starts_with("CURRENT_") || (end != expression.begin() && end != expression.end() && *end == '(');
}

/// Debezium takes a constant as it is, and a call of a function for the type's zero.
std::string default_of(const Type& type, const Format& format, std::string_view expression) {
  const bool has_defaults =
      is_temporal(type.kind) || (is_number(type.kind) && type.kind != Kind::kMoney) ||
      is_one_of(type.kind, {Kind::kBool, Kind::kText, Kind::kJson, Kind::kXml, Kind::kUuid, Kind::kEnum, Kind::kBits});
  if (type.array || !has_defaults) return "";
  std::string json;
  if (const std::optional<std::string> constant = constant_in(expression)) {
    if (is_integer(type.kind) && !base::parse_number<int64_t>(*constant)) return "";
    json = json_of(type, format, *constant);
  } else if (is_call(expression)) {
    json = type.kind == Kind::kUuid   ? R"("00000000-0000-0000-0000-000000000000")"
           : type.kind == Kind::kJson ? R"("{}")"
                                      : zero_of(type, format);
  }
  // A struct cannot be a default.
  return json == "null" || json.starts_with('{') ? "" : json;
}

const SchemaObject* find_object(const TableSchema& table, SchemaObject::Kind kind, const std::string& column) {
  if (!table.objects) return nullptr;
  const auto found = std::ranges::find_if(
      *table.objects, [&](const SchemaObject& object) { return object.kind == kind && object.name == column; });
  return found == table.objects->end() ? nullptr : &*found;
}

}  // namespace

std::vector<Field> fields_of(const TableSchema& table, const Format& format) {
  std::vector<Field> fields;
  for (const Column& column : table.columns) {
    const bool in_key = std::ranges::count(table.key, fields.size()) > 0;
    Field& field = fields.emplace_back(Field{type_of(column.type, table.types)});
    Type& type = field.type;
    // A key must tell rows apart, so none of its columns is left out.
    const bool is_kept = in_key || std::ranges::count(table.record_key, fields.size() - 1) > 0;
    if (is_kept && type.kind == Kind::kNone) type = {};
    field.omitted = type.kind == Kind::kNone || (type.kind == Kind::kUnknown && !format.unknown_types && !is_kept);
    append_string(field.label, column.name);
    field.label += ':';
    field.optional = !in_key && find_object(table, SchemaObject::Kind::kNotNull, column.name) == nullptr;
    field.verbatim = !type.array && (is_string(type.kind) || is_integer(type.kind) || type.kind == Kind::kBool);
    if (const SchemaObject* given = find_object(table, SchemaObject::Kind::kDefault, column.name)) {
      field.default_json = default_of(type, format, given->definition);
    }
    Type bare = type;
    if (type.kind == Kind::kTimestampTz) bare.size = 0;
    field.filler = !field.default_json.empty() ? field.default_json : field.optional ? "null" : zero_of(bare, format);
    field.placeholder = placeholder_of(type, format);
  }
  return fields;
}

void append_cell(std::string& out, const Field& field, const Format& format, const Cell& cell, bool is_old) {
  if (!cell.known()) return void(out += is_old ? field.filler : field.placeholder);
  cell.is_null() ? void(out += "null") : append_value(out, field.type, format, cell.text);
}

void append_header_cell(std::string& out, const Field& field, const Format& format, const Cell& cell) {
  const Type& type = field.type;
  if (type.array || cell.state != Cell::State::kText) return append_cell(out, field, format, cell, true);
  if (is_string(type.kind)) {
    out += '"';
    for (const char letter : cell.text) {
      if (letter == '"' || letter == '\\') out += '\\';
      out += letter;
    }
    out += '"';
  } else if (format.decimals == Format::Decimals::kPrecise &&
             (type.kind == Kind::kMoney || (type.kind == Kind::kNumeric && type.size))) {
    out += plain_decimal(type, cell.text);
  } else if (format.times == Format::Times::kConnect &&
             is_one_of(type.kind, {Kind::kDate, Kind::kTime, Kind::kTimestamp})) {
    out += connect_time_text(type, cell.text);
  } else {
    append_value(out, type, format, cell.text);
  }
}

}  // namespace schemas::debezium
