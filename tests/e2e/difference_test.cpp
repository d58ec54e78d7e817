// The comparison that the other tests rest on must see each kind of difference.

#include "tests/e2e/stores.h"

namespace e2e {
namespace {

using Difference = OnEachStore;
INSTANTIATE_TEST_SUITE_P(On, Difference, kEachEngine, flavour_name);

TEST_P(Difference, SeesARowAColumnAndATableThatOnlyTheTargetHas) {
  source("create table t (id int primary key); insert into t values (1)");
  start();
  sync();
  stop();

  on_target("insert into t values (2)");
  EXPECT_THAT(difference(), testing::StartsWith("t: "));
  on_target("delete from t where id = 2");

  on_target("alter table t add n int");
  EXPECT_EQ(difference(), "t.n is left over in the target");
  target_additions.insert("t.n");

  on_target("create table spare (id int primary key)");
  EXPECT_EQ(difference(), "spare is left over in the target");
  target_additions.insert("spare");
  EXPECT_EQ(difference(), "");
}

}  // namespace
}  // namespace e2e
