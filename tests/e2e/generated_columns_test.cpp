#include "tests/e2e/hook_rig.h"
#include "tests/support/records.h"

namespace e2e {
namespace {

/// They are in events from version 18 on. `scripts/test-postgres 18` runs these on that.
class GeneratedColumns : public HookRig {
 protected:
  GeneratedColumns() {
    source(
        "create table lines (id int primary key, total int generated always as (price * quantity) stored, "
        "price int, quantity int); insert into lines values (1, default, 2, 3)");
  }

  const bool is_published = source("show server_version_num").number(0, 0) >= 180000;
};

TEST_F(GeneratedColumns, AreInEventsWherePostgresPublishesThemAndAReplicaStillComputesThem) {
  set_hook("from: shop.lines, initial: true", ", concurrency: 1");
  more_sinks += fmt::format("  lite: {{from: shop.lines, sqlite: '{}.db'}}\n", node.data_dir());
  start();
  source("update lines set quantity = 4");
  await_requests(2);
  source("alter table lines add twice int generated always as (price * 2) stored");
  source("insert into lines values (2, default, 5, 5)");
  await_requests(3);

  EXPECT_EQ(received("total"), is_published ? std::vector<std::string>({"r 1 6", "u 1 8", "c 2 25"})
                                            : std::vector<std::string>({"r 1 ", "u 1 ", "c 2 "}));
  EXPECT_EQ(must(base::Json::parse(endpoint.accepted().at(1)))["before"]["total"].text(), is_published ? "6" : "");
  EXPECT_EQ(target.value("select count(*) from pg_attribute where attrelid = 'lines'::regclass and attgenerated = 's'"),
            "2");
  node.await_state("shop", "streaming");
  drain("lite");
  for (const char* sink : {"replica", "lite"}) {
    const base::Finished verified = support::run_waltide({"verify", pipeline_file(), sink});
    EXPECT_EQ(verified.status, 0) << verified.output << verified.errors;
  }
}

TEST_F(GeneratedColumns, AreRightInNewAndOldRowsThroughKills) {
  constexpr size_t kRows = 20000;
  start();
  for (const std::string& sql :
       {fmt::format("insert into lines (id, price, quantity) select n, n, 1 from generate_series(2, {}) n", kRows),
        std::string("update lines set quantity = quantity + 1")}) {
    source(sql);
    kill();
    start();
  }
  sync();
  const std::vector<LoggedEvent> events = read_topic(node.brokers(), "shop.public.lines");
  EXPECT_EQ(events.size(), 2 * kRows);
  for (const LoggedEvent& event : events) {
    for (const base::Json& row : {event.value["before"], event.value["after"]})
      ASSERT_EQ(row["total"].integer(), is_published ? row["price"].integer() * row["quantity"].integer() : 0);
  }
}

TEST_F(GeneratedColumns, OneThatIsMadeFromAHiddenColumnIsHiddenToo) {
  source(R"(create table users (id int primary key, email text, folded text generated always as (lower(email)) stored);
    insert into users values (1, 'Secret'))");
  if (is_published) {
    source(R"(create table parts (id int primary key, email text, folded text generated always as ('') stored)
        partition by range (id);
      create table part partition of parts (folded generated always as (lower(email)) stored) default)");
  }
  source_keys = ", exclude_columns: lines.price, mask_columns: {'*.email': {text: hidden}}";
  start();
  stop();
  // The catalog no longer shows what they were made from when the source comes to these changes.
  source("update lines set quantity = 5; insert into users values (2, 'Secret')");
  source("alter table lines drop total");
  if (is_published)
    source("alter table users alter folded set expression as (id::text); insert into parts values (1, 'Secret')");
  start();
  const auto logged = [&](const std::string& table) {
    std::string values;
    for (const support::RawRecord& record : support::read_raw_topic(node.brokers(), "shop.public." + table))
      values += record.value.value_or("");
    return values;
  };
  ASSERT_TRUE(
      eventually([&] { return logged("users").contains(R"("id":2)") && (!is_published || !logged("parts").empty()); }));
  EXPECT_THAT(logged("lines"), testing::AllOf(HasSubstr(R"("quantity":5)"), Not(HasSubstr("total"))));
  EXPECT_THAT(logged("users") + (is_published ? logged("parts") : ""), Not(HasSubstr("ecret")));
  EXPECT_EQ(logged("users").contains(R"("folded":"hidden")"), is_published);
}

}  // namespace
}  // namespace e2e
