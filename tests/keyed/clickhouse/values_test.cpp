#include "base/text/text.h"
#include "tests/keyed/clickhouse/clickhouse_rig.h"

namespace keyed_tests {
namespace {

struct TypedValue {
  std::string type;
  std::string value;
  std::string stored_type;
  std::string shown;  ///< As ClickHouse prints it, if not as `value`.
};

std::vector<TypedValue> typed_values() {
  const std::string nines(38, '9');
  return {
      {"boolean", "true", "Nullable(Bool)"},
      {"smallint", "-32768", "Nullable(Int16)"},
      {"integer", "2147483647", "Nullable(Int32)"},
      {"bigint", "-9223372036854775808", "Nullable(Int64)"},
      {"real", "1e-45", "Nullable(Float32)"},
      {"real", "NaN", "Nullable(Float32)", "nan"},
      {"float8", "-Infinity", "Nullable(Float64)", "-inf"},
      {"float8", "0.30000000000000004", "Nullable(Float64)"},
      {"numeric(9,2)", "-9999999.99", "Nullable(Decimal(9, 2))"},
      {"numeric(18)", "999999999999999999", "Nullable(Decimal(18, 0))"},
      {"numeric(38,38)", "-0." + nines, "Nullable(Decimal(38, 38))"},
      {"numeric(76,38)", "-" + nines + "." + nines, "Nullable(Decimal(76, 38))"},
      {"numeric(3,-2)", "12300", "Nullable(Decimal(5, 0))"},
      {"numeric(2,4)", "0.0012", "Nullable(Decimal(4, 4))"},
      {"numeric(77,1)", "1.5", "Nullable(String)"},
      {"numeric", "NaN", "Nullable(String)"},
      {"money", "-1234567.89", "Nullable(Decimal(19, 2))"},
      {"price", "4.25", "Nullable(Decimal(6, 2))"},
      {"date", "1900-01-01", "Nullable(Date32)"},
      {"date", "9999-12-31", "Nullable(Date32)"},
      {"timestamp", "0001-01-01 00:00:00.000001", "Nullable(DateTime64(6, 'UTC'))"},
      {"timestamptz", "1970-01-01 01:59:59.999999+02", "Nullable(DateTime64(6, 'UTC'))", "1969-12-31 23:59:59.999999"},
      {"uuid", "00112233-4455-6677-8899-aabbccddeeff", "Nullable(UUID)"},
      {"bytea", "\\x4142", "Nullable(String)", "AB"},
      {"mood", "glad", "LowCardinality(Nullable(String))"},
      {"char(3)", "a  ", "Nullable(String)"},
      {"jsonb", R"({"a": [1.10, null]})", "Nullable(String)"},
      {"time", "24:00:00", "Nullable(String)"},
      {"interval", "1 day 02:00:00", "Nullable(String)"},
      {"inet", "10.0.0.0/8", "Nullable(String)"},
      {"int[]", "{1,NULL,-3}", "Array(Nullable(Int32))", "[1,NULL,-3]"},
      {"int[]", "{}", "Array(Nullable(Int32))", "[]"},
      {"text[]", R"({"NULL",NULL,"","a,\"}"})", "Array(Nullable(String))", R"(['NULL',NULL,'','a,"}'])"},
      {"bool[]", "{t,f}", "Array(Nullable(Bool))", "[true,false]"},
      {"bytea[]", R"({"\\x41"})", "Array(Nullable(String))", "['A']"},
      {"price[]", "{1.5}", "Array(Nullable(Decimal(6, 2)))", "[1.5]"},
      {"mood[]", "{glad}", "Array(Nullable(String))", "['glad']"},
      {"box[]", "{(1,1),(0,0);(2,2),(1,1)}", "Array(Nullable(String))", "['(1,1),(0,0)','(2,2),(1,1)']"},
      {"timestamptz[]", R"({"2024-02-29 12:00:00+00"})", "Array(Nullable(DateTime64(6, 'UTC')))",
       "['2024-02-29 12:00:00.000000']"},
  };
}

class QuickClickHouseValues : public ClickHouseRig {
 protected:
  QuickClickHouseValues() { source("create type mood as enum ('glad'); create domain price as numeric(6,2)"); }

  /// Adds a column for each value, with that as its default.
  void add_columns(const std::string& table, const std::vector<TypedValue>& values) {
    std::vector<std::string> commands;
    commands.reserve(values.size());
    for (const TypedValue& each : values)
      commands.push_back(fmt::format("add v{} {} default '{}'", commands.size(), each.type, each.value));
    source(fmt::format("alter table {} {}", table, base::join(commands, ", ")));
  }

  void expect_row(const std::string& table, int id, const std::vector<TypedValue>& values) {
    std::vector<std::string> columns;
    columns.reserve(values.size());
    for (size_t at = 0; at < values.size(); ++at)
      columns.push_back(fmt::format("toTypeName(v{0}), toString(v{0})", at));
    const std::string line = clickhouse.query(
        fmt::format("select {} from analytics.{} where id = {} format TSVRaw", base::join(columns, ", "), table, id));
    const std::vector<std::string_view> fields = base::split(line, '\t');
    ASSERT_EQ(fields.size(), 2 * values.size());
    for (size_t at = 0; at < values.size(); ++at) {
      EXPECT_EQ(fields[2 * at], values[at].stored_type) << values[at].type;
      EXPECT_EQ(fields[2 * at + 1], values[at].shown.empty() ? values[at].value : values[at].shown)
          << values[at].type << " in row " << id << " of " << table;
    }
  }
};

TEST_F(QuickClickHouseValues, ArriveWhenCopiedStreamedOrAddedAsDefaults) {
  const std::vector<TypedValue> values = typed_values();
  std::vector<TypedValue> defaults = values;
  std::erase_if(defaults, [](const TypedValue& each) {
    return each.value.starts_with("9999-") || each.value.starts_with("0001-");
  });
  source("create table copied (id int primary key); create table altered (id int primary key)");
  add_columns("copied", values);
  source("insert into copied values (1); insert into altered values (1)");
  start();
  await_result("select count() from analytics.altered", "1");
  const std::string table = clickhouse.stored_table("altered");

  add_columns("altered", defaults);
  source("alter table altered add tags text[]");
  source("insert into copied values (2); insert into altered values (2)");
  source("insert into copied select (jsonb_populate_record(null::copied, '{\"id\": 3}')).*");
  await_result("select (select count() from analytics.copied), (select count() from analytics.altered)", "3\t2");

  expect_row("copied", 1, values);
  expect_row("copied", 2, values);
  expect_row("altered", 1, defaults);
  EXPECT_EQ(clickhouse.stored_table("altered"), table);
  EXPECT_EQ(clickhouse.query("select v31__is_null, tags__is_null from analytics.altered where id = 1"), "false\ttrue");
  EXPECT_EQ(clickhouse.query("select id, v0, v31, v31__is_null from analytics.copied where id > 1 order by id"),
            "2\ttrue\t[]\tfalse\n3\t\\N\t[]\ttrue");
  expect_verified();
}

using ClickHouseValues = ClickHouseRig;

TEST_F(ClickHouseValues, ThatDoNotFitAreNamedAndCanBeKeptAsText) {
  source("create table odd (id int primary key, amount numeric(5,2), day date, at timestamptz, grid int[])");
  source("insert into odd select n, 1 from generate_series(1, 8) n");
  start();
  await_result("select count() from analytics.odd", "8");
  source("update odd set amount = 'NaN' where id = 1");
  EXPECT_THAT(table_failure("public.odd"),
              testing::AllOf(HasSubstr("public.odd"), HasSubstr(R"({"id":1})"), HasSubstr("column amount"),
                             HasSubstr("cannot hold NaN as Decimal(5, 2)")));
  source(R"(update odd set day = 'infinity' where id = 2; update odd set day = '0044-03-15 BC' where id = 3;
            update odd set at = '10000-01-01Z' where id = 4; update odd set at = '-infinity' where id = 5;
            update odd set grid = '{{1},{2}}' where id = 6; update odd set grid = '[0:0]={1}' where id = 7)");
  await_result("select id from analytics.odd", "8");

  stop();
  choose("as_text: {odd: [amount, day, at, grid]}");
  launch();
  await_result("select coalesce(grid, at, day, amount) from analytics.odd order by id",
               "NaN\ninfinity\n0044-03-15 BC\n10000-01-01 00:00:00+00\n-infinity\n{{1},{2}}\n[0:0]={1}\n1.00");
  source("update odd set at = '2024-01-02 03:04:05Z' where id = 8");
  await_result("select at from analytics.odd where id = 8", "2024-01-02 03:04:05+00");
  expect_verified();
}

TEST_F(ClickHouseValues, OfAnyTypeCanBeInTheKey) {
  source(R"(create table keys (a uuid, b timestamp, c bytea, d numeric(20,2), e timestamptz[], f bool, g float8, h date,
                               count int, primary key (h, g, f, e, d, c, b, a));
            insert into keys select gen_random_uuid(), '1950-01-01 01:02:03.4', '\x00ff27', -n, '{2024-01-01Z}', true, 0.1,
                                    '2024-02-29', n from generate_series(1, 3) n)");
  start();
  await_result("select sum(count) from analytics.keys", "6");
  source("update keys set count = 10 where count = 1; delete from keys where count = 2");
  await_result("select sum(count) from analytics.keys", "13");
  expect_verified();

  const std::string table = clickhouse.stored_table("keys");
  clickhouse.query(fmt::format("insert into {0} select * replace (0 as c9) from {0} final where c4 = -3", table));
  await_result("select sum(count) from analytics.keys", "10");
  const base::Finished verified = verify();
  EXPECT_EQ(verified.status, 1);
  EXPECT_THAT(verified.output, testing::AllOf(HasSubstr("-3.00"), Not(HasSubstr("-1.00"))));
}

}  // namespace
}  // namespace keyed_tests
