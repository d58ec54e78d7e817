#include <filesystem>

#include "base/files/whole_file.h"
#include "tests/e2e/stores.h"
#include "tests/preload/levers.h"
#include "tests/support/endpoint.h"
#include "tests/support/tcp_proxy.h"

namespace e2e {
namespace {

base::Address address_in(const std::string& url) {
  const size_t start = url.find("127.0.0.1:");
  return must(base::Address::parse(url.substr(start, url.find('/', start) - start)));
}

class SilentTarget : public OnEachStore {};
INSTANTIATE_TEST_SUITE_P(On, SilentTarget, testing::Values(Flavour{Engine::kPostgres}, Flavour{Engine::kMysql}),
                         flavour_name);

TEST_P(SilentTarget, IsConnectedToAgainWhileAStatementThatWaitsForALockIsNot) {
  support::TcpProxy proxy(address_in(store->url()));
  const char* engine = flavour.engine == Engine::kMysql ? "mysql" : "postgres";
  source(
      "create table notes (id int primary key, n int); create table locked (id int primary key, n int); insert into "
      "locked values (1, 0)");
  node.launch({"run", node.write_pipeline(fmt::format("sources:\n  shop: {{postgres: '{0}'}}\nsinks:\n"
                                                      "  replica: {{from: [shop.notes, shop.heartbeat], {1}: '{2}'}}\n "
                                                      " patient: {{from: shop.locked, {1}: '{3}'}}\n",
                                                      source.url(), engine, proxy.in(store->url()), store->url()))});
  sync();
  const auto locker = store->session();
  must(locker->run("begin; update locked set n = 5"));
  source("update locked set n = 1");
  // By the time that the other sink has waited as long as it takes, this one has waited longer.
  ASSERT_TRUE(eventually([&] { return std::stod("0" + node.status_of("patient")["lag_seconds"].text()) > 3; }));
  proxy.silence();
  source("insert into notes values (1, 1)");
  EXPECT_TRUE(eventually([&] { return ask("select n from notes") == "1"; }, base::Seconds(60)));
  must(locker->run("rollback"));
  sync();
  EXPECT_THAT(node.log(), testing::AllOf(HasSubstr("has gone silent"), Not(HasSubstr("warning sink patient"))));
}

using Connections = Rig;

TEST_F(Connections, ASilentSourceAndASilentEndpointAreConnectedToAgain) {
  const support::Endpoint endpoint([](const auto&) { return support::Endpoint::Reply{.delay = base::Millis(200)}; });
  support::TcpProxy before_endpoint(address_in(endpoint.url()));
  support::TcpProxy before_source(server->address());
  source("create table notes (id int primary key)");
  source_url = before_source.in(source_url);
  more_sinks =
      fmt::format("  hook: {{from: shop.notes, timeout: 3s, webhook: '{}'}}\n", before_endpoint.in(endpoint.url()));
  start();
  source("insert into notes select generate_series(1, 16)");
  ASSERT_TRUE(eventually([&] { return endpoint.accepted().size() == 16; }));
  drain("hook");
  before_endpoint.silence();
  source("insert into notes values (17)");
  // Trying each of the sixteen old connections would take longer.
  EXPECT_TRUE(eventually([&] { return endpoint.accepted().size() == 17; }));
  before_source.silence();
  sync();
  EXPECT_THAT(node.log(), HasSubstr("has gone silent"));
}

TEST_F(Connections, SoIsASilentTargetWhoseLoginTakesOnAnotherRole) {
  target(R"(create role keeper; create role app login password 'app' in role keeper; alter role app set role keeper;
            alter database replica owner to keeper; grant all on schema public to keeper)");
  support::TcpProxy proxy(server->address());
  node.launch({"run", node.write_pipeline(fmt::format(
                          "sources:\n  shop: {{postgres: '{}'}}\nsinks:\n  replica: {{from: shop, postgres: '{}'}}\n",
                          source.url(), proxy.in(target.url()) + "?user=app&password=app"))});
  sync();
  proxy.silence();
  sync();
  EXPECT_THAT(node.log(), HasSubstr("has gone silent"));
}

TEST_F(Connections, ANamesSecondAddressIsTriedAfterTheUrlsTimeout) {
  const base::Descriptor silent = support::listen_on({preload::kFirstOfTwoAddresses, server->address().port});
  source_url.replace(source_url.find("127.0.0.1"), 9, preload::kNameWithTwoAddresses);
  source_url += "?connect_timeout=1";
  const std::string levers = node.write_pipeline(std::string(sizeof(preload::Levers), '\0'), "levers");
  const auto library = std::filesystem::path(support::waltide_program()).parent_path() / "tests/libpreload.so";
  const base::Finished check =
      support::run_waltide({"check", pipeline_file()},
                           {"LD_PRELOAD=" + library.string(), fmt::format("{}={}", preload::kLeversVariable, levers)});
  EXPECT_EQ(check.status, 0) << check.output;
}

TEST_F(Connections, TheUrlsTimeoutMayBeLongerThanTheDefault) {
  // The server's own pause, which only a superuser can ask for, is that of a database that is waking up.
  source_url += "?connect_timeout=60&options=-c%20post_auth_delay%3D11";
  EXPECT_EQ(support::run_waltide({"check", pipeline_file()}).status, 0);
}

TEST_F(Connections, AVariablesFileIsReadAgainOnReloadAndAfterAFailedLogin) {
  source("create role cdc login superuser password 'first'");
  const auto rotate = [&](const char* password) {
    source(fmt::format("alter role cdc password '{}'", password));
    return node.write_pipeline(fmt::format("postgresql://cdc:{}@{}/shop\n", password, server->address().text()), "url");
  };
  source_url = "${SHOP_URL}";
  node.launch({"run", pipeline_file()}, {"SHOP_URL_FILE=" + rotate("first")});
  sync();
  rotate("second");
  node.signal(SIGHUP);
  EXPECT_TRUE(eventually([&] { return node.log().contains("change source shop (postgres)"); }));
  sync();
  const auto cut_off = [&] { source("select pg_terminate_backend(pid) from pg_stat_activity where usename = 'cdc'"); };
  rotate("third");
  cut_off();
  sync();
  ASSERT_EQ(support::run_waltide({"apply", pipeline_file(), "--store-secrets", "--server", node.server()}).status, 0);
  sync();
  rotate("fourth");
  cut_off();
  sync();
}

TEST_F(Connections, CopyingAndCatchingUpWriteNoTemporaryFilesOnTheSource) {
  source(R"(create table wide (id int primary key, body text) with (autovacuum_enabled = off);
            insert into wide select g, repeat('x', 400) from generate_series(1, 40000) g order by random();
            create table docs (id int primary key, body text); alter database shop set work_mem = '64kB')");
  source_keys = ", before: keys, catch_up: 1MB";
  const auto temporary_bytes = [&] {
    EXPECT_TRUE(eventually([&] {
      return source(
                 "select from pg_stat_activity where application_name = 'waltide' and datname = 'shop' and pid <> "
                 "pg_backend_pid()")
          .empty();
    }));
    return source("select temp_bytes from pg_stat_database where datname = 'shop'").number(0, 0);
  };
  source = Database(source.url());
  const int64_t before = temporary_bytes();
  node.launch({"run", pipeline_file(), "--only", "shop"});
  node.await_state("shop", "streaming");
  stop();
  for (int batch = 0; batch < 20; ++batch)
    source(
        fmt::format("insert into docs select g + {}, repeat('x', 100000) from generate_series(1, 200) g", batch * 200));
  node.launch({"run", pipeline_file(), "--only", "shop"});
  ASSERT_TRUE(eventually([&] { return node.status_of("shop")["events"].integer() == 4000; }, base::Seconds(120)));
  stop();
  // The catalog's queries may sort a little.
  EXPECT_LT(temporary_bytes() - before, 1 << 20);
}

class MysqlTarget : public OnEachStore {};
INSTANTIATE_TEST_SUITE_P(On, MysqlTarget, testing::Values(Flavour{Engine::kMysql}), flavour_name);

TEST_P(MysqlTarget, UsesTlsIfOfferedAndHasNoLimitOnAStatementsTime) {
  store->secure();
  source("create table notes (id int primary key, n int); insert into notes values (1, 0)");
  start();
  const auto admin = store->admin_session();
  const auto notes = [&](const char* value) {
    return eventually([&] { return admin->run("select n from notes").value_or(Cells()) == Cells{{value}}; });
  };
  ASSERT_TRUE(notes("0"));
  must(admin->run("begin; update notes set n = 5"));
  source("update notes set n = 1");
  ASSERT_TRUE(eventually([&] {
    return !must(admin->run("select 1 from information_schema.processlist where user = 'app' and command = 'Query' and "
                            "time >= 3"))
                .empty();
  }));
  must(admin->run("rollback"));
  EXPECT_TRUE(notes("1"));
  EXPECT_THAT(node.log(), Not(HasSubstr("error   sink")));
}

}  // namespace
}  // namespace e2e
