#include "tests/e2e/rig.h"

namespace e2e {
namespace {

/// Its table `big` is large enough for the sink to load it without its key, and to build its indexes in the background.
class LateIndexes : public Rig {
 protected:
  static constexpr const char* kIndexes =
      "select string_agg(pg_get_indexdef(indexrelid) || indisprimary || indisvalid || "
      "(select count(*) from pg_constraint where conindid = indexrelid), ', ' order by indexrelid::regclass::text) "
      "from pg_index where indrelid = '{}'::regclass";

  void SetUp() override {
    source(R"(create table big (id int primary key, email text unique, kind int, note text); create index on big (kind);
      insert into big select n, 'u' || n, n % 7, repeat('x', 60) from generate_series(1, 50000) n)");
  }

  /// Leaves the copy under way, with the key dropped.
  void start_copy() {
    source_keys = ", copy: {workers: 1, rate_limit: 10000}";
    launch();
    ASSERT_TRUE(eventually([&] {
      return target.value_or_error("select count(*) from pg_index where indrelid = 'big'::regclass") == "0";
    }));
  }

  void await_same_indexes(const std::string& table = "big") {
    const std::string query = fmt::format(kIndexes, table);
    EXPECT_TRUE(eventually([&] { return target.value(query) == source.value(query); })) << target.value(query);
    EXPECT_TRUE(eventually([&] { return target("select from waltide.extras where state <> 'made'").empty(); }));
  }

  bool is_building() {
    return !target("select from pg_stat_activity where query like 'create%index%' and wait_event_type = 'Lock'")
                .empty();
  }

  void await_heartbeat() {
    const std::string beat = source.value("insert into heartbeat default values returning id");
    EXPECT_TRUE(eventually([&] { return target.value_or_error("select max(id) from heartbeat") == beat; }));
  }
};

TEST_F(LateIndexes, ACopyThatIsKilledGoesOnWithNoRowDoubled) {
  start_copy();
  // With this lock no key can be built, and so no duplicate removed.
  Database other(target.url());
  other("begin; lock table big in row exclusive mode");
  kill();
  launch();
  ASSERT_TRUE(eventually([&] { return is_building(); }));
  EXPECT_EQ(target.value("select count(*) || ' ' || count(distinct id) from big"), "50000 50000");
  other("rollback");
  sync();
  await_same_indexes();
}

TEST_F(LateIndexes, OtherTablesGoOnWhileOneWaitsForItsKey) {
  start_copy();
  Database other(target.url());
  other("begin; lock table big in row exclusive mode");
  source("update big set note = 'early' where id in (1, 49999); delete from big where id = 2");
  ASSERT_TRUE(eventually([&] { return is_building(); }));
  await_heartbeat();
  node.await_state("shop", "streaming");
  source("update big set note = 'late' where id = 3");
  await_heartbeat();
  EXPECT_EQ(node.table_status("replica", "public.big")["state"].text(), "copying");
  kill();
  launch();
  await_heartbeat();
  other("rollback");
  sync();
  await_same_indexes();
  node.await_state("replica", "streaming");
}

TEST_F(LateIndexes, ATableThatChangesDuringItsCopyGetsOnlyItsKeyEarly) {
  source("insert into big select n, 'u' || n from generate_series(50001, 400000) n");
  start_copy();
  source("update big set note = 'early' where id = 1");
  ASSERT_TRUE(eventually([&] { return target.value("select note from big where id = 1") == "early"; }));
  EXPECT_EQ(target.value("select string_agg(indexname, ' ') from pg_indexes where tablename = 'big'"), "big_pkey");
  stop();
  source_keys.clear();
  launch();
  sync();
  await_same_indexes();
}

TEST_F(LateIndexes, AReaderOfTheTargetDoesNotKeepChangesFromALoadedTable) {
  start_copy();
  Database reader(target.url());
  reader("begin; lock table big in access share mode");
  node.await_state("shop", "streaming");
  source("update big set note = 'meanwhile' where id = 1");
  sync();
  kill();
  launch();
  source("delete from big where id = 2");
  sync();
  reader("rollback");
  await_same_indexes();
}

TEST_F(LateIndexes, AKeyThatCannotBeBuiltStopsOnlyItsTableAndSaysWhy) {
  start_copy();
  target("alter database replica set temp_file_limit = 0; alter database replica set maintenance_work_mem = '1MB'");
  ASSERT_TRUE(eventually([&] { return node.table_status("replica", "public.big")["state"].text() == "retrying"; }));
  EXPECT_THAT(node.table_status("replica", "public.big").dump(), HasSubstr("temp_file_limit"));
  await_heartbeat();
  EXPECT_THAT(node.log(), Not(HasSubstr("error   sink")));
  target("alter database replica reset all");
  sync();
  node.await_state("replica", "streaming");
  await_same_indexes();
}

TEST_F(LateIndexes, ATargetWithNoConnectionToSpareGetsItsIndexes) {
  start_copy();
  source("alter database replica allow_connections false");
  await_same_indexes();
  sync();
}

TEST_F(LateIndexes, AnotherShardsMigrationEndsABuildAndItIsDoneAgain) {
  replica_keys = ", mode: parallel, workers: 4";
  start();
  sync();
  await_same_indexes();
  Database other(target.url());
  other("begin isolation level repeatable read; select");
  source("create unique index on big (lower(email))");
  // Any of the shards may be the first to see a migration.
  for (int migration = 0; migration < 6; ++migration) {
    ASSERT_TRUE(eventually([&] { return is_building(); }));
    source(fmt::format("alter table big add column extra{0} int; update big set extra{0} = 1 where id = 1", migration));
    sync();
  }
  other("rollback");
  await_same_indexes();
}

TEST_F(LateIndexes, TwoSourcesThatShareATableBuildItsIndexOnce) {
  must(server->create_database("outlet"));
  Database outlet(server->url("outlet"));
  outlet(R"(create table big (id int primary key, email text unique, kind int, note text); create index on big (kind);
    insert into big values (1))");
  node.launch({"run", node.write_pipeline(fmt::format(
                          "sources: {{shop: {{postgres: '{}'}}, outlet: {{postgres: '{}'}}}}\n"
                          "sinks: {{replica: {{from: [shop, outlet], postgres: '{}', source_column: true}}}}",
                          source.url(), outlet.url(), target.url()))});
  const auto is_all_made = [&] {
    return target.value_or_error("select count(*) from waltide.extras where state <> 'made'") == "0";
  };
  ASSERT_TRUE(
      eventually([&] { return target.value_or_error("select count(*) from big") == "50001" && is_all_made(); }));
  Database other(target.url());
  other("begin isolation level repeatable read; select");
  for (Database* each : {&source, &outlet})
    (*each)("create index by_note on big (note); update big set kind = 9 where id = 1");
  ASSERT_TRUE(
      eventually([&] { return target.value("select count(*) from big where kind = 9") == "2" && is_building(); }));
  const std::string index = target.value("select 'by_note'::regclass::oid");
  // Each writer looks for pending objects about once a second.
  const base::Instant both_have_looked = base::now() + base::Seconds(3);
  EXPECT_TRUE(eventually([&] { return base::now() > both_have_looked && is_building(); }));
  other("rollback");
  EXPECT_TRUE(eventually(is_all_made));
  EXPECT_EQ(target.value("select indexrelid from pg_index where indexrelid = 'by_note'::regclass and indisvalid"),
            index);
}

TEST_F(LateIndexes, TheLastRowWrittenStaysIfACopyRepeatsAKey) {
  start_copy();
  ASSERT_EQ(
      target("insert into big select 50000, 'earlier' where not exists (select from big where id = 50000)").affected(),
      1);
  sync();
  await_same_indexes();
}

TEST_F(LateIndexes, ATableThatIsMigratedDuringItsCopyGetsItsKey) {
  start_copy();
  source("alter table big rename to large; alter table large add column extra int default 7");
  sync();
  await_same_indexes("large");
}

TEST_F(LateIndexes, ATableWhoseCopyHasEndedKeepsItsKeyThroughALargeTransaction) {
  source("truncate big");
  start();
  sync();
  node.await_state("replica", "streaming");
  const std::string key = target.value("select 'big_pkey'::regclass::oid");
  source("insert into big select generate_series(1, 25000)");
  sync();
  EXPECT_EQ(target.value("select 'big_pkey'::regclass::oid"), key);
}

TEST_F(LateIndexes, ALiveTableTakesChangesWhileItsNewIndexIsBuilt) {
  start();
  sync();
  await_same_indexes();
  // A concurrent build waits for every older snapshot.
  Database other(target.url());
  other("begin isolation level repeatable read; select");
  source("create unique index on big (lower(email)); alter table big add unique (kind, id)");
  ASSERT_TRUE(eventually([&] { return is_building(); }));
  source("update big set note = 'meanwhile' where id = 1");
  sync();
  kill();
  launch();
  source("alter table big drop column note");
  other("rollback");
  sync();
  await_same_indexes();
}

}  // namespace
}  // namespace e2e
