#include <filesystem>

#include "base/files/whole_file.h"
#include "tests/e2e/rig.h"
#include "tests/support/clients.h"

namespace e2e {
namespace {

using testing::AllOf;

/// Whatever is meant to stay out has the text "secret" in it. The parameter is whether the publication is an
/// administrator's, of all tables.
class Hiding : public Rig, public testing::WithParamInterface<bool> {
 protected:
  Hiding() {
    source(
        R"(create table users (id int primary key, region text, password text); insert into users values (1, 'eu', 'secret 1'), (2, 'us', 'secret 2');
              create table vault (id int primary key, body text); insert into vault values (1, 'secret 3'))");
    if (GetParam()) source("create publication waltide_store_shop for all tables with (publish_via_partition_root)");
    source_keys = ", exclude_tables: [vault], exclude_columns: [users.password]";
  }

  /// Waits until the replica has all that came before, in tables that are new too.
  void settle() {
    const std::string table = fmt::format("marker_{}", ++markers_);
    source(fmt::format("create table {0} (id int primary key); insert into {0} values (1)", table));
    ASSERT_TRUE(eventually([&] { return target.value_or_error("select id from " + table) == "1"; }, base::Seconds(60)));
    node.await_state("shop", "streaming");
    drain("replica");
  }

  void expect_no_leak() {
    const auto admin = support::rdkafka_client({node.brokers()});
    for (const auto& [topic, info] : must(admin.topics())) {
      if (!topic.starts_with("shop.")) continue;
      for (const LoggedEvent& event : read_topic(node.brokers(), topic))
        EXPECT_THAT(event.value.dump(), Not(HasSubstr("secret"))) << topic;
    }
  }

  bool target_has(const std::string& sql, const std::string& value) {
    return eventually([&] { return target.value_or_error(sql) == value; }, base::Seconds(60));
  }

  std::string table_error(const std::string& table) {
    std::string error;
    std::ignore = eventually([&] { return !(error = node.table_status("shop", table)["error"].text()).empty(); });
    return error;
  }

  base::Finished run_to_end() { return support::run_waltide(node.with_flags({"run", pipeline_file()})); }

  std::string reload() {
    const size_t known = node.log().size();
    pipeline_file();
    node.signal(SIGHUP);
    std::ignore = eventually([&] { return node.log().substr(known).contains("reloaded"); });
    return node.log().substr(known);
  }

 private:
  int markers_ = 0;
};

const auto kPublicationName = [](const testing::TestParamInfo<bool>& info) { return info.param ? "AllTables" : "Own"; };
INSTANTIATE_TEST_SUITE_P(Under, Hiding, testing::Bool(), kPublicationName);

TEST_P(Hiding, RulesFollowRenamesDetachesAndChildrenAlsoWhileItIsStopped) {
  source(R"(create table cards (id int primary key, pan text) partition by range (id);
            create table cards_1 partition of cards for values from (0) to (10);
            create table cards_2 partition of cards for values from (10) to (20);
            insert into cards values (1, 'secret 4'), (11, 'secret 5'))");
  source_keys = ", exclude_tables: [vault, cards], exclude_columns: [users.password]";
  start();
  source("alter table vault rename to vault_old; insert into vault_old values (2, 'secret 6')");
  source("alter table cards detach partition cards_1; insert into cards_1 values (2, 'secret 7')");
  source(
      "create table users_eu (primary key (id)) inherits (users); insert into users_eu values (3, 'eu', 'secret 8')");
  source("alter table users rename password to pass; update users set pass = 'secret 9'");
  settle();
  stop();
  source("alter table vault_old rename to attic; insert into attic values (3, 'secret 10')");
  source("alter table cards detach partition cards_2; create table vault_eu (primary key (id)) inherits (attic)");
  source("insert into vault_eu values (4, 'secret 11'); alter table users_eu no inherit users");
  source(
      "alter table users rename to people; alter table people rename pass to word; update people set word = 'secret "
      "12'");
  start();
  source("insert into people values (4, 'eu', 'secret 13'); insert into users_eu values (5, 'eu', 'secret 14')");
  settle();
  EXPECT_TRUE(target_has("select (select count(*) from people) || ' ' || (select count(*) from users_eu)", "3 2"));
  expect_no_leak();
  EXPECT_EQ(node.get("/v1/health").first, 200);
  if (GetParam()) return;
  EXPECT_EQ(support::run_waltide({"check", pipeline_file()}).status, 0);
  const base::Finished verified = support::run_waltide({"verify", pipeline_file(), "replica"});
  EXPECT_EQ(verified.status, 0) << verified.output << verified.errors;
}

TEST_P(Hiding, AnExcludedTableThatTakesACapturedNameOrBecomesAPartitionStopsThatTable) {
  source(R"(create table notes (id int primary key, body text);
            create table parts (id int primary key, body text) partition by range (id);
            create table safe (id int primary key, body text); insert into safe values (1, 'secret 4'))");
  source_keys = ", exclude_tables: [vault, safe], exclude_columns: [users.password]";
  start();
  source("drop table notes; alter table vault rename to notes; insert into notes values (2, 'secret 5')");
  source(
      "alter table parts attach partition safe for values from (0) to (10); insert into parts values (2, 'secret 6')");
  source("create table audit (id int primary key, was users); insert into audit select id, users from users");
  EXPECT_THAT(table_error("public.notes"), HasSubstr("exclude_tables covers public.vault"));
  EXPECT_THAT(table_error("public.parts"), HasSubstr("is now a partition"));
  EXPECT_THAT(table_error("public.audit"), HasSubstr("holds whole rows of table public.users"));
  stop();
  source("insert into parts values (3, 'secret 7')");
  source(
      "alter table parts detach partition safe; create table parts_2 partition of parts default; insert into parts "
      "values (20, 'open')");
  start();
  EXPECT_TRUE(target_has("select string_agg(body, ' ') from parts", "open"));
  expect_no_leak();
}

TEST_P(Hiding, CopiesAndPartitionsThatWereNeverSeenAttachedAreCoveredToo) {
  source("create table tokens (id int primary key, token text) partition by range (id)");
  source_keys = ", exclude_tables: [vault, tokens], exclude_columns: [users.password]";
  start();
  source(R"(create table users_new (like users including all, born date); insert into users_new select * from users;
            create table vault_2 (like vault including all); insert into vault_2 select * from vault;
            create table notes (id int primary key, body text); insert into notes values (1, 'plain'))");
  settle();
  stop();
  source(R"(create table march partition of tokens default; insert into tokens values (1, 'secret 4'); commit;
            alter table tokens detach partition march)");
  start();
  settle();
  EXPECT_TRUE(target_has("select users_new::text from users_new where id = 1", "(1,eu,)"));
  EXPECT_TRUE(target_has("select body from notes", "plain"));
  expect_no_leak();
}

TEST_P(Hiding, AnExtensionsWorkTablesAreLeftOutUnlessNamed) {
  source(R"(create schema repack; alter extension plpgsql add schema repack;
            create table repack.settings (id int primary key); insert into repack.settings values (1))");
  source_keys += ", tables: ['*', repack.settings]";
  start();
  source(
      "create table repack.log_1 (id int primary key, row text); insert into repack.log_1 select id, users::text from "
      "users");
  settle();
  EXPECT_TRUE(target_has("select id from repack.settings", "1"));
  expect_no_leak();
}

class HidingUnderOwnPublication : public Hiding {};
INSTANTIATE_TEST_SUITE_P(Under, HidingUnderOwnPublication, testing::Values(false), kPublicationName);

TEST_P(HidingUnderOwnPublication, ARuleThatMatchesNothingIsRefusedAtEveryStartAndReload) {
  const std::string right = source_keys;
  const std::tuple<std::string, std::string, std::string> mistakes[] = {
      {", exclude_tables: [public.valt], exclude_columns: [users.password]", "", "the nearest is public.vault"},
      {", exclude_tables: [vault], exclude_columns: [users.pasword]", "", "the nearest is public.users.password"},
      {right, ", where: {user: region = 'eu'}", "matches none of the sink's tables"},
      {right + ", mask_columns: {users.region: {hash: 0123456789}}", ", where: {users: region <> 'us'}", "is masked"}};
  const auto try_each = [&](const std::function<std::string()>& attempt) {
    for (const auto& [keys, sink_keys, complaint] : mistakes) {
      std::tie(source_keys, replica_keys) = std::pair(keys, sink_keys);
      EXPECT_THAT(attempt(), HasSubstr(complaint));
    }
    std::tie(source_keys, replica_keys) = std::pair(right, "");
  };
  const auto run = [&] {
    const base::Finished done = run_to_end();
    return done.status == 1 ? done.errors : "it ran";
  };
  try_each(run);
  start();
  try_each([&] { return reload(); });
  settle();
  stop();
  try_each(run);
  start();
  expect_no_leak();
}

TEST_P(HidingUnderOwnPublication, SoItIsByTheWorkersIfTheDatabaseWasDownAtTheStart) {
  start();
  settle();
  const auto start_blind = [&] {
    stop();
    must(server->stop(base::ScratchPostgres::Shutdown::kFast));
    launch();
    node.await_state("shop", "retrying");
    must(server->resume());
  };
  replica_keys = ", where: {user: region = 'eu'}";
  start_blind();
  EXPECT_THAT(node.await_state("replica", "failed")["error"].text(), HasSubstr("matches none of the sink's tables"));
  source_keys = ", exclude_tables: [vault], exclude_columns: [users.pasword]";
  start_blind();
  source("update users set password = 'secret 4'");
  EXPECT_THAT(node.await_state("shop", "failed")["error"].text(), HasSubstr("matches no column"));
  expect_no_leak();
}

TEST_P(HidingUnderOwnPublication, OneWhoseTableWasDroppedOrIsYetToComeStopsNothing) {
  source_keys = ", exclude_tables: [vault, 'tmp_*'], exclude_columns: [users.password], allow_unmatched: ['tmp_*']";
  replica_keys = ", where: {users: region = 'eu', later: id > 1}, allow_unmatched: [later]";
  start();
  settle();
  source("drop table vault, users; create table tmp_1 as select 'secret 4' body");
  settle();
  stop();
  start();
  settle();
  EXPECT_EQ(node.get("/v1/health").first, 200);
  const base::Finished check = support::run_waltide({"check", pipeline_file()});
  EXPECT_EQ(check.status, 0) << check.output;
  expect_no_leak();
}

TEST_P(HidingUnderOwnPublication, WhereFollowsItsTableItsColumnAndChildren) {
  replica_keys = ", where: {users: region = 'eu'}";
  start();
  settle();
  source("alter table users rename to people; insert into people values (3, 'us'), (4, 'eu')");
  EXPECT_TRUE(target_has("select string_agg(id::text, ' ' order by id) from people", "1 4"));
  source("alter table people rename region to area; insert into people values (5, 'us'), (6, 'eu')");
  EXPECT_TRUE(target_has("select string_agg(id || area, ' ' order by id) from people", "1eu 4eu 6eu"));
  source("create table guests (primary key (id)) inherits (people); insert into guests values (7, 'us'), (8, 'eu')");
  EXPECT_TRUE(target_has("select string_agg(id::text, ' ') from guests", "8"));
  EXPECT_EQ(support::run_waltide({"verify", pipeline_file(), "replica"}).status, 0);
}

TEST_P(HidingUnderOwnPublication, WhatIsHiddenLaterLeavesTheRowStoresFiles) {
  const auto store_has = [&](const char* text) {
    std::error_code error;
    for (const auto& file : std::filesystem::directory_iterator(node.data_dir() + "/rows/shop", error)) {
      if (base::read_file(file).value_or(text).contains(text)) return true;
    }
    return false;
  };
  const std::string hiding = std::exchange(source_keys, "");
  start();
  settle();
  stop();
  ASSERT_TRUE(store_has("secret 1") && store_has("secret 3"));
  source_keys = hiding;
  start();
  EXPECT_TRUE(eventually([&] { return !store_has("secret"); }));
  settle();
  source("update users set region = 'asia' where id = 2");
  settle();
  for (const LoggedEvent& event : read_topic(node.brokers(), "shop.public.users"))
    EXPECT_TRUE(event.op() != "u" || event.value["before"]["region"].text() == "us");
}

TEST_P(HidingUnderOwnPublication, RowSecurityIsOnBeforeTheFirstRowAndCutoverListsWhatDiffers) {
  source("create role anon; alter table users enable row level security, force row level security");
  source("create table later (id int primary key); insert into later values (1)");
  target("alter default privileges grant select on tables to anon");
  replica_keys = ", history: true";
  launch();
  Database anon(target.url());
  anon("set role anon; set row_security = on");
  ASSERT_TRUE(eventually([&] {
    EXPECT_THAT(anon.value_or_error("select count(*) from public.users"),
                testing::AnyOf("0", HasSubstr("does not exist")));
    return target.value_or_error("select count(*) from users") == "2";
  }));
  EXPECT_EQ(anon.value("select count(*) from public.waltide_history"), "0");
  EXPECT_TRUE(eventually([&] { return anon.value_or_error("select count(*) from public.later") == "1"; }));
  source("alter table later enable row level security");
  EXPECT_TRUE(eventually([&] { return anon.value("select count(*) from public.later") == "0"; }));
  EXPECT_THAT(support::run_waltide({"cutover", pipeline_file(), "replica"}).output,
              AllOf(HasSubstr("FORCE ROW LEVEL SECURITY on table public.users"), Not(HasSubstr("ENABLE ROW"))));
}

}  // namespace
}  // namespace e2e
