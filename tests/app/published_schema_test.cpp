#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "base/config/json_schema.h"
#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "schemas/formats/registry.h"
#include "sinks/registry/registry.h"
#include "stream/avro/registry_keys.h"
#include "tests/support/checkout.h"
#include "tests/support/expect.h"

// schemas/pipeline.schema.json is written by hand, but for what the kinds of sink and the event formats say of
// themselves. After a change to one of those, rewrite the file with:
//
//   WALTIDE_REWRITE_SCHEMA=1 ctest --test-dir build/release -R PublishedSchema
namespace app {
namespace {

using base::Json;
namespace json_schema = base::json_schema;

void add_members(Json& object, const Json& more) {
  for (const std::string& key : more.keys()) object.set(key, more[key]);
}

/// The definition of a sink of any kind of that family.
Json family_definition(const std::string& family) {
  Json properties = json_schema::properties(
      {{"from",
        "A source, some of its tables as in shop.public.orders, or a list of these. A hook can also read topic:NAME.",
        json_schema::one_or_many(json_schema::text(), false)}});
  Json other_keys;
  Json one_of = Json::array();
  for (const sinks::Kind* kind : sinks::registered_kinds()) {
    const sinks::KindSchema schema = kind->schema();
    if (schema.family != family) continue;
    EXPECT_THAT(schema.own_key.keys(), testing::ElementsAre(kind->name()));
    EXPECT_TRUE(other_keys.is_null() || other_keys == schema.other_keys) << kind->name();
    add_members(properties, schema.own_key);
    other_keys = schema.other_keys;
    one_of.push(Json::object({{"required", Json::array({kind->name()})}}));
  }
  add_members(properties, other_keys);
  Json definition = json_schema::object(properties, {"from"});
  definition.set("oneOf", one_of);
  return definition;
}

Json with_formats(Json source) {
  Json properties = source["properties"];
  std::vector<std::string> names;
  for (const schemas::FormatKind* kind : schemas::registered_formats()) {
    names.emplace_back(kind->name());
    add_members(properties, kind->block_schema());
  }
  add_members(properties,
              json_schema::properties(
                  {{"format", "The shape of the events.", json_schema::choice(names)},
                   {"encoding", "How the events are written. avro has Confluent's framing.",
                    json_schema::choice({"json", "avro"})},
                   {"registry", "The schema registry for `encoding: avro`. The default is the built-in one.",
                    stream::registry_schema()}}));
  source.set("properties", properties);
  return source;
}

Json with_registered_kinds(Json schema) {
  Json definitions = Json::object();
  for (const char* name : {"text", "variable", "name", "duration"}) definitions.set(name, schema["definitions"][name]);
  definitions.set("source", with_formats(schema["definitions"]["source"]));
  std::vector<Json> families;
  for (const sinks::Kind* kind : sinks::registered_kinds()) {
    const std::string family = kind->schema().family;
    if (definitions.has(family)) continue;
    definitions.set(family, family_definition(family));
    families.push_back(Json::object({{"$ref", "#/definitions/" + family}}));
  }
  Json properties = schema["properties"];
  Json sinks = properties["sinks"];
  sinks.set("additionalProperties", json_schema::any_of(families));
  properties.set("sinks", sinks);
  schema.set("properties", properties);
  schema.set("definitions", definitions);
  return schema;
}

/// Breaks a value into lines only if it takes more than `room` on one.
std::string laid_out(const Json& value, const std::string& indent, size_t room) {
  constexpr size_t kWidth = 119;
  if (value.items().empty()) return value.dump();
  const bool is_object = value.type() == Json::Type::kObject;
  std::vector<std::string> members;
  for (size_t at = 0; at < value.items().size(); ++at) {
    std::string& member = members.emplace_back(is_object ? Json(value.keys()[at]).dump() + ": " : "");
    const std::string inner_indent = indent + "  ";
    member += laid_out(value.items()[at], inner_indent, kWidth - inner_indent.size() - member.size());
  }
  std::string text = base::join(members, ", ");
  if (text.size() + 2 > room || text.contains('\n'))
    text = fmt::format("\n{0}  {1}\n{0}", indent, base::join(members, ",\n  " + indent));
  return is_object ? "{" + text + "}" : "[" + text + "]";
}

TEST(PublishedSchema, HasWhatTheKindsAndFormatsSayOfThemselves) {
  const std::filesystem::path file = support::source_path("schemas/pipeline.schema.json");
  const std::string published = support::must(base::read_file(file));
  const std::string wanted = laid_out(with_registered_kinds(support::must(Json::parse(published))), "", 0) + "\n";
  if (std::getenv("WALTIDE_REWRITE_SCHEMA") != nullptr) std::ofstream(file) << wanted;
  EXPECT_EQ(support::must(base::read_file(file)), wanted) << "run this test with WALTIDE_REWRITE_SCHEMA=1";
}

}  // namespace
}  // namespace app
