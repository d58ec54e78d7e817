#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "schemas/avro/from_json.h"
#include "schemas/avro/names.h"
#include "schemas/avro/numbers.h"
#include "schemas/avro/to_json.h"
#include "tests/support/database.h"
#include "tests/support/expect.h"

namespace schemas::avro {
namespace {

using support::must;
using testing::HasSubstr;

std::string from_hex(std::string hex) {
  std::erase(hex, ' ');
  std::string bytes;
  EXPECT_TRUE(base::append_from_hex(bytes, hex));
  return bytes;
}

/// The JSON, or else the error.
std::string shown(const std::string& schema, std::string_view bytes, bool shows_logical_types = true) {
  std::string json;
  const base::Result<> read = append_json(json, must(Schema::parse(schema)).root(), bytes, {shows_logical_types});
  return read ? json : read.error().message;
}

std::string in_record(std::string_view type) {
  return fmt::format(R"({{"type":"record","name":"R","fields":[{{"name":"v","type":{}}}]}})", type);
}

TEST(AvroValues, HaveTheBytesThatTheSpecificationGivesAndComeBack) {
  const std::tuple<const char*, const char*, const char*> examples[] = {
      {R"("long")", "0", "00"},
      {R"("long")", "-64", "7f"},
      {R"("long")", "64", "8001"},
      {R"("long")", "-9223372036854775808", "ffffffffffffffffff01"},
      {R"("int")", "2147483647", "feffffff0f"},
      {R"("boolean")", "true", "01"},
      {R"("string")", R"("foo")", "06666f6f"},
      {R"("bytes")", R"("AP8=")", "0400ff"},
      {R"("float")", "1.5", "0000c03f"},
      {R"("double")", "-0", "0000000000000080"},
      {R"("double")", "5e-324", "0100000000000000"},
      {R"("double")", R"("NaN")", "000000000000f87f"},
      {R"("float")", R"("-Infinity")", "000080ff"},
      {R"({"type":"array","items":"long"})", "[3,27]", "04063600"},
      {R"({"type":"array","items":"long"})", "[]", "00"},
      {R"({"type":"map","values":"int"})", R"({"a":1})", "0202610200"},
      {R"(["null","string"])", "null", "00"},
      {R"(["null","string"])", R"("a")", "020261"},
      {R"(["string","null"])", "null", "02"},
  };
  JsonConverter converter;
  for (const auto& [type, value, hex] : examples) {
    const std::string json = fmt::format(R"({{"v":{}}})", value);
    std::string bytes;
    must(converter.append(bytes, must(Schema::parse(in_record(type))).root(), json));
    EXPECT_EQ(bytes, from_hex(hex)) << json;
    EXPECT_EQ(shown(in_record(type), from_hex(hex), false), json);
  }
}

TEST(AvroValues, ThatDoNotFitTheirTypeAreRefusedAndNotChanged) {
  const std::pair<const char*, const char*> examples[] = {
      {R"("int")", R"({"v":2147483648})"},
      {R"("long")", R"({"v":9223372036854775808})"},
      {R"("long")", R"({"v":1.5})"},
      {R"("long")", R"({"v":"1"})"},
      {R"("long")", R"({"v":null})"},
      {R"("long")", "{}"},
      {R"("float")", R"({"v":1e39})"},
      {R"("string")", R"({"v":1})"},
      {R"("bytes")", R"({"v":"?"})"},
      {R"(["null","long"])", R"({"w":1})"},
      {R"({"type":"array","items":"long"})", R"({"v":[[1]]})"},
  };
  JsonConverter converter;
  for (const auto& [type, json] : examples) {
    std::string bytes;
    EXPECT_THAT(support::error_of(converter.append(bytes, must(Schema::parse(in_record(type))).root(), json)),
                HasSubstr("does not fit"))
        << type << json;
  }
}

TEST(AvroValues, OfOtherProducersShowWhatTheirLogicalTypesMean) {
  const auto logical = [](std::string_view type, std::string_view name, std::string_view more = "") {
    return fmt::format(R"({{"type":"{}","logicalType":"{}"{}}})", type, name, more);
  };
  const std::string decimal = logical("bytes", "decimal", R"(,"precision":40,"scale":2)");
  EXPECT_EQ(shown(decimal, from_hex("04 04d2")), "12.34");
  EXPECT_EQ(shown(decimal, from_hex("02 ff")), "-0.01");
  EXPECT_EQ(shown(decimal, from_hex("12 ff0000000000000000")), "-184467440737095516.16");
  EXPECT_EQ(shown(logical("int", "date"), from_hex("01")), R"("1969-12-31")");
  EXPECT_EQ(shown(logical("long", "timestamp-millis"), from_hex("01")), R"("1969-12-31T23:59:59.999Z")");
  EXPECT_EQ(shown(logical("long", "local-timestamp-nanos"), from_hex("14")), R"("1970-01-01T00:00:00.00000001")");
  EXPECT_EQ(shown(logical("long", "timestamp-micros"), from_hex("feffffffffffffffff01")),
            R"("+294247-01-10T04:00:54.775807Z")");
  EXPECT_EQ(shown(logical("int", "time-millis"), from_hex("d00f")), R"("00:00:01")");
  EXPECT_EQ(shown(logical("int", "time-millis"), from_hex("01")), "-1");
  EXPECT_EQ(shown(logical("fixed", "uuid", R"(,"name":"U","size":16)"), from_hex("000102030405060708090a0b0c0d0e0f")),
            R"("00010203-0405-0607-0809-0a0b0c0d0e0f")");
  EXPECT_EQ(shown(R"({"type":"enum","name":"E","symbols":["A","B"]})", from_hex("02")), R"("B")");
  EXPECT_EQ(shown(R"({"type":"array","items":"int"})", from_hex("03 04 0204 02 06 00")), "[1,2,3]") << "two blocks";
}

TEST(AvroValues, ThatAreDamagedOrEndlessAreRefused) {
  const std::pair<const char*, const char*> damaged[] = {
      {R"("long")", ""},          {R"("long")", "0000"},  {R"("long")", "ffffffffffffffffff02"},
      {R"("int")", "8080808010"}, {R"("boolean")", "02"}, {R"("string")", "01"},
      {R"("string")", "0461"},    {R"(["null"])", "02"},  {R"({"type":"array","items":"int"})", "0202"}};
  for (const auto& [type, hex] : damaged)
    EXPECT_EQ(shown(type, from_hex(hex)), "its bytes do not fit the schema") << hex;
  EXPECT_THAT(shown(R"("string")", from_hex("02ff")), HasSubstr("not UTF-8"));
  EXPECT_THAT(shown(R"({"type":"array","items":"null"})", from_hex("feffffffffffffff7f00")),
              HasSubstr("times its size"));
  EXPECT_THAT(shown(in_record(R"(["null","R"])"), std::string(100'000, '\2')), HasSubstr("nests more than"));
  std::string huge;
  append_bytes(huge, std::string(1 << 20, '\1'));
  EXPECT_THAT(shown(R"({"type":"bytes","logicalType":"decimal","precision":9})", huge), HasSubstr("a decimal of more"));
}

TEST(AvroNames, ReplaceWhatAvroDoesNotAllow) {
  EXPECT_EQ(to_name("order_id", Naming::kEscape), "order_id");
  EXPECT_EQ(to_name("1st é-😀", Naming::kEscape), "_1st_u0020_u00e9_u002d_ud83d_ude00");
  EXPECT_EQ(to_name("1st é-😀", Naming::kUnderscore), "_1st_____");
  EXPECT_EQ(to_name("1a_名", Naming::kEscapeAlsoOwn), "_u0031a_u005f_u540d");
  EXPECT_EQ(to_full_name("eu-shop.public.2024", Naming::kUnderscore), "eu_shop.public._2024");
  ColumnFields fields(Naming::kUnderscore);
  must(fields.add("a-b", "int"));
  EXPECT_THAT(support::error_of(fields.add("a_b", "int")), HasSubstr("columns a-b and a_b would both be called a_b"));
}

/// Row stores and keyless tables compare values by their text.
TEST(AvroFloats, AreSpelledAsPostgresSpellsThem) {
  const auto server = support::start_shop_server();
  support::Database database(server->url("shop"));
  std::mt19937_64 random(support::test_seed());
  std::vector<std::string> doubles = {"1e23", "9007199254740993", "1e15", "1e14", "1e-4", "1e-5", "0", "-0", "NaN"};
  std::vector<std::string> floats = {"33554448", "1e6", "1e5", "1e-45", "3.4028235e38", "-Infinity"};
  for (int power = -1074; power <= 1023; ++power) doubles.push_back(fmt::format("{}", std::ldexp(1.0, power)));
  for (int power = -149; power <= 127; ++power) floats.push_back(fmt::format("{}", std::ldexp(1.0F, power)));
  for (int round = 0; round < 5000; ++round) {
    doubles.push_back(fmt::format("{}", std::bit_cast<double>(random())));
    floats.push_back(fmt::format("{}", std::bit_cast<float>(static_cast<uint32_t>(random()))));
    // Ties are among the round numbers that are a little too large to be exact.
    doubles.push_back(fmt::format("{}e{}", random() >> (10 + random() % 50), random() % 24));
    floats.push_back(fmt::format("{}e{}", random() >> (38 + random() % 24), random() % 12));
  }
  const auto compare = [&]<typename Real>(const std::vector<std::string>& texts, const char* type, Real) {
    const base::pg::Rows rows = database(fmt::format("select unnest('{{{}}}'::{}[])", base::join(texts, ","), type));
    for (int row = 0; row < rows.size(); ++row)
      ASSERT_EQ(float_text(base::parse_number<Real>(rows.view(row, 0)).value()), rows.view(row, 0)) << type;
  };
  compare(doubles, "float8", 0.0);
  compare(floats, "float4", 0.0F);
}

}  // namespace
}  // namespace schemas::avro
