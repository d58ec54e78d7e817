#include "schemas/formats/waltide/avro_schemas.h"

#include <algorithm>

#include "schemas/avro/names.h"
#include "schemas/formats/avro/record_converter.h"
#include "schemas/type_name.h"

namespace schemas::waltide {
namespace {

using base::Json;

Json or_null(Json type) { return Json::array({"null", std::move(type)}); }

Json list_of(Json items) { return Json::object({{"type", "array"}, {"items", std::move(items)}}); }

Json named_record(std::string_view space, std::string_view name, Json fields) {
  return Json::object({{"type", "record"}, {"name", name}, {"namespace", space}, {"fields", std::move(fields)}});
}

Json named_record(std::string_view space, std::string_view name, std::initializer_list<Json::Member> members) {
  Json fields = Json::array();
  for (const auto& [field, type] : members) fields.push(avro::field_json(field, type));
  return named_record(space, name, std::move(fields));
}

/// In a key, numbers have their widest type, so that a column can be widened under the same schema.
const char* scalar_type(const TableSchema& table, const Column& column, bool in_key) {
  const auto is = [&](std::string_view name) { return !in_key && TypeName::of(table, column).element_name() == name; };
  switch (column.kind) {
    case ValueKind::kBool:
      return "boolean";
    case ValueKind::kInteger:
      return is("smallint") || is("integer") ? "int" : "long";
    case ValueKind::kFloat:
      return is("real") ? "float" : "double";
    case ValueKind::kBytes:
      return "bytes";
    default:
      return "string";
  }
}

base::Result<Json> row_fields(const TableSchema& table) {
  avro::ColumnFields fields(avro::Naming::kEscape);
  for (const Column& column : table.columns) {
    const Json scalar = or_null(scalar_type(table, column, false));
    WT_TRY(fields.add(column.name,
                      column.array_delimiter == 0 ? scalar : Json::array({"null", list_of(scalar), "string"})));
  }
  return fields.json();
}

base::Result<Json> key_fields(const TableSchema& table) {
  avro::ColumnFields fields(avro::Naming::kEscape);
  for (const size_t place : avro::key_columns(table)) {
    const Column& column = table.columns[place];
    const Json type = column.array_delimiter == 0 ? scalar_type(table, column, true) : "string";
    WT_TRY(fields.add(column.name, std::ranges::count(table.key, place) > 0 ? type : or_null(type)));
  }
  return fields.json();
}

Json transaction_source() {
  return named_record("waltide", "TransactionSource",
                      {{"name", "string"}, {"db", "string"}, {"txId", "long"}, {"lsn", "long"}, {"ts_ms", "long"}});
}

}  // namespace

base::Result<AvroSchemas> table_avro_schemas(const TableSchema& table, std::string_view source) {
  const auto name_of = [](std::string_view text) { return avro::to_name(text, avro::Naming::kEscape); };
  const std::string space =
      fmt::format("{}.{}.{}", name_of(source), name_of(table.name.schema), name_of(table.name.table));
  WT_ASSIGN(Json row, row_fields(table));
  WT_ASSIGN(Json key, key_fields(table));
  const Json origin = named_record("waltide", "Source",
                                   {{"name", "string"},
                                    {"db", "string"},
                                    {"schema", "string"},
                                    {"table", "string"},
                                    {"txId", or_null("long")},
                                    {"lsn", "long"},
                                    {"ts_ms", "long"}});
  return AvroSchemas{named_record(space, "Key", std::move(key)),
                     named_record(space, "Envelope",
                                  {{"id", "string"},
                                   {"op", "string"},
                                   {"unknown_before", list_of("string")},
                                   {"unchanged", list_of("string")},
                                   {"before", or_null(named_record(space, "Value", std::move(row)))},
                                   {"after", or_null(space + ".Value")},
                                   {"resync", "boolean"},
                                   {"source", origin},
                                   {"ts_ms", "long"}})};
}

AvroSchemas message_avro_schemas() {
  return {named_record("waltide", "MessageKey", {Json::Member("prefix", "string")}),
          named_record("waltide", "Message",
                       {{"id", "string"},
                        {"op", "string"},
                        {"prefix", "string"},
                        {"content", or_null("string")},
                        {"content_base64", or_null("string")},
                        {"source", transaction_source()},
                        {"ts_ms", "long"}})};
}

AvroSchemas boundary_avro_schemas() {
  return {named_record("waltide", "BoundaryKey", {Json::Member("id", "string")}),
          named_record("waltide", "Boundary",
                       {{"id", "string"},
                        {"status", "string"},
                        {"event_count", or_null("long")},
                        {"topics", or_null(Json::object({{"type", "map"}, {"values", "long"}}))},
                        {"source", transaction_source()},
                        {"ts_ms", "long"}})};
}

}  // namespace schemas::waltide
