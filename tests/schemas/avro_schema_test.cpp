#include <gmock/gmock.h>

#include "schemas/avro/schema.h"
#include "tests/support/expect.h"

namespace schemas::avro {
namespace {

std::string schema_refusal(std::string_view text) {
  const auto schema = Schema::parse(text);
  return schema ? "accepted" : schema.error().message;
}

std::string record_with_field(std::string_view field) {
  return fmt::format(R"({{"type":"record","name":"R","fields":[{{"name":"f",{}}}]}})", field);
}

TEST(AvroSchema, KeepsNamesDefaultsAliasesAndProperties) {
  const Schema schema = support::must(Schema::parse(R"({
    "type": "record", "name": "Node", "namespace": "a.b", "aliases": ["Old", "c.Older"], "connect.name": "x",
    "fields": [
      {"name": "next", "type": ["null", "Node"], "default": null, "aliases": ["tail"], "doc": "The rest"},
      {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
      {"name": "suit", "type": {"type": "enum", "name": "Suit", "namespace": "", "symbols": ["A", "B"], "default": "B"}},
      {"name": "suits", "type": {"type": "map", "values": "Suit"}},
      {"name": "hash", "type": {"type": "fixed", "name": "z.Hash", "size": 16}}]})"));
  const Type& node = schema.root();
  EXPECT_EQ(node.name, "a.b.Node");
  EXPECT_EQ(node.short_name(), "Node");
  EXPECT_THAT(node.aliases, testing::ElementsAre("a.b.Old", "c.Older"));
  EXPECT_EQ(node.properties.dump(), R"({"connect.name":"x"})");
  ASSERT_EQ(node.fields.size(), 5);
  EXPECT_EQ(node.fields[0].type->branches.at(1), &node);
  EXPECT_EQ(node.fields[0].default_value, base::Json());
  EXPECT_THAT(node.fields[0].aliases, testing::ElementsAre("tail"));
  EXPECT_FALSE(node.fields[1].default_value);
  EXPECT_EQ(node.fields[1].type->logical_type, "decimal");
  EXPECT_EQ(node.fields[1].type->precision, 9);
  EXPECT_EQ(node.fields[1].type->scale, 2);
  EXPECT_EQ(node.fields[2].type->name, "Suit");
  EXPECT_EQ(node.fields[2].type->default_symbol, "B");
  EXPECT_EQ(node.fields[3].type->element, node.fields[2].type);
  EXPECT_EQ(node.fields[4].type->name, "z.Hash");
  EXPECT_EQ(node.fields[4].type->size, 16);
  EXPECT_EQ(support::must(Schema::parse(schema.normal_form())).normal_form(), schema.normal_form());
}

TEST(AvroSchema, IgnoresADecimalThatIsNotValid) {
  const auto logical = [](std::string_view attributes) {
    return support::must(Schema::parse(fmt::format(R"({{"logicalType":"decimal",{}}})", attributes)))
        .root()
        .logical_type;
  };
  EXPECT_EQ(logical(R"("type":"bytes","precision":2,"scale":3)"), "");
  EXPECT_EQ(logical(R"("type":"string","precision":2)"), "");
  EXPECT_EQ(logical(R"("type":"fixed","name":"F","size":4,"precision":10)"), "");
  EXPECT_EQ(logical(R"("type":"fixed","name":"F","size":4,"precision":9)"), "decimal");
}

TEST(AvroSchema, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"{", "not valid JSON"},
      {"7", "7 is not a type"},
      {R"("integer")", "\"integer\" is not defined"},
      {R"({"type":{"type":"int"}})", "is not a type"},
      {R"(["int",{"type":"int","logicalType":"date"}])", "a union has int twice"},
      {R"(["int",["long"]])", "a union has a union"},
      {R"({"type":"array"})", "has no \"items\""},
      {R"({"type":"fixed","name":"F","size":-1})", "needs a \"size\""},
      {R"({"type":"fixed","name":"","size":1})", "is not a valid name"},
      {R"({"type":"fixed","name":"int","size":1})", "a primitive type"},
      {R"({"type":"enum","name":"E","symbols":["A","A"]})", "the symbol A twice"},
      {R"({"type":"enum","name":"E","symbols":["A"],"default":"B"})", "not one of its symbols"},
      {R"({"type":"record","name":"a-b.R","fields":[]})", "\"a-b\" is not a valid name"},
      {R"({"type":"record","name":"R"})", "needs an array of \"fields\""},
      {record_with_field(R"("type":"int"},{"name":"f","type":"int")"), "the field f twice"},
      {record_with_field(R"("type":{"type":"fixed","name":"R","size":1})"), "field f: the type R is defined twice"},
      {record_with_field(R"("type":"int","default":2147483648)"), "does not fit its type, int"},
      {record_with_field(R"("type":"string","default":null)"), "does not fit"},
      {record_with_field(R"("type":"bytes","default":"\u0100")"), "does not fit"},
      {record_with_field(R"("type":"R","default":{})"), "does not fit"},
      {record_with_field(R"("type":["null","long"],"default":1)"), "accepted"},
      {record_with_field(R"("type":{"type":"fixed","name":"F","size":2},"default":"\u00ffa")"), "accepted"},
      {record_with_field(R"("type":["null","R"],"default":{"f":null})"), "accepted"},
  };
  for (const auto& [text, expected] : cases) EXPECT_THAT(schema_refusal(text), testing::HasSubstr(expected)) << text;
}

TEST(AvroSchema, ReadsWhatOtherRegistriesHoldWhenLenient) {
  const Schema schema = support::must(
      Schema::parse(R"({"type":"record","name":"my-db.R","fields":[{"name":"f","type":"string","default":null}]})",
                    Strictness::kLenient));
  EXPECT_EQ(schema.root().name, "my-db.R");
  EXPECT_FALSE(schema.root().fields.at(0).default_value);
}

TEST(AvroSchema, RefusesWhatIsPastItsLimits) {
  std::string nested = R"("int")";
  for (int depth = 1; depth < kMaxSchemaDepth; ++depth)
    nested = fmt::format(R"({{"type":"array","items":{}}})", nested);
  EXPECT_EQ(schema_refusal(nested), "accepted");
  EXPECT_EQ(schema_refusal("[" + nested + "]"), "types are nested more than 64 deep");
  EXPECT_THAT(schema_refusal(std::string(kMaxSchemaBytes, ' ') + R"("int")"), testing::HasSubstr("the limit is"));

  std::string value = "1";
  for (int depth = 0; depth < 50; ++depth) value = fmt::format(R"({{"f":{}}})", value);
  EXPECT_EQ(
      schema_refusal(record_with_field(
          R"("type":["R",{"type":"record","name":"S","fields":[{"name":"f","type":["R","S"]}]}],"default":)" + value)),
      "its defaults are too intricate to check");
}

TEST(AvroSchema, TheNormalFormIgnoresSpellingAndNothingElse) {
  const auto normal = [](std::string_view text) { return support::must(Schema::parse(text)).normal_form(); };
  EXPECT_EQ(normal(R"({"type":"record","namespace":"a","name":"R","x":{"p":1,"q":2},"y":1,
                       "fields":[{"name":"f","type":{"type":"int"},"order":"ascending"},{"name":"g","type":["R"]}]})"),
            normal(R"({"y":1,"x":{"q":2,"p":1},"name":"a.R","type":"record",
                       "fields":[{"type":"int","name":"f"},{"name":"g","type":["a.R"]}]})"));
  std::set<std::string> forms;
  for (const char* field : {R"("type":"int")", R"("type":"int","default":1)", R"("type":"int","doc":"d")",
                            R"("type":"int","aliases":["g"])", R"("type":{"type":"int","logicalType":"date"})"}) {
    EXPECT_TRUE(forms.insert(normal(record_with_field(field))).second) << field;
  }
}

}  // namespace
}  // namespace schemas::avro
