// A schema, a line end, and a value in Avro's binary encoding. Any JSON that is read, and that the writer takes, must
// come back the same. The value is also read as an event of each format.

#include "base/assert.h"
#include "base/text/utf8.h"
#include "schemas/avro/from_json.h"
#include "schemas/avro/to_json.h"
#include "schemas/formats/debezium/avro.h"
#include "schemas/formats/registry.h"
#include "tests/fuzz/targets.h"

namespace fuzz {
namespace {

namespace avro = schemas::avro;

const schemas::TableSchema& avro_table() {
  static const schemas::TableSchema kTable = [] {
    using enum schemas::ValueKind;
    schemas::TableSchema table{
        .name = {"public", "t"},
        .columns = {{"id", "integer", kInteger}, {"a b", "real[]", kFloat, ','}, {"raw", "bytea[]", kBytes, ','}},
        .key = {0}};
    table.avro.emplace().value = {1, schemas::default_format()->avro_schemas(table, "shop").value().value.dump()};
    return table;
  }();
  return kTable;
}

void read_as_event(std::string_view bytes) {
  std::string value;
  avro::append_frame(value, 1);
  value += bytes;
  static schemas::AnyFormatDecoder decoder;
  base::Arena arena;
  std::ignore = decoder.decode(value, "", avro_table(), arena);
}

void read_as_debezium_event(std::string_view schema, std::string_view bytes) {
  schemas::TableSchema table;
  table.avro.emplace().value = {1, std::string(schema)};
  std::string json;
  if (const auto reader = schemas::debezium::make_avro_reader(table); reader && (*reader)->append_json(json, bytes))
    WT_ASSERT(base::is_utf8(json));
}

void run_avro_values(std::string_view input) {
  const size_t end = std::min(input.find('\n'), input.size());
  const std::string_view bytes = input.substr(std::min(end + 1, input.size()));
  read_as_event(bytes);
  const base::Result<avro::Schema> schema = avro::Schema::parse(input.substr(0, end), avro::Strictness::kLenient);
  if (!schema) return;
  read_as_debezium_event(input.substr(0, end), bytes);
  avro::JsonConverter converter;
  std::string written;
  std::string json;
  if (avro::append_json(json, schema->root(), bytes, {.shows_logical_types = true}))
    WT_ASSERT(base::is_utf8(json) && !json.empty());
  json.clear();
  if (!avro::append_json(json, schema->root(), bytes, {}) || !converter.append(written, schema->root(), json)) return;
  std::string again;
  WT_ASSERT(avro::append_json(again, schema->root(), written, {}).has_value());
  // A union takes a value in its first branch, which may round what a later one held.
  WT_ASSERT(again == json || input.substr(0, end).contains("float") || input.substr(0, end).contains("double"));
}

std::vector<std::string> avro_value_seeds() {
  using namespace std::string_literals;
  return {
      R"({"type":"record","name":"R","fields":[{"name":"n","type":"long"},{"name":"next","type":["null","R"]}]})"
      "\n\2\2\4\0"s,
      R"({"type":"map","values":{"type":"array","items":["null","string","double"]}})"
      "\n\2\2a\4\0\2\2b\0\0"s,
      R"({"type":"array","items":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}})"
      "\n\2\4\4\xd2\0"s,
      R"({"type":"array","items":{"type":"long","logicalType":"timestamp-millis"}})"
      "\n\2\1\0"s,
      "\n\2i\2c\0\2\6raw\0\0\2\2\2\4\x0a{{1}}\0\0\2s\2d\2p\2t\0\2\2\2"s,
  };
}

}  // namespace

const Target kAvroValues{"avro_values", run_avro_values, avro_value_seeds};

}  // namespace fuzz
