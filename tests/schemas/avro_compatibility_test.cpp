#include <gmock/gmock.h>

#include "schemas/avro/compatibility.h"
#include "tests/support/expect.h"

namespace schemas::avro {
namespace {

std::string verdict(std::string_view reader, std::string_view writer) {
  return why_unreadable(support::must(Schema::parse(reader)), support::must(Schema::parse(writer)))
      .value_or("readable");
}

std::string record_named(std::string_view name, std::string_view fields, std::string_view more = "") {
  return fmt::format(R"({{"type":"record","name":"{}","fields":[{}]{}}})", name, fields, more);
}

TEST(AvroCompatibility, PromotesOnlyWhatTheSpecificationDoes) {
  const std::vector<std::string> kinds = {"null", "boolean", "int", "long", "float", "double", "bytes", "string"};
  std::vector<std::string> promotions;
  for (const std::string& writer : kinds) {
    for (const std::string& reader : kinds) {
      const bool reads = verdict(base::Json(reader).dump(), base::Json(writer).dump()) == "readable";
      EXPECT_TRUE(reads || reader != writer);
      if (reads && reader != writer) promotions.push_back(fmt::format("{}>{}", writer, reader));
    }
  }
  EXPECT_THAT(promotions, testing::ElementsAre("int>long", "int>float", "int>double", "long>float", "long>double",
                                               "float>double", "bytes>string", "string>bytes"));
}

TEST(AvroCompatibility, MatchesFieldsAndTypesByNameOrAlias) {
  const std::string old = record_named("a.R", R"({"name":"x","type":"int"},{"name":"y","type":"int"})");
  EXPECT_EQ(verdict(record_named("b.R", R"({"name":"y","type":"long"},{"name":"z","type":"int","default":0})"), old),
            "readable");
  EXPECT_EQ(verdict(record_named("R", R"({"name":"z","type":"int"})"), old),
            "the reader's field z was not written, and has no default");
  EXPECT_EQ(verdict(record_named("R", R"({"name":"z","type":"int","aliases":["x"]})"), old), "readable");
  EXPECT_EQ(verdict(record_named("R", R"({"name":"y","type":"int","aliases":["x"]})"), old),
            "the aliases of the reader's field y match several fields");
  EXPECT_EQ(verdict(record_named("a.S", ""), old), "record a.R cannot be read as record a.S");
  EXPECT_EQ(verdict(record_named("a.S", "", R"(,"aliases":["R"])"), old), "readable");
}

TEST(AvroCompatibility, ChecksEnumsFixedsAndUnions) {
  const std::string both = R"({"type":"enum","name":"E","symbols":["A","B"]})";
  EXPECT_EQ(verdict(R"({"type":"enum","name":"E","symbols":["A"]})", both),
            "the reader's enum E lacks the symbol B, and has no default");
  EXPECT_EQ(verdict(R"({"type":"enum","name":"E","symbols":["A"],"default":"A"})", both), "readable");
  EXPECT_EQ(verdict(R"({"type":"fixed","name":"F","size":1})", R"({"type":"fixed","name":"F","size":2})"),
            "fixed F has 2 bytes, and the reader expects 1");
  EXPECT_EQ(verdict(R"(["null","double"])", R"("int")"), "readable");
  EXPECT_EQ(verdict(R"("long")", R"(["int","long"])"), "readable");
  EXPECT_EQ(verdict(R"("int")", R"(["null","int"])"), "null cannot be read as int");
  EXPECT_EQ(verdict(R"(["null","int"])", R"(["int","string"])"), "the reader's union has no branch for string");
}

TEST(AvroCompatibility, RefusesALogicalTypeThatWouldChangeANumber) {
  const auto decimal = [](int precision, int scale) {
    return fmt::format(R"({{"type":"bytes","logicalType":"decimal","precision":{},"scale":{}}})", precision, scale);
  };
  EXPECT_EQ(verdict(decimal(12, 2), decimal(9, 2)), "readable");
  EXPECT_EQ(verdict(decimal(9, 2), decimal(12, 2)), "decimal(12,2) cannot be read as decimal(9,2)");
  EXPECT_EQ(verdict(decimal(12, 3), decimal(9, 2)), "decimal(9,2) cannot be read as decimal(12,3)");
  const std::string millis = R"({"type":"long","logicalType":"timestamp-millis"})";
  EXPECT_EQ(verdict(millis, R"("long")"), "readable");
  EXPECT_EQ(verdict(R"(["double",{"type":"long","logicalType":"timestamp-micros"}])", millis),
            "timestamp-millis cannot be read as timestamp-micros");
}

TEST(AvroCompatibility, FollowsRecursionAndNamesThePath) {
  const auto list = [](std::string_view value) {
    const std::string item = record_named("Item", fmt::format(R"({{"name":"value","type":"{}"}})", value));
    return record_named("List", fmt::format(R"({{"name":"next","type":["null","List"]}},
                                               {{"name":"items","type":{{"type":"array","items":{}}}}})",
                                            item));
  };
  EXPECT_EQ(verdict(list("long"), list("int")), "readable");
  EXPECT_EQ(verdict(list("int"), list("long")), "in field items.value, long cannot be read as int");
}

TEST(AvroCompatibility, GivesUpOnSchemasThatWouldTakeTooLong) {
  std::string branches = R"("null")";
  for (int at = 0; at < 10'000; ++at) branches += "," + record_named(fmt::format("R{}", at), "");
  EXPECT_EQ(verdict("[" + branches + "]", "[" + branches + "]"), "the two schemas are too intricate to compare");
}

}  // namespace
}  // namespace schemas::avro
