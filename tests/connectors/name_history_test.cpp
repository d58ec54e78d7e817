#include "connectors/postgres/catalog/name_history.h"

#include <gmock/gmock.h>

namespace connectors::postgres {
namespace {

class Names : public testing::Test {
 protected:
  /// Through its stored form, as after a restart.
  void observe(std::vector<CatalogNames::Table> tables, const std::string& database = "one") {
    history = NameHistory::from_json(history.to_json());
    history.observe({database, schemas::Lsn(++lsn_), std::move(tables)}, spec);
  }

  bool is_hidden(Oid table, const char* name, const std::string& column) {
    return history.rules_for(table, {"s", name}, {&column, 1}, spec).contains(column);
  }

  SourceSpec spec{.exclude_tables = {"s.vault"}, .column_rules = {{"s.users.password"}}};
  NameHistory history;

 private:
  uint64_t lsn_ = 0;
};

TEST_F(Names, ColumnsThatSwapTheirNamesAreBothHiddenUntilTheRuleGoes) {
  observe({{1, {"s", "users"}, false, {}, {{1, "name"}, {2, "password"}, {3, "age"}}}});
  const CatalogNames::Table swapped{1, {"s", "users"}, false, {}, {{1, "password"}, {2, "name"}, {3, "age"}}};
  observe({swapped});
  EXPECT_TRUE(is_hidden(1, "users", "name") && is_hidden(1, "users", "password"));
  EXPECT_FALSE(is_hidden(1, "users", "age"));
  spec.column_rules = {{"s.users.age"}};
  observe({swapped});
  EXPECT_FALSE(is_hidden(1, "users", "name"));
}

TEST_F(Names, ANewChildHasTheRulesOfAParentThatWasRenamedLongAgo) {
  observe({{5, {"s", "users"}, false, {}, {{1, "password"}}}});
  observe({{5, {"s", "people"}, false, {}, {{1, "word"}}}});
  observe({{2, {"s", "grandchild"}, false, {3}, {{7, "word"}}},
           {3, {"s", "child"}, false, {5}, {{4, "word"}}},
           {5, {"s", "people"}, false, {}, {{1, "word"}}}});
  EXPECT_TRUE(is_hidden(2, "grandchild", "word"));
}

TEST_F(Names, ANewTableHasTheRulesOfTheOneThatItLooksMostLikeACopyOf) {
  const std::map<int32_t, std::string> columns = {{1, "id"}, {2, "password"}};
  std::vector<CatalogNames::Table> tables = {{1, {"s", "users"}, false, {}, columns},
                                             {2, {"s", "users_eu"}, false, {}, columns}};
  observe(tables);
  history = NameHistory::from_json(history.to_json(&spec));
  tables.insert(tables.end(), {{3, {"s", "_users_new"}, false, {}, columns},
                               {4, {"s", "users_eu_new"}, false, {}, columns},
                               {5, {"s", "superusers"}, false, {}, columns},
                               {6, {"s", "users_keys"}, false, {}, {{1, "password"}}}});
  observe(tables);
  for (const CatalogNames::Table& table : tables)
    EXPECT_EQ(is_hidden(table.oid, table.name.table.c_str(), "password"), table.oid == 1 || table.oid == 3)
        << table.oid;
}

TEST_F(Names, TheyAreCarriedToADatabaseWithOtherOids) {
  observe({{1, {"s", "vault"}}, {2, {"s", "users"}, false, {}, {{3, "password"}}}});
  observe({{1, {"s", "attic"}}, {2, {"s", "users"}, false, {}, {{3, "word"}}}});
  observe({{1, {"s", "orders"}}, {7, {"s", "attic"}}, {8, {"s", "users"}, false, {}, {{1, "word"}}}}, "another");
  EXPECT_TRUE(history.excluded_as(7, {"s", "attic"}, spec));
  EXPECT_FALSE(history.excluded_as(1, {"s", "orders"}, spec));
  EXPECT_TRUE(is_hidden(8, "users", "word"));
}

TEST_F(Names, ATableThatIsSpeltOutIsLetThroughAndADroppedOneIsKeptForTheStream) {
  observe({{1, {"s", "vault"}}});
  observe({{1, {"s", "attic"}}});
  observe({});
  history.forget_dropped(schemas::Lsn(3));
  EXPECT_TRUE(history.excluded_as(1, {"s", "attic"}, spec));
  EXPECT_FALSE(history.excluded_as(1, {"s", "attic"}, {.tables = {"s.attic"}, .exclude_tables = {"s.vault"}}));
  history.forget_dropped(schemas::Lsn(4));
  EXPECT_FALSE(history.knows(1));
  EXPECT_THAT(history.unmatched_rules(spec), testing::SizeIs(1));
  EXPECT_THAT(history.lapsed_rules(spec), testing::SizeIs(1));
}

}  // namespace
}  // namespace connectors::postgres
