#include "tests/e2e/hook_rig.h"
#include "tests/e2e/stores.h"

namespace e2e {
namespace {

using testing::AllOf;

/// What `waltide status NAME` says of a sink that is behind.
class Delays : public HookRig {
 protected:
  void SetUp() override { source("create table orders (id int primary key, total int)"); }

  void start_hook(const std::string& keys, const std::string& webhook_keys = {}) {
    set_hook("from: shop.public.orders, " + keys, webhook_keys);
    start();
    node.await_state("hook", "streaming");
  }

  std::string await_report(const std::string& name, const std::string& text) {
    std::string report;
    EXPECT_TRUE(eventually([&] { return (report = command({"status", name}).output).contains(text); })) << report;
    return report;
  }
};

TEST_F(Delays, ASlowEndpointIsNamedWithItsRequestTimes) {
  start_hook("concurrency: 2");
  endpoint.answer(200, base::Millis(300));
  source("insert into orders select generate_series(1, 1000), 0");
  EXPECT_THAT(await_report("hook", "it waits for its endpoint, with up to 2 requests at once"),
              AllOf(testing::ContainsRegex("Requests +median [0-9]"), HasSubstr("raise `concurrency`")));
  const base::Json entry = must(base::Json::parse(command({"status", "store.hook", "--json"}).output));
  EXPECT_GE(std::stod(entry["requests"]["median_seconds"].text()), 0.3);
  const std::string series = R"(request_duration_seconds_bucket{pipeline="store",sink="hook",outcome="accepted",le=)";
  EXPECT_THAT(node.get("/metrics").second,
              AllOf(HasSubstr(series + R"("0.25"} 0)"), Not(HasSubstr(series + R"("300"} 0)"))));
  EXPECT_THAT(command({"status", "hok"}).errors, HasSubstr("did you mean 'hook'?"));
}

TEST_F(Delays, AFailingEndpointShowsTheStartOfItsReplyWithoutSecrets) {
  start_hook("max_backoff: 100ms", ", headers: {Authorization: Bearer correct-horse-battery}");
  endpoint.script([](const support::Endpoint::Request& request) {
    return support::Endpoint::Reply{.status = 500,
                                    .body = "déjà payé\x1b " + request.header("authorization") + std::string(900, '.')};
  });
  source("insert into orders values (1, 0)");
  const std::string report = await_report("hook", R"(Its reply began: "déjà payé\u001b)");
  EXPECT_THAT(report, AllOf(Not(HasSubstr("horse")), Not(HasSubstr(std::string(400, '.')))));
  endpoint.answer(200);
  EXPECT_TRUE(eventually([&] { return !node.status_of("hook").has("reply"); }));
}

TEST_F(Delays, LagCountsFromTheCommitAndNotFromTheLog) {
  start_hook("max_backoff: 100ms");
  ASSERT_EQ(command({"pause", "hook"}).status, 0);
  ASSERT_EQ(command({"pause", "shop"}).status, 0);
  source("insert into orders values (1, 0)");
  const base::Instant committed = base::now();
  EXPECT_THAT(await_report("replica", "waiting for shop"), testing::ContainsRegex("Lag +unknown"));
  source("select pg_sleep(4)");
  ASSERT_EQ(command({"resume", "shop"}).status, 0);
  ASSERT_TRUE(eventually([&] { return node.status_of("hook")["lag_events"].integer() == 1; }));
  EXPECT_TRUE(eventually([&] {
    const std::chrono::duration<double> age = base::now() - committed;
    const base::Json lag = node.status_of("hook")["lag_seconds"];
    return !lag.is_null() && std::stod(lag.text()) > age.count() - 0.5;
  }));
}

TEST_F(Delays, ALockInTheTargetIsTracedToTheSessionThatMustAct) {
  target_server = must(base::ScratchPostgres::start({"fsync=off", "max_prepared_transactions=1"}));
  target = Database(target_server->url("postgres"));
  start();
  source("insert into orders values (1, 0)");
  sync();
  Database holder(target.url());
  const std::string pid = holder.value("select pg_backend_pid()");
  holder("begin; select from orders for update /* month end */");
  source("update orders set total = 1");
  EXPECT_THAT(await_report("replica", "held by pid " + pid),
              AllOf(HasSubstr("a lock on public.orders"), HasSubstr("idle in transaction, after: begin; select from"),
                    HasSubstr(fmt::format("SELECT pg_terminate_backend({});", pid))));
  holder("prepare transaction 'it''s 7'");
  EXPECT_THAT(await_report("replica", "prepared as"), HasSubstr("ROLLBACK PREPARED 'it''s 7';"));
  holder("rollback prepared 'it''s 7'");
  sync();
  EXPECT_TRUE(eventually([&] { return !command({"status", "replica"}).output.contains("Where the time goes"); }));
}

class MysqlDelays : public StoreRig {
 protected:
  MysqlDelays() : StoreRig({Engine::kMysql}) {}
};

TEST_F(MysqlDelays, ALockedRowIsTracedToItsConnection) {
  source("create table orders (id int primary key, total int); insert into orders values (1, 0)");
  start();
  sync();
  const auto admin = store->admin_session();
  const std::string account = on_target("select current_user()")[0][0];
  must(admin->run(fmt::format("grant process, select on *.* to '{}'@'{}'", account.substr(0, account.find('@')),
                              account.substr(account.find('@') + 1))));
  const std::string holder = must(admin->run("select connection_id()"))[0][0];
  must(admin->run(fmt::format("begin; select * from {}.orders for update", on_target("select database()")[0][0])));
  source("update orders set total = 1");
  std::string delays;
  EXPECT_TRUE(eventually([&] {
    return (delays = node.status_of("replica")["delays"].dump()).contains("KILL " + holder);
  })) << delays;
  must(admin->run("commit"));
  sync();
}

}  // namespace
}  // namespace e2e
