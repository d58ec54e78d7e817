#include "schemas/formats/debezium/connect_schema.h"

#include <array>
#include <map>

#include "base/text/text.h"
#include "schemas/formats/debezium/fields.h"
#include "schemas/formats/debezium/times.h"
#include "schemas/formats/debezium/values.h"

namespace schemas::debezium {
namespace {

using base::Json;
using Kind = Type::Kind;

constexpr std::string_view kConnect = "org.apache.kafka.connect.data.";

Json plain(std::string_view type, bool optional) { return Json::object({{"type", type}, {"optional", optional}}); }

Json with(Json schema, const std::string& key, Json value) {
  schema.set(key, std::move(value));
  return schema;
}

Json named(Json schema, const std::string& name, int version = 1) {
  return with(with(std::move(schema), "name", name), "version", version);
}

Json semantic(std::string_view type, bool optional, std::string_view name) {
  return named(plain(type, optional), fmt::format("io.debezium.{}", name));
}

Json structure(const std::vector<Json::Member>& members, bool optional) {
  Json fields = Json::array();
  for (const auto& [name, schema] : members) fields.push(with(schema, "field", name));
  return Json::object({{"type", "struct"}, {"fields", fields}, {"optional", optional}});
}

Json documented(Json schema, std::string_view name, std::string_view doc, int version = 1) {
  return with(named(std::move(schema), fmt::format("io.debezium.data.{}", name), version), "doc", doc);
}

Json array_of(Json items, bool optional) {
  return Json::object({{"type", "array"}, {"items", std::move(items)}, {"optional", optional}});
}

Json map_of(std::string_view keys, Json values, bool optional) {
  return Json::object(
      {{"type", "map"}, {"keys", plain(keys, false)}, {"values", std::move(values)}, {"optional", optional}});
}

Json enum_schema(const std::string& labels, bool optional) {
  return with(semantic("string", optional, "data.Enum"), "parameters", Json::object({{"allowed", labels}}));
}

Json decimal_schema(const Type& type, Format::Decimals mode, bool optional) {
  if (mode != Format::Decimals::kPrecise)
    return plain(mode == Format::Decimals::kDouble ? "double" : "string", optional);
  if (type.kind == Kind::kNumeric && !type.size) {
    return documented(structure({{"scale", plain("int32", false)}, {"value", plain("bytes", false)}}, optional),
                      "VariableScaleDecimal", "Variable scaled decimal");
  }
  Json parameters = Json::object({{"scale", std::to_string(type.size ? type.scale : kMoneyScale)}});
  if (type.size) parameters.set("connect.decimal.precision", std::to_string(*type.size));
  return with(named(plain("bytes", optional), fmt::format("{}Decimal", kConnect)), "parameters", parameters);
}

Json time_schema(const Type& type, Format::Times mode, bool optional) {
  constexpr std::array kPrefixes = {"", "", "Micro", "Nano", "Iso"};
  const TimeUnit unit = unit_of(type, mode);
  const std::string_view name = type.kind == Kind::kDate ? "Date" : type.kind == Kind::kTime ? "Time" : "Timestamp";
  const bool is_small = unit == TimeUnit::kDays || (unit == TimeUnit::kMillis && type.kind == Kind::kTime);
  const Json schema = plain(unit == TimeUnit::kIsoText ? "string" : is_small ? "int32" : "int64", optional);
  return named(schema, mode == Format::Times::kConnect
                           ? fmt::format("{}{}", kConnect, name)
                           : fmt::format("io.debezium.time.{}{}", kPrefixes.at(static_cast<size_t>(unit)), name));
}

Json shape_schema(Kind kind, bool optional) {
  const Json number = plain("double", false);
  const Json::Member srid = {"srid", plain("int32", true)};
  if (kind == Kind::kPoint) {
    return documented(structure({{"x", number}, {"y", number}, {"wkb", plain("bytes", true)}, srid}, optional),
                      "geometry.Point", "Geometry (POINT)");
  }
  if (kind == Kind::kLine) {
    return documented(structure({{"a", number}, {"b", number}, {"c", number}}, optional), "geometry.Line",
                      "Geometry (LINE)");
  }
  if (kind == Kind::kCircle) {
    return documented(structure({{"center", shape_schema(Kind::kPoint, false)}, {"radius", number}}, optional),
                      "geometry.Circle", "Geometry (CIRCLE)");
  }
  const std::string name = kind == Kind::kGeography ? "Geography" : "Geometry";
  const Json extensions = map_of("string", plain("string", false), true);
  return documented(structure({{"wkb", plain("bytes", false)}, srid, {"extensions", extensions}}, optional),
                    "geometry." + name, name, 2);
}

Json scalar_schema(const Type& type, const Format& format, bool optional) {
  static const std::map<Kind, std::pair<std::string_view, std::string_view>> kFixed = {
      {Kind::kBool, {"boolean", ""}},
      {Kind::kInt16, {"int16", ""}},
      {Kind::kInt32, {"int32", ""}},
      {Kind::kInt64, {"int64", ""}},
      {Kind::kFloat, {"float", ""}},
      {Kind::kDouble, {"double", ""}},
      {Kind::kText, {"string", ""}},
      {Kind::kAddressOrRange, {"string", ""}},
      {Kind::kJson, {"string", "data.Json"}},
      {Kind::kXml, {"string", "data.Xml"}},
      {Kind::kUuid, {"string", "data.Uuid"}},
      {Kind::kLtree, {"string", "data.Ltree"}},
      {Kind::kTsvector, {"string", "data.Tsvector"}},
      {Kind::kTimeTz, {"string", "time.ZonedTime"}},
      {Kind::kTimestampTz, {"string", "time.ZonedTimestamp"}},
  };
  if (const auto fixed = kFixed.find(type.kind); fixed != kFixed.end()) {
    const auto [wire, name] = fixed->second;
    return name.empty() ? plain(wire, optional) : semantic(wire, optional, name);
  }
  switch (type.kind) {
    case Kind::kNumeric:
    case Kind::kMoney:
      return decimal_schema(type, format.decimals, optional);
    case Kind::kEnum:
      return enum_schema(base::join(type.labels, ","), optional);
    case Kind::kHstore:
      return format.hstores == Format::Hstores::kMap ? map_of("string", plain("string", true), optional)
                                                     : semantic("string", optional, "data.Json");
    case Kind::kBits:
      if (type.size == 1) return plain("boolean", optional);
      return with(semantic("bytes", optional, "data.Bits"), "parameters",
                  Json::object({{"length", std::to_string(type.size.value_or(INT32_MAX))}}));
    case Kind::kDate:
    case Kind::kTime:
    case Kind::kTimestamp:
      return time_schema(type, format.times, optional);
    case Kind::kInterval:
      return format.intervals == Format::Intervals::kString ? semantic("string", optional, "time.Interval")
                                                            : semantic("int64", optional, "time.MicroDuration");
    case Kind::kVector:
      return named(array_of(plain("double", false), optional), "io.debezium.data.DoubleVector");
    case Kind::kHalfVector:
      return named(array_of(plain("float", false), optional), "io.debezium.data.FloatVector");
    case Kind::kSparseVector:
      return documented(
          structure({{"dimensions", plain("int16", false)}, {"vector", map_of("int16", plain("double", false), false)}},
                    optional),
          "SparseVector", "Sparse vector");
    default:
      if (type.kind >= Kind::kPoint) return shape_schema(type.kind, optional);
      return plain(format.binaries == Format::Binaries::kBytes ? "bytes" : "string", optional);
  }
}

Json row_schema(const TableSchema& table, const Format& format, const std::vector<size_t>& columns, bool is_key) {
  const std::vector<Field> fields = fields_of(table, format);
  std::vector<Json::Member> members;
  for (const size_t column : columns) {
    const Field& field = fields[column];
    if (field.omitted) continue;
    members.emplace_back(table.columns[column].name, field_schema(field, format));
  }
  return with(structure(members, !is_key), "name", table.topic + (is_key ? ".Key" : ".Value"));
}

Json source_schema() {
  const Json text = plain("string", false);
  const Json optional_text = plain("string", true);
  const Json number = plain("int64", true);
  const Json snapshot =
      enum_schema("true,first,first_in_data_collection,last_in_data_collection,last,false,incremental", true);
  return named(structure({{"version", text},
                          {"connector", text},
                          {"name", text},
                          {"ts_ms", plain("int64", false)},
                          {"snapshot", with(snapshot, "default", "false")},
                          {"db", text},
                          {"sequence", optional_text},
                          {"ts_us", number},
                          {"ts_ns", number},
                          {"schema", text},
                          {"table", text},
                          {"txId", number},
                          {"lsn", number},
                          {"xmin", number},
                          {"origin", optional_text},
                          {"origin_lsn", number}},
                         false),
               "io.debezium.connector.postgresql.Source");
}

Json transaction_schema() {
  const Json count = plain("int64", false);
  return named(
      structure({{"id", plain("string", false)}, {"total_order", count}, {"data_collection_order", count}}, true),
      "event.block");
}

}  // namespace

Json value_schema(const Type& type, const Format& format, bool optional) {
  if (!type.array || type.kind == Kind::kBits) return scalar_schema(type, format, optional);
  return array_of(scalar_schema(type, format, type.kind != Kind::kEnum && type.kind != Kind::kUnknown), optional);
}

Json key_schema(const TableSchema& table, const Format& format) {
  return row_schema(table, format, table.record_key_columns(), true);
}

Json field_schema(const Field& field, const Format& format) {
  Json schema = value_schema(field.type, format, field.optional);
  if (const base::Result<Json> given = Json::parse(field.default_json)) schema.set("default", *given);
  return schema;
}

RecordSchemas message_schemas(const Format& format) {
  const std::string name = "io.debezium.connector.postgresql.Message";
  const Json::Member prefix = {"prefix", plain("string", true)};
  const Json content = scalar_schema({.kind = Kind::kBytes}, format, true);
  return {named(structure({prefix}, false), name + "Key"),
          named(structure({{"op", plain("string", false)},
                           {"ts_ms", plain("int64", true)},
                           {"source", source_schema()},
                           {"transaction", transaction_schema()},
                           {"message", named(structure({prefix, {"content", content}}, false), name)}},
                          false),
                name + "Value")};
}

RecordSchemas boundary_schemas() {
  const std::string name = "io.debezium.connector.common.TransactionMetadata";
  const Json text = plain("string", false);
  const Json table = structure({{"data_collection", text}, {"event_count", plain("int64", false)}}, true);
  return {named(structure({{"id", text}}, false), name + "Key"),
          named(structure({{"status", text},
                           {"id", text},
                           {"event_count", plain("int64", true)},
                           {"data_collections", array_of(named(table, "event.collection"), true)},
                           {"ts_ms", plain("int64", false)}},
                          false),
                name + "Value")};
}

Json envelope_schema(const TableSchema& table, const Format& format) {
  const Json row = row_schema(table, format, table.all_columns(), false);
  const Json time = plain("int64", true);
  return named(structure({{"before", row},
                          {"after", row},
                          {"source", source_schema()},
                          {"transaction", transaction_schema()},
                          {"op", plain("string", false)},
                          {"ts_ms", time},
                          {"ts_us", time},
                          {"ts_ns", time}},
                         false),
               table.topic + ".Envelope", 2);
}

}  // namespace schemas::debezium
