// Two Avro schemas, with a line break between them. One that is valid has a normal form that means the same.

#include "base/assert.h"
#include "schemas/avro/compatibility.h"
#include "tests/fuzz/targets.h"

namespace fuzz {
namespace {

using schemas::avro::Schema;
using schemas::avro::Strictness;

base::Result<Schema> checked_schema(std::string_view text) {
  base::Result<Schema> lenient = Schema::parse(text, Strictness::kLenient);
  const base::Result<Schema> strict = Schema::parse(text);
  if (!strict) return lenient;
  const std::string normal = strict->normal_form();
  WT_ASSERT(lenient && lenient->normal_form() == normal);
  if (normal.size() > schemas::avro::kMaxSchemaBytes) return lenient;
  const base::Result<Schema> again = Schema::parse(normal);
  WT_ASSERT(again && again->normal_form() == normal);
  WT_ASSERT(why_unreadable(*again, *strict) == why_unreadable(*strict, *strict));
  return lenient;
}

void run(std::string_view input) {
  const size_t end = std::min(input.find('\n'), input.size());
  const base::Result<Schema> reader = checked_schema(input.substr(0, end));
  const base::Result<Schema> writer = checked_schema(input.substr(end));
  if (reader && writer) std::ignore = why_unreadable(*reader, *writer);
}

std::vector<std::string> seeds() {
  const std::string record =
      R"({"type":"record","name":"R","namespace":"a.b","aliases":["Q"],"doc":"d","fields":[)"
      R"({"name":"next","type":["null","R"],"default":null,"aliases":["n"],"order":"ignore"},)"
      R"({"name":"e","type":{"type":"enum","name":"E","namespace":"","symbols":["A","B"],"default":"A"},"default":"B"},)"
      R"({"name":"f","type":{"type":"fixed","name":"c.F","size":2,"logicalType":"decimal","precision":4,"scale":1}},)"
      R"({"name":"m","type":{"type":"map","values":{"type":"array","items":"E"}},"default":{"k":["A"]}},)"
      R"({"name":"t","type":{"type":"long","logicalType":"timestamp-millis"},"default":0}]})";
  return {record + "\n" + record, "[\"null\",\"double\",\"bytes\"]\n[\"int\",{\"type\":\"string\"}]"};
}

}  // namespace

const Target kAvroSchemas{"avro_schemas", run, seeds};

}  // namespace fuzz
