#include "tests/keyed/opensearch/search_rig.h"

namespace keyed_tests {
namespace {

class OpenSearchSink : public SearchRig {};

TEST_F(OpenSearchSink, CopiesAndFollowsATable) {
  source("create table items (id int primary key, name text, stock int)");
  source("insert into items select n, 'item ' || n, n from generate_series(1, 3000) n");
  const base::Finished checked = check();
  EXPECT_EQ(checked.status, 0) << checked.output << checked.errors;
  EXPECT_EQ(search.call("GET", "/*?expand_wildcards=all").dump(), "{}");
  start();
  sync("items");
  source("update items set name = 'red shoe', stock = null where id = 7; delete from items where id > 100");
  source("update items set id = 500 where id = 1");
  sync("items");
  EXPECT_EQ(document("items", "7"), R"({"id":7,"name":"red shoe"})");
  EXPECT_EQ(count("items", R"({"match": {"name": "Shoe"}})"), 1);
  EXPECT_EQ(count("items", R"({"term": {"name.keyword": "item 8"}})"), 1);
  // A search of all indexes does not find the sink's state.
  EXPECT_EQ(count("_all"), 100);

  source("truncate items; insert into items values (1, 'again', 1)");
  sync("items");
  EXPECT_TRUE(eventually([&] { return search.copies() == 1; }));
}

}  // namespace
}  // namespace keyed_tests
