#include <filesystem>

#include "tests/e2e/rig.h"
#include "tests/support/endpoint.h"
#include "tests/support/server_copies.h"

namespace e2e {
namespace {

namespace fs = std::filesystem;
using Shutdown = base::ScratchPostgres::Shutdown;

void copy_folder(const std::string& from, const std::string& to) {
  fs::remove_all(to);
  ASSERT_EQ(must(base::run_command({{"cp", "-a", from, to}})).status, 0);
}

/// Servers and nodes that have all the identifiers of the right one.
class Identity : public Rig {
 protected:
  Identity() {
    separate_target();
    source("create table orders (id int primary key); insert into orders values (0)");
    more_sinks = fmt::format("  payment: {{from: shop.public.orders, ops: insert, webhook: '{}'}}\n", payment.url());
  }

  void order(int count) {
    while (count-- > 0) source(fmt::format("insert into orders values ({})", ++orders));
  }

  base::Finished verify(const std::vector<std::string>& flags = {}) {
    std::vector<std::string> arguments = {"verify", pipeline_file(), "replica"};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    return support::run_waltide(arguments);
  }

  void expect_refusal(const std::string& reason) {
    const std::string rows = target.value("select count(*) from orders");
    launch();
    EXPECT_THAT(node.await_state("shop", "failed")["error"].text(),
                testing::AllOf(HasSubstr(reason), HasSubstr("--take-over")));
    EXPECT_EQ(node.get("/v1/health").first, 503);
    const base::Finished repaired = verify({"--repair"});
    EXPECT_EQ(repaired.status, 1);
    EXPECT_THAT(repaired.errors, HasSubstr("another server"));
    EXPECT_EQ(target.value("select count(*) from orders"), rows);
    stop();
  }

  /// Fails over to a standby that the URL lists second, writes there, and brings the old primary back.
  std::unique_ptr<base::ScratchPostgres> fail_over(bool while_running) {
    auto standby = support::start_standby(*server, {"fsync=off"});
    const std::string first = server->address().text();
    source_url.replace(source_url.find(first), first.size(), first + "," + standby->address().text());
    start();
    sync();
    if (!while_running) stop();
    must(server->stop(Shutdown::kFast));
    source = Database(standby->url("shop"));
    source("select pg_promote()");
    order(100);
    if (while_running) {
      sync();
      stop();
    }
    must(server->resume());
    return standby;
  }

  support::Endpoint payment;
  int orders = 0;
};

TEST_F(Identity, AnOldPrimaryThatComesBackIsPassedOverAndByItselfIsRefused) {
  const auto standby = fail_over(true);
  start();
  order(1);
  sync();
  EXPECT_EQ(target.value("select count(*) from orders"), "102");
  EXPECT_THAT(verify().output, HasSubstr("public.orders: 102 rows, equal"));
  stop();
  must(standby->stop(Shutdown::kFast));
  expect_refusal("former primary");
}

TEST_F(Identity, ItIsPassedOverEvenIfTheFailoverWentUnseen) {
  const auto standby = fail_over(false);
  start();
  sync();
  EXPECT_EQ(target.value("select count(*) from orders"), "101");
}

TEST_F(Identity, APromotedCloneGetsNothingUntilItIsTakenOver) {
  start();
  sync();
  stop();
  const auto clone = support::start_standby(*server, {"fsync=off"});
  source = Database(source_url = clone->url("shop"));
  source("select pg_promote()");
  source("delete from orders");
  expect_refusal("such as a clone");
  EXPECT_TRUE(source("select from pg_replication_slots").empty());
  node.launch({"run", pipeline_file(), "--take-over"});
  sync();
  stop();
  start();
}

TEST_F(Identity, SoDoesASnapshotOfTheDiskWhichHasTheSlot) {
  start();
  sync();
  stop();
  const base::TempDir saved = must(base::TempDir::create("waltide-snapshot"));
  support::save_server(*server, saved.path());
  must(server->resume());
  const auto clone = support::start_copy(saved.path(), {"fsync=off"});
  Database(clone->url("shop"))("delete from orders");
  source_url = clone->url("shop");
  expect_refusal("such as a clone");
  source_url = source.url();
  start();
  order(1);
  sync();
}

TEST_F(Identity, SoDoesABackupThatIsRecoveredInTheServersPlace) {
  start();
  sync();
  const auto backup = support::start_standby(*server, {"fsync=off"});
  must(backup->stop(Shutdown::kFast));
  order(100);
  sync();
  stop();
  must(server->stop(Shutdown::kFast));
  copy_folder(backup->data_folder(), server->data_folder());
  must(server->resume());
  source("select pg_promote()");
  launch();
  EXPECT_THAT(node.await_state("shop", "failed")["error"].text(),
              testing::AllOf(HasSubstr("older copy"), HasSubstr("--take-over")));
  EXPECT_EQ(target.value("select count(*) from orders"), "101");
}

TEST_F(Identity, AnotherAddressOfTheSameServerNeedsNothing) {
  start();
  sync();
  stop();
  source_url.replace(source_url.find("127.0.0.1"), 9, "localhost");
  start();
  order(1);
  sync();
  EXPECT_EQ(verify().status, 0);
}

TEST_F(Identity, ASecondCopyOfTheNodeDisturbsNothingEvenWhileTheFirstRestarts) {
  support::Waltide copy;
  start();
  sync();
  node.signal(SIGSTOP);
  copy_folder(node.data_dir(), copy.data_dir());
  node.signal(SIGCONT);
  const std::string reader = source.value("select active_pid from pg_replication_slots");
  copy.launch({"run", pipeline_file()});
  EXPECT_THAT(copy.await_state("shop", "failed")["error"].text(), HasSubstr("--take-over"));
  order(30);
  sync();
  EXPECT_EQ(source.value("select active_pid from pg_replication_slots"), reader);
  EXPECT_THAT(node.log(), Not(HasSubstr("terminating connection")));
  stop();
  copy.end();
  copy.launch({"run", pipeline_file()});
  EXPECT_THAT(copy.await_state("shop", "failed")["error"].text(), HasSubstr("older copy"));
  start();
  order(30);
  sync();
  drain("payment");
  EXPECT_EQ(payment.accepted().size(), 60);
  EXPECT_TRUE(node.status_of("payment")["gaps"].items().empty());
}

TEST_F(Identity, ANodeThatIsMovedGoesOnByItself) {
  start();
  sync();
  stop();
  support::Waltide moved;
  copy_folder(node.data_dir(), moved.data_dir());
  moved.launch({"run", pipeline_file()});
  order(3);
  sync();
}

TEST_F(Identity, EventsAfterARestoreOfEverythingHaveNewIds) {
  start();
  sync();
  stop();
  must(server->stop(Shutdown::kFast));
  const std::vector<std::string> folders = {server->data_folder(), node.data_dir()};
  for (const std::string& folder : folders) copy_folder(folder, folder + ".backup");
  for (int history = 0; history < 2; ++history) {
    for (const std::string& folder : folders) copy_folder(folder + ".backup", folder);
    must(server->resume());
    // With nothing else writing, both histories have the same LSNs.
    order(50);
    node.launch({"run", pipeline_file(), "--only", "shop", "--only", "payment"});
    ASSERT_TRUE(eventually([&] { return std::ssize(payment.accepted()) >= orders; }));
    stop();
    must(server->stop(Shutdown::kFast));
  }
  std::set<std::string> ids;
  std::set<int64_t> lsns;
  for (const std::string& body : payment.accepted()) {
    ids.insert(must(base::Json::parse(body))["id"].text());
    lsns.insert(must(base::Json::parse(body))["source"]["lsn"].integer());
  }
  EXPECT_LT(lsns.size(), 100);
  EXPECT_EQ(ids.size(), 100);
}

}  // namespace
}  // namespace e2e
