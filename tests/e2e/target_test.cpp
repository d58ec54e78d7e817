#include "tests/e2e/rig.h"

namespace e2e {
namespace {

class Target : public Rig {
 protected:
  void SetUp() override {
    source(
        "create table users (id int primary key, email text unique); insert into users select n, 'u' || n from "
        "generate_series(1, 200) n");
  }

  std::string failure() { return node.await_state("replica", "failed")["error"].text(); }
};

TEST_F(Target, ATableWithSomeoneElsesRowsIsLeftAlone) {
  target("create table users (id int primary key, email text); insert into users values (900, 'theirs')");
  const base::Finished checked = support::run_waltide({"check", pipeline_file()});
  EXPECT_EQ(checked.status, 1);
  EXPECT_THAT(checked.output, HasSubstr("holds rows that this sink did not write"));
  start();
  EXPECT_THAT(failure(),
              testing::AllOf(HasSubstr("table public.users in the target holds rows"), HasSubstr("existing: replace")));
  EXPECT_EQ(target.value("select string_agg(email, ',') from users"), "theirs");
  target("delete from users");
  sync();
}

TEST_F(Target, TheSourceItselfIsRefusedUnderAnyAddress) {
  target = Database(source.url() + "?application_name=other");
  EXPECT_THAT(support::run_waltide({"check", pipeline_file()}).output,
              HasSubstr("the target is the database of source shop itself"));
  start();
  EXPECT_THAT(failure(), HasSubstr("the target is the database of source shop itself"));
  EXPECT_TRUE(source("select from pg_namespace where nspname = 'waltide'").empty());
}

TEST_F(Target, ATableThatAnotherSinkKeepsIsRefused) {
  start();
  sync();
  stop();
  more_sinks = fmt::format("  second: {{from: shop, postgres: '{}', existing: replace}}\n", target.url());
  start();
  EXPECT_THAT(node.await_state("second", "failed")["error"].text(), HasSubstr("is kept by sink store.replica"));
  sync();
}

TEST_F(Target, AColumnThatWouldChangeValuesIsRefused) {
  target("create table users (id int primary key, email varchar(3))");
  start();
  EXPECT_THAT(failure(), HasSubstr("column email of table public.users is character varying(3) in the target"));
}

TEST_F(Target, RowsThatSwapUniqueValuesGoInSourceOrder) {
  target("create table users (extra text default 'kept', email text unique, id bigint primary key)");
  start();
  sync();
  source("update users set email = '-' || email; update users set email = 'u' || (201 - id)");
  sync();
  EXPECT_EQ(target.value("select count(*) from users where extra = 'kept'"), "200");
}

TEST_F(Target, ARejectedRowStopsTheSinkUntilItsCauseIsMended) {
  start();
  sync();
  target("alter table users add constraint short check (length(email) < 10)");
  source("insert into users values (201, 'fine'), (202, 'far too long for it')");
  EXPECT_THAT(failure(), testing::AllOf(HasSubstr("public.users"), HasSubstr("far too long for it")));
  EXPECT_EQ(target.value("select count(*) from users"), "200");
  target("alter table users drop constraint short");
  sync();
  node.await_state("replica", "streaming");
}

TEST_F(Target, AMissingRowThatCannotBeRebuiltIsReportedUntilItIsCopiedAgain) {
  source(
      "alter table users add bio text; alter table users alter bio set storage external; update users set bio = "
      "repeat('x', 5000) where id = 1");
  start();
  sync();
  target("delete from users where id = 1");
  source("update users set email = 'new' where id = 1");
  ASSERT_TRUE(eventually([&] { return node.get("/v1/health").second.contains("lacks 1 rows"); }));
  source("alter publication waltide_store_shop drop table users");
  sync();
  EXPECT_TRUE(eventually([&] { return node.get("/v1/health").first == 200; }));
}

TEST_F(Target, ATableThatIsSelectedLaterComesFromTheLog) {
  const auto launch_with = [&](const std::string& from) {
    node.launch({"run", node.write_pipeline(fmt::format(
                            "sources: {{shop: {{postgres: '{}'}}}}\nsinks: {{replica: {{from: {}, postgres: '{}'}}}}",
                            source.url(), from, target.url()))});
    node.await_state("shop", "streaming");
  };
  launch_with("shop.heartbeat");
  source("insert into heartbeat default values");
  ASSERT_TRUE(eventually([&] { return target.value_or_error("select count(*) from heartbeat") == "1"; }));
  EXPECT_THAT(target.value_or_error("select from users"), HasSubstr("does not exist"));
  stop();
  launch_with("[shop.public.users, shop.heartbeat]");
  sync();
}

TEST_F(Target, TwoSourcesCanFeedOneSink) {
  must(server->create_database("crm"));
  Database crm(server->url("crm"));
  crm("create table leads (id int primary key); insert into leads values (1)");
  node.launch(
      {"run", node.write_pipeline(fmt::format("sources: {{shop: {{postgres: '{}'}}, crm: {{postgres: '{}'}}}}\nsinks: "
                                              "{{replica: {{from: [shop, crm], postgres: '{}'}}}}",
                                              source.url(), crm.url(), target.url()))});
  sync();
  EXPECT_TRUE(eventually([&] { return support::difference(crm, target).empty(); }));
  drain("replica");
}

TEST_F(Target, NeitherSideNeedsASuperuser) {
  source(
      "create role app login replication password 'pw'; grant create on database shop, replica to app;"
      "alter table users owner to app; alter table heartbeat owner to app");
  target("grant create on schema public to app");
  const auto as_app = [](const std::string& url) { return "postgresql://app:pw" + url.substr(url.find('@')); };
  source_url = as_app(source.url());
  target = Database(as_app(target.url()));
  start();
  source("update users set email = email || '!'");
  sync();
  kill();
  start();
  sync();
}

}  // namespace
}  // namespace e2e
