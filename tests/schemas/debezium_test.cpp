#include <gmock/gmock.h>

#include "schemas/formats/debezium/connect_schema.h"
#include "schemas/formats/debezium/decoder.h"
#include "schemas/formats/debezium/encoder.h"
#include "schemas/formats/debezium/event_format.h"
#include "schemas/formats/debezium/fields.h"
#include "schemas/formats/debezium/values.h"
#include "schemas/formats/registry.h"
#include "tests/support/expect.h"
#include "tests/support/tables.h"

// The expected values of the types that tests/interop/debezium has are what Debezium 3.7 wrote for them.
namespace schemas::debezium {
namespace {

using base::Json;
using support::must;
using support::small_row;
using testing::ElementsAre;

const std::vector<UserType> kTypes = {
    {UserType::Kind::kDomain, "My Types", "pri\"ce", {"numeric(8,2)"}},
    {UserType::Kind::kExtension, "public", "hstore", {"hstore"}},
    {UserType::Kind::kExtension, "public", "geometry", {"postgis"}},
    {UserType::Kind::kExtension, "public", "vector", {"vector"}},
};

struct Sample {
  std::string type;
  std::string text;
  std::string json;
};

void expect_values(const Format& format, const std::vector<Sample>& samples) {
  for (const auto& [type, text, json] : samples) {
    std::string written;
    append_value(written, type_of(type, kTypes), format, text);
    EXPECT_EQ(written, json) << type << " " << text;
  }
}

// Kafka Connect refuses a null in a required field.
TEST(DebeziumValues, AnOldRowHasAZeroForARequiredColumnThatTheWalLacks) {
  const std::vector<std::pair<std::string, std::string>> zeros = {
      {"date", "0"},
      {"time without time zone", "0"},
      {"time with time zone", R"("00:00:00Z")"},
      {"timestamp without time zone", "0"},
      {"timestamp with time zone", R"("1970-01-01T00:00:00Z")"},
      {"interval", "0"},
      {"integer", "0"},
      {"text", R"("")"},
  };
  for (const auto& [type, zero] : zeros) {
    TableSchema table{.columns = {{"value", type}}};
    table.objects = std::vector<SchemaObject>{{SchemaObject::Kind::kNotNull, "value"}};
    EXPECT_EQ(fields_of(table, {}).at(0).filler, zero) << type;
  }
}

TEST(DebeziumValues, FollowTheDefaultMapping) {
  expect_values(
      {}, {
              {"real", "1e+10", "1.0E10"},
              {"real", "100", "100.0"},
              {"double precision", "0.001", "0.001"},
              {"double precision", "1e-05", "1.0E-5"},
              {"double precision", "12345678.9", "1.23456789E7"},
              {"double precision", "-0", "-0.0"},
              {"double precision", "-Infinity", R"("-Infinity")"},
              {"numeric(12,2)", "12.34", R"("BNI=")"},
              {"numeric(12,2)", "-1.28", R"("gA==")"},
              {"numeric(12,2)", "-1.29", R"("/38=")"},
              {"numeric(12,2)", "NaN", "null"},
              {"numeric(30,0)", "123456789012345678901234567890", R"("AY7pD/bDc+DuTj8K0g==")"},
              {"numeric(30,0)", "-18446744073709551616", R"("/wAAAAAAAAAA")"},
              {"numeric", "1.50", R"({"scale":1,"value":"Dw=="})"},
              {"numeric", "100", R"({"scale":0,"value":"ZA=="})"},
              {"numeric", "0.000", R"({"scale":0,"value":"AA=="})"},
              {"money", "$1,234.56", R"("AeJA")"},
              {"money", "-$0.05", R"("+w==")"},
              {R"("My Types"."pri""ce")", "1.28", R"("AIA=")"},
              {"text", "\"\b\x1f/é😀", R"("\"\b\u001F/é\uD83D\uDE00")"},
              {"bytea", "\\x00fbff10", R"("APv/EA==")"},
              {"bit(1)", "1", "true"},
              {"bit(10)", "1000000011", R"("AwI=")"},
              {"bit varying(20)", "000000000101", R"("BQ==")"},
              {"date", "0044-03-15 BC", "-735160"},
              {"date", "infinity", "2146033979"},
              {"time(3) without time zone", "24:00:00", "86400000"},
              {"time with time zone", "01:00:00+05:30", R"("19:30:00Z")"},
              {"timestamp without time zone", "1969-12-31 23:59:59.9995", "-500"},
              {"timestamp(0) without time zone", "12345-01-02 03:04:05", "327403479845000"},
              {"timestamp(3) with time zone", "2024-02-29 10:34:56.7+00", R"("2024-02-29T10:34:56.700Z")"},
              {"timestamp with time zone", "0044-03-15 10:00:00+00 BC", R"("-0043-03-15T10:00:00.000000Z")"},
              {"interval", "1 year 2 mons 3 days 04:05:06.78", "37091106780000"},
              {"interval day to second(3)", "-1 years -2 mons +3 days -04:05:06.5", "-36572706500000"},
              {"public.hstore", R"("a"=>"1", "m"=>NULL, "zz"=>"x,y")", R"("{\"zz\":\"x,y\",\"a\":\"1\",\"m\":null}")"},
              {"point", "(1.5,-2)", R"({"x":1.5,"y":-2.0,"wkb":"AQEAAAAAAAAAAAD4PwAAAAAAAADA","srid":null})"},
              {"text[]", R"({a,"b c","","NULL",NULL,"q\"\\"})", R"(["a","b c","","NULL",null,"q\"\\"])"},
              {"integer[]", "[0:1]={5,6}", "[5,6]"},
              {"integer[]", "{}", "[]"},
              {"integer[]", "{{1},{2}}", "null"},
              {"public.geometry(Point,4326)", "0101000020E6100000",
               R"({"wkb":"AQEAACDmEAAA","srid":4326,"extensions":null})"},
              {"public.vector(2)", "[1,0.5]", "[1.0,0.5]"},
          });
}

TEST(DebeziumValues, FollowTheModes) {
  expect_values({.decimals = Format::Decimals::kDouble,
                 .times = Format::Times::kAdaptiveTimeMicroseconds,
                 .binaries = Format::Binaries::kBase64UrlSafe,
                 .intervals = Format::Intervals::kString,
                 .hstores = Format::Hstores::kMap},
                {{"numeric", "123456789012345678901234567890", "1.2345678901234568E29"},
                 {"numeric", "NaN", R"("NaN")"},
                 {"time(0) without time zone", "12:34:56", "45296000000"},
                 {"timestamp(0) without time zone", "2024-02-29 12:34:56", "1709210096000"},
                 {"bytea", "\\x00fbff10", R"("APv_EA==")"},
                 {"interval", "-1 years -2 mons +3 days -04:05:06.5", R"("P-1Y-2M3DT-4H-5M-6.5S")"},
                 {"public.hstore", R"("a"=>"1")", R"({"a":"1"})"}});
  expect_values(
      {.decimals = Format::Decimals::kString, .times = Format::Times::kConnect, .binaries = Format::Binaries::kHex},
      {{"numeric", "-Infinity", R"("NEGATIVE_INFINITY")"},
       {"money", "-$0.05", R"("-0.05")"},
       {"timestamp without time zone", "1969-12-31 23:59:59.9995", "-1"},
       {"bytea", "\\x00fbff10", R"("00fbff10")"}});
  expect_values({.times = Format::Times::kIsoString},
                {{"date", "2024-02-29", R"("2024-02-29Z")"},
                 {"timestamp without time zone", "2024-02-29 12:34:56.78", R"("2024-02-29T12:34:56.78Z")"}});
  expect_values({.times = Format::Times::kNanoseconds},
                {{"time without time zone", "04:05:06", "14706000000000"},
                 {"timestamp without time zone", "1500-03-01 00:00:00", "null"}});
}

TEST(DebeziumFormat, NamesTopicsAsDebeziumDoes) {
  EXPECT_EQ(Format{"a"}.topic_of({"Sales Dept", "Café-Orders$😀"}), "a.Sales_Dept.Caf_-Orders___");
}

TEST(DebeziumSchemas, AreLoggedAsTheFirstReleaseLoggedThem) {
  TableSchema table = support::small_table();
  EXPECT_EQ(must(decode_schema(encode_schema(table))).format, TableFormat());
  EXPECT_EQ(must(format_of(table))->name(), "waltide");

  DebeziumFormat(Format{"shop"}).mark_schema(table, nullptr);
  const Json logged = must(Json::parse(encode_schema(table)));
  EXPECT_EQ(logged["debezium"].text(), key_record(table, Format{"shop"}, nullptr));
  EXPECT_FALSE(logged.has("event_format"));
  EXPECT_EQ(must(format_of(must(decode_schema(logged.dump())))), &format_kind());

  table.format = {"later", "{}"};
  EXPECT_THAT(support::error_of(format_of(must(decode_schema(encode_schema(table))))),
              testing::HasSubstr("`format: later`, which this release cannot read"));
}

class DebeziumRecords : public testing::Test {
 protected:
  /// Each record as its sub-index, key, op and rows, and then the rows that a hook's rules see.
  std::vector<std::string> encode(Op op, std::string_view before, std::string_view after,
                                  std::string_view sent_before) {
    table.format.state = key_record(table, format, nullptr);
    const std::vector<Cell> old_row = small_row(before);
    const WalDetail wal{
        .full_identity = !sent_before.contains('?'), .before = small_row(sent_before), .after = small_row(after)};
    Event event{.stamp = {.position = {1, Lsn(16), 1}, .op = op}, .wal = &wal};
    if (!before.empty()) event.before = old_row;
    if (!after.empty()) event.after = wal.after;
    std::vector<std::string> lines;
    must(Encoder(table, format, "shop", "db").encode(event, 0, [&](const Stamp& stamp, const schemas::Record& record) {
      lines.push_back(
          fmt::format("{} {} {}", stamp.position.sub, record.key, stamp.tombstone ? "tombstone" : describe(record)));
      EXPECT_EQ(record.value.empty(), stamp.tombstone);
      return base::Result<>();
    }));
    return lines;
  }

  std::string describe(const schemas::Record& record) {
    const Json whole = must(Json::parse(record.value));
    const Json& value = format.value_schemas ? whole["payload"] : whole;
    base::Arena arena;
    const DecodedEvent seen = must(make_decoder()->decode(record.value, record.headers.back().value, table, arena));
    EXPECT_THAT(std::string(seen.id), testing::StartsWith("shop-0000000000000010-1"));
    return fmt::format("{} {} {} | {}", value["op"].text(), value["before"].dump(), value["after"].dump(),
                       support::small_text({seen.before.value_or(Row()), seen.after.value_or(Row())}));
  }

  TableSchema table = support::small_table();
  Format format{"shop"};
};

TEST_F(DebeziumRecords, AnUpdateShowsWhatTheWalHasWhileHooksSeeMore) {
  EXPECT_THAT(encode(Op::kUpdate, "12-", "13-", "1??"),
              ElementsAre(R"(0 {"id":1} u null {"id":1,"a":3,"b":null} | 12- 13-)"));
  const std::string whole = R"(0 {"id":1} u {"id":1,"a":2,"b":null} {"id":1,"a":3,"b":null} | 12- 13-)";
  EXPECT_THAT(encode(Op::kUpdate, "12-", "13-", "12-"), ElementsAre(whole));
  format.whole_rows = format.value_schemas = true;
  EXPECT_THAT(encode(Op::kUpdate, "12-", "13-", "1??"), ElementsAre(whole));
  EXPECT_THAT(encode(Op::kUpdate, "1?-", "13-", "1??"),
              ElementsAre(R"(0 {"id":1} u null {"id":1,"a":3,"b":null} | 1?- 13-)"));
}

TEST_F(DebeziumRecords, AKeyChangeIsThreeAndAMadeUpValueIsNeverTakenForARealOne) {
  table.objects = std::vector<SchemaObject>{{SchemaObject::Kind::kNotNull, "a"},
                                            {SchemaObject::Kind::kDefault, "b", "'-5'::integer"}};
  EXPECT_THAT(encode(Op::kUpdate, "1??", "234", "1??"),
              ElementsAre(R"(0 {"id":1} d {"id":1,"a":0,"b":-5} null | 1?? )", R"(1 {"id":1} tombstone)",
                          R"(2 {"id":2} c null {"id":2,"a":3,"b":4} | 1?? 234)"));
  format.tombstones = false;
  EXPECT_THAT(encode(Op::kDelete, "178", "", "1??"), ElementsAre(R"(0 {"id":1} d {"id":1,"a":0,"b":-5} null | 178 )"));
}

TEST_F(DebeziumRecords, HooksSeeWhatTheFormatRoundsOrLeavesOut) {
  table.columns[1] = {"a", "numeric(4,1)", ValueKind::kNumeric};
  table.columns[2] = {"b", "pg_lsn"};
  EXPECT_THAT(encode(Op::kInsert, "", "123", ""), ElementsAre(R"(0 {"id":1} c null {"id":1,"a":"FA=="} | 123)"));
  table.columns[2] = {"b", "text"};
  EXPECT_THAT(encode(Op::kUpdate, "1??", "1-?", "1??"),
              ElementsAre(R"(0 {"id":1} u null {"id":1,"a":null,"b":"__debezium_unavailable_value"} | 1?? 1-?)"));
}

TEST_F(DebeziumRecords, AKeylessTableHasNoKeysAndTruncatesAreOptional) {
  table.key.clear();
  EXPECT_THAT(encode(Op::kUpdate, "123", "223", "123"),
              ElementsAre(R"(0  u {"id":1,"a":2,"b":3} {"id":2,"a":2,"b":3} | 123 223)"));
  EXPECT_THAT(encode(Op::kTruncate, "", "", ""), testing::IsEmpty());
  format.truncates = true;
  EXPECT_THAT(encode(Op::kTruncate, "", "", ""), ElementsAre("0  t null null | "));
}

TEST_F(DebeziumRecords, AKeysBytesOutlastANewDefaultButNotANewMode) {
  format.key_schemas = true;
  table.objects =
      std::vector<SchemaObject>{{SchemaObject::Kind::kDefault, "id", "nextval('public.t_id_seq'::regclass)"}};
  table.format.state = key_record(table, format, nullptr);
  EXPECT_EQ(Encoder(table, format, "shop", "db").key_of(small_row("7--")),
            R"({"schema":{"type":"struct","fields":[{"type":"int32","optional":false,"default":0,"field":"id"}],)"
            R"("optional":false,"name":"shop.public.t.Key"},"payload":{"id":7}})");
  TableSchema later = table;
  later.objects.reset();
  EXPECT_EQ(key_record(later, format, &table), table.format.state);

  format.decimals = Format::Decimals::kString;
  EXPECT_TRUE(keeps_keys(table, format));
  table.columns[0].type = "numeric(4,0)";
  table.format.state = key_record(table, format, &later);
  format.decimals = Format::Decimals::kDouble;
  EXPECT_FALSE(keeps_keys(table, format));
}

}  // namespace
}  // namespace schemas::debezium
