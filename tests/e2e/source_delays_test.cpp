#include "base/text/text.h"
#include "tests/e2e/rig.h"

namespace e2e {
namespace {

using base::Json;
using testing::AllOf;

class SourceDelays : public Rig {
 protected:
  /// The messages and fixes of the source's delays, once they have `text` in them.
  std::string await_delay(std::string_view text) {
    std::string said;
    EXPECT_TRUE(eventually([&] {
      said.clear();
      for (const Json status = node.status_of("shop"); const Json& delay : status["delays"].items())
        said += delay["message"].text() + " " + delay["fix"].text() + "\n";
      return said.contains(text);
    })) << said;
    return said;
  }

  /// Runs the statement that a fix ends with.
  void follow_fix(const std::string& fix, const char* start) {
    const size_t at = fix.find(start);
    ASSERT_NE(at, std::string::npos) << fix;
    source(fix.substr(at, fix.find(';', at) - at));
  }

  std::optional<double> lag() { return base::parse_number<double>(node.status_of("shop")["lag_seconds"].text()); }
  std::string first_copy() {
    const Json status = node.status_of("shop");
    return status["copies"].items().empty() ? "" : status["copies"].items()[0]["message"].text();
  }
  void command(const char* word) {
    ASSERT_EQ(support::run_waltide({word, "shop", "--server", node.server()}).status, 0);
  }
};

TEST_F(SourceDelays, LagRisesWhileTheServerSendsNothingAndIsZeroWhileOnlyOthersWrite) {
  source("create table notes (id int primary key)");
  start();
  target("create table noise as select generate_series(1, 50000); drop table noise");
  ASSERT_TRUE(eventually([&] { return lag() == 0; }));
  const auto sender = static_cast<pid_t>(source("select active_pid from pg_replication_slots").number(0, 0));
  ASSERT_GT(sender, 1);
  ::kill(sender, SIGSTOP);
  source("insert into notes values (1)");
  await_delay("of WAL yet to read");
  EXPECT_GE(lag(), 2);
  ::kill(sender, SIGCONT);
  EXPECT_TRUE(eventually([&] { return lag() == 0 && node.status_of("shop")["delays"].items().empty(); }));
  sync();
}

TEST_F(SourceDelays, TheSlotAndACopyNameWhatTheyWaitForAndTheFixEndsIt) {
  target_server = std::move(server);
  server = must(base::ScratchPostgres::start({"fsync=off", "max_prepared_transactions=1"}));
  must(server->create_database("shop"));
  source = Database(source_url = server->url("shop"));
  source("create table notes (id int primary key, secret text)");
  Database writer(source.url());
  writer("set application_name = till; begin");
  writer("insert into notes values (1, 'hunter2')");
  launch();
  const std::string slot_wait = await_delay("the making of slot");
  EXPECT_THAT(slot_wait,
              AllOf(HasSubstr(", till,"), HasSubstr("idle in transaction after: insert into notes values (..."),
                    Not(HasSubstr("hunter2"))));
  follow_fix(slot_wait, "SELECT");
  node.await_state("shop", "streaming");

  Database(source.url())("begin; insert into notes values (2); prepare transaction 'it''s 7'");
  command("resync");
  const std::string copy_wait = await_delay("the copy of table public.notes has waited");
  EXPECT_EQ(node.await_state("shop", "preparing")["error"], Json());
  EXPECT_THAT(first_copy(), HasSubstr("waiting to read public.notes, because `waltide resync` asked for it"));
  command("pause");
  source("rollback prepared 'it''s 7'");
  EXPECT_THAT(copy_wait, HasSubstr("ROLLBACK PREPARED 'it''s 7';"));

  Database(source.url())("begin; create table aside (); prepare transaction 'old'");
  command("resume");
  follow_fix(await_delay("cannot release what was written since"), "ROLLBACK");
  EXPECT_TRUE(eventually([&] { return node.status_of("shop")["delays"].items().empty(); }));
}

TEST_F(SourceDelays, ARoleThatMayNotSeeOtherSessionsStillNamesTheLocksHolder) {
  source(R"(create table notes (id int primary key); insert into notes select generate_series(1, 1000);
    create role reader login replication password 'pass'; grant select on notes to reader;
    create publication waltide_store_shop for all tables)");
  source_url = fmt::format("postgresql://reader:pass@{}/shop", server->address().text());
  source_keys = ", copy: {rate_limit: 10}";
  launch();
  await_delay("rate limit of 10 rows a second");
  Database locker(source.url());
  locker("begin; lock table notes");
  EXPECT_THAT(await_delay("has waited"), AllOf(HasSubstr("pid " + locker.value("select pg_backend_pid()")),
                                               HasSubstr("only a member of pg_read_all_stats")));
  locker("commit");
  node.await_state("shop", "copying");
}

TEST_F(SourceDelays, ACopyKeepsItsReasonAndFiguresThroughAPauseAndALostSlotLeavesAnError) {
  source("create table notes (id int primary key); insert into notes select generate_series(1, 1000)");
  start();
  stop();
  source("select pg_drop_replication_slot(slot_name) from pg_replication_slots");
  source_keys = ", copy: {rate_limit: 20}";
  launch();
  ASSERT_TRUE(eventually([&] { return node.status_of("shop")["copy"]["rows"].integer() > 0; }));
  const std::string reason = first_copy();
  EXPECT_THAT(reason, testing::MatchesRegex("copying .*public.notes, because .*slot.*"));
  EXPECT_THAT(node.status_of("shop")["recent_errors"].dump(), HasSubstr("changes were lost"));

  command("pause");
  const Json paused = node.await_state("shop", "paused");
  EXPECT_FALSE(node.table_status("shop", "public.notes").is_null());
  EXPECT_GT(paused["copy"]["rows"].integer(), 0);
  EXPECT_EQ(paused["copy"]["seconds_left"], Json());
  EXPECT_EQ(paused["lag_seconds"], Json());
  command("resume");
  node.await_state("shop", "copying");
  EXPECT_THAT(first_copy(), testing::EndsWith(reason.substr(reason.find("because"))));
}

}  // namespace
}  // namespace e2e
