#include <unistd.h>

#include <thread>

#include "base/files/whole_file.h"
#include "tests/e2e/rig.h"

namespace e2e {
namespace {

/// PgBouncer before a server, with the same users and databases.
class Pooler {
 public:
  Pooler(const base::ScratchPostgres& server, const std::string& settings) : server_(server) {
    std::filesystem::permissions(folder_.path(), std::filesystem::perms::others_exec,
                                 std::filesystem::perm_options::add);
    const std::string users = folder_.path() / "users";
    const std::string file = folder_.path() / "pgbouncer.ini";
    must(base::write_file(users, fmt::format("\"postgres\" \"{}\"\n", base::pg::setting_in(server.url(), "password"))));
    must(base::write_file(file, fmt::format("[databases]\n* = host={} port={}\n[pgbouncer]\nlisten_addr = {}\n"
                                            "listen_port = {}\nunix_socket_dir =\nauth_file = {}\n{}\n",
                                            server.address().host, server.address().port, address_.host, address_.port,
                                            users, settings)));
    for (const std::string& each : {users, file})
      std::filesystem::permissions(each, std::filesystem::perms::others_read, std::filesystem::perm_options::add);
    process_.emplace(must(base::Process::start(
        {.arguments = {"/usr/sbin/pgbouncer", file}, .user = ::geteuid() == 0 ? "postgres" : ""})));
    if (!eventually([&] { return ask("shop", "select 1") == "1\n"; }))
      throw std::runtime_error("PgBouncer did not start");
  }

  [[nodiscard]] std::string url(std::string_view database) const {
    std::string url = server_.url(database);
    return url.replace(url.find(server_.address().text()), server_.address().text().size(), address_.text());
  }

  /// As an application would, which sets nothing.
  [[nodiscard]] std::string ask(std::string_view database, const std::string& sql) const {
    return must(base::run_command({{must(base::ScratchPostgres::find_program("psql")), "-XAtc", sql, url(database)}}))
        .output;
  }

 private:
  const base::ScratchPostgres& server_;
  const base::TempDir folder_ = must(base::TempDir::create("waltide-pooler"));
  const base::Address address_ = must(base::reserve_loopback_address());
  std::optional<base::Process> process_;
};

class Poolers : public Rig {
 protected:
  std::string pipeline(const std::string& source_address, const std::string& target_address) {
    return node.write_pipeline(
        fmt::format("sources:\n  shop: {{postgres: '{}'}}\nsinks:\n  replica: {{from: shop, postgres: '{}'}}\n",
                    source_address, target_address));
  }

  /// PgBouncer sets each client's application_name.
  static constexpr const char* kSetInSession =
      "select count(*) from pg_settings where source = 'session' and name <> 'application_name'";
};

TEST_F(Poolers, OneInTransactionModeIsRefusedBeforeAnythingIsSet) {
  for (const char* order :
       {"server_round_robin = 0", "server_round_robin = 1\nmin_pool_size = 3", "default_pool_size = 1"}) {
    const Pooler pooler(*server,
                        fmt::format("pool_mode = transaction\nignore_startup_parameters = replication\n{}", order));
    for (const char* database : {"shop", "replica"}) {
      const bool is_source = database == std::string_view("shop");
      const std::string file =
          is_source ? pipeline(pooler.url(database), target.url()) : pipeline(source.url(), pooler.url(database));
      const base::Finished check = support::run_waltide({"check", file});
      EXPECT_EQ(check.status, 1);
      EXPECT_THAT(check.output, testing::AllOf(HasSubstr("transaction mode"), HasSubstr("direct address"),
                                               HasSubstr(server->address().text())));
      for (int client = 0; client < 3; ++client) EXPECT_EQ(pooler.ask(database, kSetInSession), "0\n") << order;
    }
  }
}

TEST_F(Poolers, SoIsOneThatIsTooBusyOrTooFullToShowItsMode) {
  for (const char* limit : {"default_pool_size = 1", "max_client_conn = 2"}) {
    const Pooler pooler(*server, fmt::format("pool_mode = transaction\n{}", limit));
    std::jthread application([&](const std::stop_token& done) {
      while (!done.stop_requested()) std::ignore = pooler.ask("replica", "select pg_sleep(2.3)");
    });
    ASSERT_TRUE(
        eventually([&] { return !source("select from pg_stat_activity where wait_event = 'PgSleep'").empty(); }));
    const base::Finished check = support::run_waltide({"check", pipeline(source.url(), pooler.url("replica"))});
    application = {};
    EXPECT_THAT(check.output, HasSubstr("direct address")) << limit;
    EXPECT_EQ(pooler.ask("replica", kSetInSession), "0\n") << limit;
  }
}

TEST_F(Poolers, ASinkThatIsRunThroughOneStopsAndLeavesItsSessionsAlone) {
  const Pooler pooler(*server, "pool_mode = transaction");
  node.launch({"run", pipeline(source.url(), pooler.url("replica"))});
  EXPECT_THAT(node.await_state("replica", "failed")["error"].text(), HasSubstr("transaction mode"));
  EXPECT_EQ(pooler.ask("replica", kSetInSession), "0\n");
  EXPECT_EQ(target.value("select count(*) from pg_locks where locktype = 'advisory' and database = "
                         "(select oid from pg_database where datname = 'replica')"),
            "0");
}

TEST_F(Poolers, ATargetWorksThroughOneInSessionMode) {
  const Pooler pooler(*server, "pool_mode = session");
  source("create table notes (id int primary key); insert into notes select generate_series(1, 500)");
  const std::string file = pipeline(source.url(), pooler.url("replica"));
  EXPECT_EQ(support::run_waltide({"check", file}).status, 0);
  for (int round = 0; round < 2; ++round) {
    node.launch({"run", file});
    source("update notes set id = id + 1000");
    sync();
    EXPECT_EQ(support::run_waltide({"verify", file, "replica"}).status, 0);
    kill();
  }
}

TEST_F(Poolers, ASessionPoolWithNoSessionToSpareIsNotTakenForTheOtherKind) {
  const Pooler pooler(*server, "pool_mode = session\ndefault_pool_size = 1");
  EXPECT_TRUE(base::pg::Connection::open(pooler.url("replica")));
}

TEST_F(Poolers, ASourceWorksInSessionModeOrIsToldThatReplicationDoesNotPass) {
  const Pooler pooler(*server, "pool_mode = session\nignore_startup_parameters = replication");
  const std::string file = pipeline(pooler.url("shop"), target.url());
  if (pooler.ask("shop?replication=database", "IDENTIFY_SYSTEM").contains("|shop")) {
    node.launch({"run", file});
    return sync();
  }
  const base::Finished run = support::run_waltide(node.with_flags({"run", file}));
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.errors, testing::AllOf(HasSubstr("no replication connection"), HasSubstr("direct address")));
  EXPECT_TRUE(source("select from pg_publication union all select from pg_replication_slots").empty());
}

}  // namespace
}  // namespace e2e
