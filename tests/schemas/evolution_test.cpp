#include "schemas/evolution.h"

#include <gtest/gtest.h>

#include "schemas/partition_bounds.h"
#include "schemas/type_name.h"
#include "tests/support/expect.h"
#include "tests/support/tables.h"

namespace schemas {
namespace {

TableSchema identified_table() {
  TableSchema table = support::small_table();
  table.oid = 9;
  table.identities = {{1, 23}, {2, 23}, {3, 23}};
  return table;
}

std::string mapped(const TableSchema& from, const TableSchema& to, std::string_view row) {
  const RowMapping mapping(from, to);
  const std::vector<Cell> cells = support::small_row(row);
  std::vector<Cell> result;
  result.reserve(mapping.size());
  for (size_t column = 0; column < mapping.size(); ++column) result.push_back(mapping.cell(cells, column));
  return support::small_text({result});
}

TEST(Evolution, AColumnIsItsNumberAndNotItsName) {
  const TableSchema before = identified_table();
  TableSchema after = before;
  std::swap(after.columns[1].name, after.columns[2].name);
  EXPECT_EQ(mapped(before, after, "123"), "123");
  after = before;
  after.identities[2] = {4, 23, "7"};
  EXPECT_EQ(mapped(before, after, "123"), "127");
  after.columns[1].type = "date";
  after.identities[1].type_oid = 1082;
  EXPECT_EQ(mapped(before, after, "123"), "1?7");
  EXPECT_FALSE(keeps_rows(before, after));
  EXPECT_EQ(support::must(decode_schema(encode_schema(after))), after);
}

TEST(Evolution, EachVersionLearnsTheOthersNames) {
  TableSchema before = identified_table();
  TableSchema after = before;
  after.columns[1].name = "c";
  add_names_from(before, after);
  add_names_from(after, before);
  EXPECT_EQ(after.renamed_columns, (std::map<std::string, std::string>{{"a", "c"}}));
  EXPECT_EQ(before.renamed_columns, (std::map<std::string, std::string>{{"c", "a"}}));
}

TEST(Evolution, ALabelIsFollowedUnlessItTakesAnothersName) {
  TableSchema before = identified_table();
  before.columns[1] = {"a", "public.state"};
  before.types = {{.schema = "public", .name = "state", .parts = {"1", "2"}, .label_oids = {10, 11}}};
  TableSchema after = before;
  after.types[0].parts = {"1", "3"};
  EXPECT_EQ(mapped(before, after, "222"), "232");
  EXPECT_TRUE(keeps_rows(before, after));
  after.types[0].parts = {"2", "1"};
  EXPECT_FALSE(keeps_rows(before, after));
}

TEST(PartitionBounds, AreReadOnlyWhereValuesCanBeComparedWithoutTheDatabase) {
  TableSchema table = identified_table();
  table.columns[1] = {"a", "text"};
  table.columns[2] = {"b", "timestamp with time zone", ValueKind::kTimestampTz};
  const auto holds = [&](std::string_view bound, size_t column, std::string_view value) {
    const std::optional<ColumnBounds> bounds = ColumnBounds::parse(bound, table, column);
    EXPECT_TRUE(!bounds || decode_bounds(encode_bounds({*bounds})) == PartitionBounds{*bounds});
    return !bounds ? "unknown" : bounds->contains(value) ? "yes" : "no";
  };
  EXPECT_STREQ(holds("FOR VALUES FROM ('-5') TO (100)", 0, "20"), "yes");
  EXPECT_STREQ(holds("FOR VALUES FROM ('-5') TO (100)", 0, "100"), "no");
  EXPECT_STREQ(holds("FOR VALUES FROM (MINVALUE) TO (100)", 0, "-1000"), "yes");
  EXPECT_STREQ(holds("FOR VALUES IN ('it''s, (a)', NULL)", 1, "it's, (a)"), "yes");
  EXPECT_STREQ(holds("FOR VALUES FROM ('2026-01-01 00:00:00+00') TO (MAXVALUE)", 2, "2026-01-01T00:00:00.5Z"), "yes");
  EXPECT_STREQ(holds("FOR VALUES FROM ('a') TO ('m')", 1, "b"), "unknown");
  EXPECT_STREQ(holds("FOR VALUES WITH (modulus 2, remainder 0)", 0, "1"), "unknown");
  EXPECT_STREQ(holds("DEFAULT", 0, "1"), "unknown");
}

TEST(TypeName, AWiderTypesValueMayBeOneOfTheNarrower) {
  using Case = std::tuple<const char*, const char*, const char*>;
  for (const auto& [type, fitting, other] :
       {Case{"smallint", "-32768", "32768"}, Case{"bigint", "7", "7.0"}, Case{"character varying(2)", "éé", "abc"},
        Case{"numeric(3,2)", "-9.50", "10.50"}, Case{"numeric(2,2)", "0.25", "0.2"},
        Case{"numeric(2,0)", "0", "Infinity"},
        Case{"timestamp(1) with time zone", "2026-01-01 00:00:00.5+00", "2026-01-01 00:00:00.55+00"}}) {
    EXPECT_TRUE(is_value_of(type, fitting)) << fitting;
    EXPECT_FALSE(is_value_of(type, other)) << other;
  }
}

}  // namespace
}  // namespace schemas
