#include "schemas/formats/debezium/avro.h"

#include <algorithm>
#include <set>

#include "base/text/text.h"
#include "schemas/avro/names.h"
#include "schemas/avro/to_json.h"
#include "schemas/formats/avro/record_converter.h"
#include "schemas/formats/debezium/java_text.h"

namespace schemas::debezium {
namespace {

using base::Json;

Json optional_in_avro(Json type) { return Json::array({"null", std::move(type)}); }

avro::Naming naming_of(Format::Names names) {
  return names == Format::Names::kAvro ? avro::Naming::kUnderscore : avro::Naming::kEscapeAlsoOwn;
}

/// Translates one whole schema, in which Avro lets a name be defined only once.
class AvroTranslator {
 public:
  Json translate(const Json& schema) {
    Json type = required(schema);
    return schema["optional"].boolean() ? optional_in_avro(std::move(type)) : type;
  }

  /// A record of a table's columns. Only those of the primary key are required, and only in a key.
  base::Result<Json> columns(const std::string& name, const TableSchema& table, const Format& format, bool is_key) {
    const std::vector<Field> all = fields_of(table, format);
    avro::ColumnFields fields(naming_of(format.field_names));
    for (const size_t column : is_key ? table.record_key_columns() : table.all_columns()) {
      if (all[column].omitted) continue;
      const bool is_required = is_key && std::ranges::count(table.key, column) > 0;
      Json schema = value_schema(all[column].type, format, !is_required);
      // Debezium declares the elements of some arrays as required, though any can be NULL.
      if (!is_key && all[column].type.array && schema.has("items")) {
        Json items = schema["items"];
        items.set("optional", true);
        schema.set("items", std::move(items));
      }
      WT_TRY(fields.add(table.columns[column].name, translate(schema)));
    }
    return with_properties(record(name, fields.json()), Json::object({{"name", name}}));
  }

  /// With `row` in the place of the type of `before` and `after`.
  Json envelope(Json schema, const std::string& name, const Json& row) {
    Json fields = Json::array();
    for (const Json& field : schema["fields"].items()) {
      const std::string& label = field["field"].text();
      fields.push(avro::field_json(label, label == "before"  ? optional_in_avro(row)
                                          : label == "after" ? optional_in_avro(row["connect.name"])
                                                             : translate(field)));
    }
    schema.set("name", name);
    return with_properties(record(name, std::move(fields)), schema);
  }

 private:
  static Json record(std::string_view name, Json fields) {
    const size_t dot = name.rfind('.');
    return Json::object({{"type", "record"},
                         {"name", name.substr(dot + 1)},
                         {"namespace", name.substr(0, dot)},
                         {"fields", std::move(fields)}});
  }

  Json required(const Json& schema) {
    const std::string& type = schema["type"].text();
    if (type == "struct") {
      if (!defined_.insert(schema["name"].text()).second) return schema["name"];
      Json fields = Json::array();
      for (const Json& field : schema["fields"].items())
        fields.push(avro::field_json(field["field"].text(), translate(field)));
      return with_properties(record(schema["name"].text(), std::move(fields)), schema);
    }
    Json avro = Json::object({{"type", type == "int64" ? "long" : type.starts_with("int") ? "int" : type}});
    if (type == "int16") avro.set("connect.type", type);
    if (type == "array") avro.set("items", translate(schema["items"]));
    if (type == "map") avro = map_of(schema);
    avro = with_properties(std::move(avro), schema);
    return avro.keys().size() == 1 ? avro["type"] : avro;
  }

  /// Avro's own maps have only strings as keys.
  Json map_of(const Json& schema) {
    Json values = translate(schema["values"]);
    if (schema["keys"]["type"].text() == "string") return Json::object({{"type", "map"}, {"values", values}});
    const Json fields =
        Json::array({avro::field_json("key", translate(schema["keys"])), avro::field_json("value", values)});
    const bool is_new = defined_.emplace(avro::kMapEntryName).second;
    return Json::object(
        {{"type", "array"}, {"items", is_new ? record(avro::kMapEntryName, fields) : Json(avro::kMapEntryName)}});
  }

  /// Connect's sinks go by these, and other readers by the logical types.
  static Json with_properties(Json avro, const Json& schema) {
    for (const char* key : {"doc", "version", "parameters", "name"}) {
      if (schema.has(key)) avro.set(fmt::format("connect.{}", key), schema[key]);
    }
    constexpr std::string_view kOwn = "org.apache.kafka.connect.data.";
    const std::string_view name = schema["name"].text();
    const std::string_view own = name.starts_with(kOwn) ? name.substr(kOwn.size()) : "";
    if (own == "Date") avro.set("logicalType", "date");
    if (own == "Time") avro.set("logicalType", "time-millis");
    if (own == "Timestamp") avro.set("logicalType", "timestamp-millis");
    if (own != "Decimal") return avro;
    constexpr int kDefaultPrecision = 64;
    const Json& parameters = schema["parameters"];
    const int scale = base::parse_number<int>(parameters["scale"].text()).value_or(0);
    const int precision =
        base::parse_number<int>(parameters["connect.decimal.precision"].text()).value_or(kDefaultPrecision);
    avro.set("scale", scale);
    avro.set("precision", precision);
    // PostgreSQL allows scales that Avro does not.
    if (scale >= 0 && scale <= precision) avro.set("logicalType", "decimal");
    return avro;
  }

  std::set<std::string> defined_;
};

class DebeziumAvroReader final : public AvroEventReader {
 public:
  explicit DebeziumAvroReader(avro::Schema envelope) : envelope_(std::move(envelope)) {}

  base::Result<> append_json(std::string& out, std::string_view bytes) override {
    return avro::append_json(out, envelope_.root(), bytes,
                             {.append_string = append_string, .append_float = append_float});
  }

 private:
  const avro::Schema envelope_;
};

}  // namespace

base::Result<AvroSchemas> table_avro_schemas(const TableSchema& table, const Format& format) {
  const std::string space =
      avro::to_full_name(fmt::format("{}.{}", format.topic_prefix, table.name.text()), naming_of(format.schema_names));
  AvroSchemas schemas;
  AvroTranslator values;
  WT_ASSIGN(const Json row, values.columns(space + ".Value", table, format, false));
  schemas.value = values.envelope(envelope_schema(table, format), space + ".Envelope", row);
  if (table.record_key_columns().empty()) return schemas;
  WT_ASSIGN(schemas.key, AvroTranslator().columns(space + ".Key", table, format, true));
  return schemas;
}

AvroSchemas to_avro_schemas(const RecordSchemas& schemas) {
  return {AvroTranslator().translate(schemas.key), AvroTranslator().translate(schemas.value)};
}

base::Result<std::unique_ptr<AvroEventReader>> make_avro_reader(const TableSchema& table) {
  WT_ASSIGN(avro::IdentifiedSchema envelope, avro::IdentifiedSchema::parse(table.avro->value));
  return std::make_unique<DebeziumAvroReader>(std::move(envelope.schema));
}

}  // namespace schemas::debezium
