#include <gmock/gmock.h>

#include "sinks/clickhouse/client.h"
#include "sinks/clickhouse/insert_plan.h"
#include "sinks/clickhouse/value_decoder.h"
#include "tests/support/expect.h"
#include "tests/support/tables.h"

namespace sinks::clickhouse {
namespace {

using schemas::Cell;
using schemas::ValueKind;
using support::error_of;
using support::must;
using testing::HasSubstr;
using Scalar = ColumnType::Scalar;

/// The value as it is read back, or the error.
std::string stored_as(const ColumnType& type, std::string_view text, YearRange years = {}) {
  const base::Result<std::string> bytes = ValueEncoder(years).encode(type, Cell::of(text));
  return bytes ? postgres_text(type, *bytes).value() : bytes.error().message;
}

schemas::TableSchema orders_shape() {
  return {.name = {"public", "orders"},
          .version = 1,
          .columns = {{"id", "integer", ValueKind::kInteger},
                      {"at", "timestamp with time zone", ValueKind::kTimestampTz},
                      {"tags", "text[]", ValueKind::kText, ','},
                      {"day(at)", "text"}},
          .key = {0},
          .oid = 1,
          .identities = {{1}, {2}, {3}, {4}}};
}

keyed::Copy copy_of(const schemas::TableSchema& shape, const TableChoices& choices = {}) {
  return {"00000000000a", shape, must(lay_out_table(shape, "orders", choices))};
}

TEST(ClickHouseValue, IsNeverRoundedOrCut) {
  const ColumnType amount{Scalar::kDecimal, 5, 2};
  EXPECT_EQ(stored_as(amount, "-999.990"), "-999.99");
  EXPECT_EQ(stored_as(amount, "000007"), "7.00");
  for (const char* text : {"1000", "0.001", "42949672.96", "1e2", "", "-", "Infinity"})
    EXPECT_THAT(stored_as(amount, text), HasSubstr("cannot hold")) << text;
  EXPECT_EQ(stored_as({Scalar::kMoney, 19, 2}, "-$92,233,720,368,547,758.08"), "-92233720368547758.08");
  EXPECT_THAT(stored_as({Scalar::kInt16}, "32768"), HasSubstr("cannot hold 32768 as Int16"));
}

TEST(ClickHouseValue, MustBeInTheYearsOfAnOlderServer) {
  EXPECT_EQ(stored_as({Scalar::kDate}, "2299-12-31", kNarrowYears), "2299-12-31");
  EXPECT_THAT(stored_as({Scalar::kDate}, "2300-01-01", kNarrowYears), HasSubstr("only the years 1900 to 2299"));
  EXPECT_EQ(stored_as({Scalar::kDateTime}, "1900-01-01T00:00:00Z", kNarrowYears), "1900-01-01 00:00:00.000000+00");
  EXPECT_THAT(stored_as({Scalar::kDateTime}, "1900-01-01 00:00:00+01", kNarrowYears), HasSubstr("only the years"));
}

TEST(ClickHouseValue, HasPostgresSpellingAsText) {
  const ColumnType times = ColumnType::as_text({"at", "timestamptz[]", ValueKind::kTimestampTz, ','});
  const std::string printed = R"({{"2024-01-02 03:04:05+00",NULL},{infinity,"0044-03-15 00:00:00+00 BC"}})";
  EXPECT_EQ(stored_as(times, printed), printed);
  EXPECT_EQ(stored_as(times, R"({{2024-01-02T03:04:05Z,NULL},{"infinity","0044-03-15 00:00:00+00 BC"}})"), printed);
  const ColumnType texts = ColumnType::as_text({"tags", "text[]", ValueKind::kText, ','});
  EXPECT_EQ(stored_as(texts, R"({"a","null","","b\"","c,d"})"), R"({a,"null","","b\"","c,d"})");
}

TEST(ClickHouseLayout, EndsTheSortKeyWithTheKey) {
  const StoredTable table = StoredTable::of(copy_of(orders_shape(), {{"day(at)"}, "month(at)"}));
  EXPECT_EQ(table.sort_key_list(), "c4, c2, c1");
  EXPECT_EQ(table.partition_key, "toYYYYMM(c2)");
  EXPECT_EQ(StoredTable::of(copy_of(orders_shape(), {.partition_by = "day(at)"})).partition_key, "c4");
  EXPECT_EQ(StoredTable::of(copy_of(orders_shape(), {{"id"}, "year(at)"})).sort_key_list(), "c1, c2");
}

TEST(ClickHouseLayout, RefusesWhatItCannotKeep) {
  schemas::TableSchema shape = orders_shape();
  const auto error_for = [&](const TableChoices& choices) { return error_of(lay_out_table(shape, "orders", choices)); };
  EXPECT_THAT(error_for({{"id desc"}}), HasSubstr("`order_by` names column id desc"));
  EXPECT_THAT(error_for({{"tags"}}), HasSubstr("is an array"));
  EXPECT_THAT(error_for({.partition_by = "id % 4"}), HasSubstr("none of its columns"));
  EXPECT_THAT(error_for({.partition_by = "month"}), HasSubstr("none of its columns"));
  EXPECT_THAT(error_for({.partition_by = "month(id)"}), HasSubstr("which is Int32"));
  EXPECT_THAT(error_for({.partition_by = "at"}), HasSubstr("a partition for each value"));
  EXPECT_THAT(error_for({.partition_by = "month(at)", .as_text = {"at"}}), HasSubstr("which is String"));
  EXPECT_THAT(error_of(lay_out_table(shape, "_waltide_state", {})), HasSubstr("the sink's own"));
  shape.columns[3].name = "tags__is_null";
  EXPECT_THAT(error_for({}), HasSubstr("whether array tags is NULL"));
  EXPECT_EQ(error_for({.as_text = {"tags"}}), "no error");
}

TEST(ClickHouseLayout, IsAlteredOnlyIfTheRowsStayRight) {
  schemas::TableSchema before = orders_shape();
  schemas::TableSchema after = before;
  after.columns.push_back({"until", "date", ValueKind::kDate});
  after.identities.push_back({.number = 5, .missing_value = "2030-01-01"});
  EXPECT_TRUE(can_alter_table(copy_of(before), copy_of(after)));
  EXPECT_FALSE(can_alter_table(copy_of(before), copy_of(after, {{"until"}})));
  EXPECT_FALSE(can_alter_table(copy_of(before), copy_of(before, {.as_text = {"at"}})));
  EXPECT_FALSE(
      can_alter_table(copy_of(before, {.partition_by = "year(at)"}), copy_of(before, {.partition_by = "month(at)"})));
  after.identities.back().missing_value = "infinity";
  EXPECT_FALSE(can_alter_table(copy_of(before), copy_of(after)));
  before.identities = after.identities = {};
  EXPECT_FALSE(can_alter_table(copy_of(after), copy_of(before)));
}

TEST(ClickHouseInsert, RemovesARejectedRowUnlessItCouldNeverBeThere) {
  const std::vector<Cell> good = support::small_row("123");
  const std::vector<Cell> bad = support::small_row("12x");
  const std::vector<Cell> bad_key = support::small_row("x23");
  const InsertPlan plan("db", copy_of(support::small_table()));
  ValueEncoder encoder({});
  std::vector<keyed::Rejection> rejections;
  EXPECT_EQ(plan.encode({{{.row = bad}}}, encoder, rejections).body,
            plan.encode({{{.removes = true, .row = good}}}, encoder, rejections).body);
  EXPECT_EQ(plan.encode({{{.row = bad_key}, {.removes = true, .row = bad_key}}}, encoder, rejections).body, "");
  EXPECT_THAT(rejections, testing::ElementsAre(testing::Field(&keyed::Rejection::column, "b"),
                                               testing::Field(&keyed::Rejection::column, "id")));
}

TEST(ClickHouseUrl, NamesTheDatabaseAndIsNeverRepeated) {
  const ServerUrl url = must(ServerUrl::parse("https://u:p%2Fw@[::1]:8443/my%20db/"));
  EXPECT_EQ(url.base, "https://u:p%2Fw@[::1]:8443");
  EXPECT_EQ(url.database, "my db");
  EXPECT_EQ(must(ServerUrl::parse("http://host")).database, "default");
  for (const char* text :
       {"clickhouse://u:hush@host:9000/db", "http://host/db?password=hush", "http://u:hush@host/a/b", "hush"})
    EXPECT_THAT(error_of(ServerUrl::parse(text)), testing::AllOf(HasSubstr("Fix: "), testing::Not(HasSubstr("hush"))));
}

TEST(ClickHouseError, IsRetriedUnlessItIsKnownToLast) {
  const auto error_for = [](int status, const char* body) { return error_of_reply({.status = status, .body = body}); };
  EXPECT_EQ(error_for(500, "Code: 252. DB::Exception: Too many parts").kind, base::ErrorKind::kTransient);
  EXPECT_EQ(error_for(404, "Code: 60. DB::Exception: Table a.b does not exist").kind, base::ErrorKind::kTransient);
  EXPECT_EQ(error_for(500, "Code: 497. DB::Exception: Not enough privileges").kind, base::ErrorKind::kPermanent);
  EXPECT_EQ(error_for(502, "<html>").kind, base::ErrorKind::kTransient);
  EXPECT_THAT(error_for(400, "Port 9000 is for clickhouse-client program").fix, HasSubstr("8123"));
}

}  // namespace
}  // namespace sinks::clickhouse
