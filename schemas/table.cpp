#include "schemas/table.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "schemas/versioned.h"

namespace schemas {
namespace {

using base::Json;

constexpr int64_t kSchemaFormat = 6;
/// Each is for a table that has nothing of what the newer formats add, so that older nodes can read it.
constexpr int64_t kJsonSchemaFormat = 5;
constexpr int64_t kPlainSchemaFormat = 4;
/// A logged schema has its format's state under the format's name. It has that name in `event_format` too, unless it is
/// this one, which is how release 0.1.0 stores it.
constexpr const char* kUnnamedFormat = "debezium";
constexpr std::array<std::string_view, 10> kValueKinds = {"text",  "bool", "integer",   "float",       "numeric",
                                                          "bytes", "date", "timestamp", "timestamptz", "json"};
constexpr std::array<std::string_view, 5> kTypeKinds = {"enum", "domain", "composite", "range", "extension"};
constexpr std::array<std::string_view, 14> kObjectKinds = {
    "collation", "not null",  "sequence", "default",     "identity", "index",     "unique index",
    "unique",    "exclusion", "check",    "foreign key", "parent",   "extension", "own collation"};
constexpr std::array<std::string_view, 3> kMasks = {"null", "text", "hash"};

template <typename Enum>
base::Result<Enum> from_name(const auto& names, const Json& name) {
  const auto found = std::ranges::find(names, name.text());
  if (found == names.end()) return base::fail("a table schema has the unknown kind '{}'", name.text());
  return static_cast<Enum>(found - names.begin());
}

Json encode_name(const TableName& name) { return Json::object({{"schema", name.schema}, {"name", name.table}}); }

TableName decode_name(const Json& json) { return {json["schema"].text(), json["name"].text()}; }

Json encode_names(const std::vector<TableName>& names) {
  Json all = Json::array();
  for (const TableName& name : names) all.push(encode_name(name));
  return all;
}

/// The metadata that rules which hide data depend on. Most tables have none.
void encode_protection(const TableSchema& schema, Json& json) {
  if (schema.row_security) json.set("row_security", true);
  if (!schema.ancestors.empty()) json.set("ancestors", encode_names(schema.ancestors));
  if (!schema.aliases.empty()) json.set("aliases", encode_names(schema.aliases));
  Json renamed = Json::object();
  for (const auto& [earlier, present] : schema.renamed_columns) renamed.set(earlier, present);
  if (!schema.renamed_columns.empty()) json.set("renamed_columns", std::move(renamed));
  Json masks = Json::object();
  for (const auto& [column, mask] : schema.masks) masks.set(column, kMasks.at(static_cast<size_t>(mask)));
  if (!schema.masks.empty()) json.set("masks", std::move(masks));
}

base::Result<> decode_protection(const Json& json, TableSchema& schema) {
  schema.row_security = json["row_security"].boolean();
  std::ranges::transform(json["ancestors"].items(), std::back_inserter(schema.ancestors), decode_name);
  std::ranges::transform(json["aliases"].items(), std::back_inserter(schema.aliases), decode_name);
  for (const std::string& earlier : json["renamed_columns"].keys())
    schema.renamed_columns[earlier] = json["renamed_columns"][earlier].text();
  for (const std::string& column : json["masks"].keys()) {
    WT_ASSIGN(schema.masks[column], from_name<Mask>(kMasks, json["masks"][column]));
  }
  return {};
}

/// What follows the table and its columns through renames.
void encode_identities(const TableSchema& schema, Json& json) {
  if (schema.oid != 0) json.set("oid", schema.oid);
  Json identities = Json::array();
  for (const auto& [number, type_oid, missing_value] : schema.identities)
    identities.push(Json::array({number, type_oid, missing_value ? Json(*missing_value) : Json()}));
  if (!schema.identities.empty()) json.set("identities", std::move(identities));
  if (!schema.former_names.empty()) json.set("former_names", encode_names(schema.former_names));
}

void decode_identities(const Json& json, TableSchema& schema) {
  schema.oid = static_cast<uint32_t>(json["oid"].integer());
  for (const Json& identity : json["identities"].items()) {
    std::vector<Json> parts = identity.items();
    parts.resize(3);
    schema.identities.push_back({static_cast<int32_t>(parts[0].integer()), static_cast<uint32_t>(parts[1].integer()),
                                 parts[2].is_null() ? std::nullopt : std::optional(parts[2].text())});
  }
  std::ranges::transform(json["former_names"].items(), std::back_inserter(schema.former_names), decode_name);
}

Json encode_type(const UserType& type) {
  Json json = Json::object({{"kind", kTypeKinds.at(static_cast<size_t>(type.kind))},
                            {"schema", type.schema},
                            {"name", type.name},
                            {"parts", Json::array_of(type.parts)}});
  if (!type.order.empty()) json.set("order", type.order);
  if (!type.multirange.table.empty()) json.set("multirange", encode_name(type.multirange));
  if (!type.label_oids.empty()) json.set("label_oids", Json::array_of(type.label_oids));
  Json renamed = Json::object();
  for (const auto& [earlier, present] : type.renamed_labels) renamed.set(earlier, present);
  if (!type.renamed_labels.empty()) json.set("renamed_labels", std::move(renamed));
  return json;
}

base::Result<UserType> decode_type(const Json& json) {
  WT_ASSIGN(const auto kind, from_name<UserType::Kind>(kTypeKinds, json["kind"]));
  UserType type{kind,
                json["schema"].text(),
                json["name"].text(),
                json["parts"].texts(),
                json["order"].text(),
                decode_name(json["multirange"])};
  for (const Json& oid : json["label_oids"].items()) type.label_oids.push_back(static_cast<uint32_t>(oid.integer()));
  if (type.label_oids.size() != type.parts.size()) type.label_oids.clear();
  for (const std::string& earlier : json["renamed_labels"].keys())
    type.renamed_labels[earlier] = json["renamed_labels"][earlier].text();
  return type;
}

/// Prerequisites have a list of their own, since a node of release 0.1.0 refuses a kind that it does not know.
Json encode_objects(const std::vector<SchemaObject>& objects, bool prerequisites) {
  Json all = Json::array();
  for (const SchemaObject& object : objects) {
    if (object.is_prerequisite() != prerequisites) continue;
    const auto& [kind, name, definition, columns, other] = object;
    Json json = Json::object({{"kind", kObjectKinds.at(static_cast<size_t>(kind))},
                              {"name", name},
                              {"definition", definition},
                              {"columns", Json::array_of(columns)}});
    if (!other.table.empty()) json.set("other", encode_name(other));
    all.push(std::move(json));
  }
  return all;
}

Json encode_avro(const AvroEncoding& avro) {
  const auto encode = [](const RegisteredSchema& each) {
    return Json::object({{"id", each.id}, {"schema", each.text}});
  };
  Json keys = Json::array();
  for (const RegisteredSchema& key : avro.keys) keys.push(encode(key));
  return Json::object({{"value", encode(avro.value)}, {"keys", keys}});
}

AvroEncoding decode_avro(const Json& json) {
  const auto decode = [](const Json& each) {
    return RegisteredSchema{static_cast<int32_t>(each["id"].integer()), each["schema"].text()};
  };
  AvroEncoding avro{decode(json["value"])};
  for (const Json& key : json["keys"].items()) avro.keys.push_back(decode(key));
  return avro;
}

}  // namespace

std::string SchemaObject::describe() const {
  constexpr std::array kWords = {
      "the collation of", "NOT NULL on",       "the sequence of",      "the default of",   "the identity of", "index",
      "unique index",     "unique constraint", "exclusion constraint", "check constraint", "foreign key",     "parent",
      "extension",        "collation"};
  return fmt::format("{} {}", kWords.at(static_cast<size_t>(kind)), name);
}

std::vector<TableName> TableSchema::all_names() const {
  std::vector<TableName> all = {name};
  all.insert(all.end(), aliases.begin(), aliases.end());
  return all;
}

std::vector<size_t> TableSchema::all_columns() const {
  std::vector<size_t> all(columns.size());
  std::iota(all.begin(), all.end(), size_t{0});
  return all;
}

std::optional<size_t> TableSchema::find_column(std::string_view column_name) const {
  const auto found = std::ranges::find(columns, column_name, &Column::name);
  return found == columns.end() ? std::nullopt : std::optional<size_t>(found - columns.begin());
}

std::optional<size_t> TableSchema::follow_column(const std::string& column_name) const {
  const auto renamed = renamed_columns.find(column_name);
  return find_column(renamed == renamed_columns.end() ? column_name : renamed->second);
}

TableSchema without_computed_columns(TableSchema table) {
  for (size_t at = table.generated.size(); at-- > 0;) {
    GeneratedColumn& column = table.generated[at];
    const std::optional<size_t> place = column.is_published ? table.find_column(column.name) : std::nullopt;
    if (!place) continue;
    if (std::ranges::count(table.key, *place) > 0) {
      table.generated.erase(table.generated.begin() + static_cast<ptrdiff_t>(at));
      continue;
    }
    if (table.has_identities()) table.identities.erase(table.identities.begin() + static_cast<ptrdiff_t>(*place));
    table.columns.erase(table.columns.begin() + static_cast<ptrdiff_t>(*place));
    const auto close_up = [&](size_t& index) { index -= index > *place ? 1 : 0; };
    std::ranges::for_each(table.key, close_up);
    for (GeneratedColumn& other : table.generated) close_up(other.place);
    // Only whether there is one matters to a database.
    std::ranges::fill(table.record_key, 0);
  }
  return table;
}

std::optional<size_t> TableSchema::find_number(int32_t number) const {
  const auto found = std::ranges::find(identities, number, &ColumnIdentity::number);
  return found == identities.end() ? std::nullopt : std::optional<size_t>(found - identities.begin());
}

std::string encode_schema(const TableSchema& schema) {
  Json columns = Json::array();
  for (const Column& column : schema.columns) {
    Json json = Json::object(
        {{"name", column.name}, {"type", column.type}, {"kind", kValueKinds.at(static_cast<size_t>(column.kind))}});
    if (column.array_delimiter != 0) json.set("array_delimiter", std::string(1, column.array_delimiter));
    if (column.money_digits) json.set("money_digits", *column.money_digits);
    columns.push(std::move(json));
  }
  Json generated = Json::array();
  for (const auto& [name, type, expression, place, is_virtual, is_published] : schema.generated) {
    Json json = Json::object({{"name", name}, {"type", type}, {"expression", expression}, {"place", place}});
    if (is_virtual) json.set("virtual", true);
    if (is_published) json.set("published", true);
    generated.push(std::move(json));
  }
  Json types = Json::array();
  for (const UserType& type : schema.types) types.push(encode_type(type));
  const bool is_plain = schema.record_key.empty() && !schema.is_outbox &&
                        std::ranges::none_of(schema.generated, &GeneratedColumn::is_published);
  Json json = Json::object({{"format", schema.avro ? kSchemaFormat
                                       : is_plain  ? kPlainSchemaFormat
                                                   : kJsonSchemaFormat},
                            {"schema", schema.name.schema},
                            {"table", schema.name.table},
                            {"version", schema.version},
                            {"topic", schema.topic},
                            {"partitions", schema.partitions},
                            {"columns", columns},
                            {"key", Json::array_of(schema.key)},
                            {"has_old_rows", schema.has_old_rows},
                            {"generated", generated},
                            {"types", types},
                            {"extras", schema.objects ? encode_objects(*schema.objects, false) : Json()}});
  if (schema.objects && std::ranges::any_of(*schema.objects, &SchemaObject::is_prerequisite))
    json.set("prerequisites", encode_objects(*schema.objects, true));
  if (schema.has_children) json.set("has_heirs", true);
  if (!schema.record_key.empty()) json.set("record_key", Json::array_of(schema.record_key));
  if (schema.is_outbox) json.set("outbox", true);
  encode_protection(schema, json);
  encode_identities(schema, json);
  if (!schema.format.name.empty()) {
    if (schema.format.name != kUnnamedFormat) json.set("event_format", schema.format.name);
    json.set(schema.format.name, schema.format.state);
    json.set("starts", Json::array_of(schema.starts));
  }
  if (schema.avro) json.set("avro", encode_avro(*schema.avro));
  return json.dump();
}

std::string table_pattern(std::string_view text) {
  return fmt::format("{}{}", text == "*" || text.contains('.') ? "" : "public.", text);
}

base::Result<TableSchema> decode_schema(std::string_view text) {
  WT_ASSIGN(const Json json, parse_versioned(text, "a table schema in the log", kSchemaFormat));
  TableSchema schema{.name = {json["schema"].text(), json["table"].text()},
                     .version = static_cast<int32_t>(json["version"].integer()),
                     .topic = json["topic"].text(),
                     .partitions = static_cast<int32_t>(json["partitions"].integer()),
                     .has_old_rows = json["has_old_rows"].boolean(),
                     .has_children = json["has_heirs"].boolean()};
  const std::string format = json.has("event_format") ? json["event_format"].text() : kUnnamedFormat;
  if (json.has(format)) schema.format = {format, json[format].text()};
  if (json.has("avro")) schema.avro = decode_avro(json["avro"]);
  for (const Json& start : json["starts"].items()) schema.starts.push_back(start.integer());
  for (const Json& column : json["columns"].items()) {
    WT_ASSIGN(const auto kind, from_name<ValueKind>(kValueKinds, column["kind"]));
    schema.columns.push_back({column["name"].text(), column["type"].text(), kind, column["array_delimiter"].text()[0]});
    if (column.has("money_digits"))
      schema.columns.back().money_digits = static_cast<int32_t>(column["money_digits"].integer());
  }
  WT_TRY(decode_protection(json, schema));
  decode_identities(json, schema);
  for (const Json& index : json["key"].items()) schema.key.push_back(index.unsigned_integer());
  for (const Json& index : json["record_key"].items()) schema.record_key.push_back(index.unsigned_integer());
  schema.is_outbox = json["outbox"].boolean();
  for (const Json& column : json["generated"].items()) {
    schema.generated.push_back({column["name"].text(), column["type"].text(), column["expression"].text(),
                                column["place"].unsigned_integer(), column["virtual"].boolean(),
                                column["published"].boolean()});
  }
  for (const Json& type : json["types"].items()) {
    WT_ASSIGN(schema.types.emplace_back(), decode_type(type));
  }
  if (!json["extras"].is_null()) schema.objects.emplace();
  std::vector<Json> objects = json["extras"].items();
  if (schema.objects) std::ranges::copy(json["prerequisites"].items(), std::back_inserter(objects));
  for (const Json& object : objects) {
    WT_ASSIGN(const auto kind, from_name<SchemaObject::Kind>(kObjectKinds, object["kind"]));
    schema.objects->push_back({kind, object["name"].text(), object["definition"].text(), object["columns"].texts(),
                               decode_name(object["other"])});
  }
  const auto is_no_column = [&](size_t index) { return index >= schema.columns.size(); };
  if (schema.partitions < 1 || std::ranges::any_of(schema.key, is_no_column) ||
      std::ranges::any_of(schema.record_key, is_no_column)) {
    return base::fail("the schema of table {} in the log is damaged", schema.name.text());
  }
  return schema;
}

}  // namespace schemas
