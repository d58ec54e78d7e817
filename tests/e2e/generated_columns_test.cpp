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

TEST_F(GeneratedColumns, OneThatIsMadeFromAHiddenColumnStaysOut) {
  source_keys = ", mask_columns: {lines.price: null}";
  start();
  source("update lines set quantity = 4");
  ASSERT_TRUE(eventually([&] { return target.value_or_error("select quantity from lines") == "4"; }));
  stop();
  // The catalog no longer has the column when the source comes to this change.
  source("update lines set quantity = 5");
  source("alter table lines drop total");
  start();
  ASSERT_TRUE(eventually([&] { return target.value_or_error("select quantity from lines") == "5"; }));
  for (const support::RawRecord& record : support::read_raw_topic(node.brokers(), "shop.public.lines"))
    EXPECT_THAT(*record.value, Not(HasSubstr("total")));
}

}  // namespace
}  // namespace e2e
