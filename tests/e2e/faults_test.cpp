#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/files/whole_file.h"
#include "tests/e2e/rig.h"
#include "tests/preload/levers.h"
#include "tests/support/endpoint.h"

namespace e2e {
namespace {

namespace fs = std::filesystem;

class Faults : public Rig {
 protected:
  void SetUp() override {
    source("create table orders (id int primary key, total int); insert into orders values (0, 0)");
    more_sinks = fmt::format(
        "  payment: {{from: shop.public.orders, ops: insert, max_backoff: 200ms, webhook: '{}'}}\n", payment.url());
  }

  /// Each in a transaction, and so under a mark, of its own.
  void order(int count) {
    while (count-- > 0) {
      source(fmt::format("insert into orders values ({0}, 1); update orders set total = total + 1 where id = {0} - 1",
                         ++orders));
    }
  }

  void expect_each_order_everywhere() {
    sync();
    drain("payment");
    std::set<int64_t> paid;
    for (const std::string& body : payment.accepted())
      paid.insert(must(base::Json::parse(body))["after"]["id"].integer());
    EXPECT_EQ(paid.size(), orders);
    EXPECT_EQ(read_topic(node.brokers(), "shop.public.orders").size(), 1 + 2 * orders);
  }

  /// Backs the data folder up, goes on for `steps` marks or more, and puts the backup in its place.
  void restore_an_old_backup(int steps) {
    start();
    order(3);
    sync();
    stop();
    const std::string backup = node.data_dir() + ".backup";
    fs::copy(node.data_dir(), backup, fs::copy_options::recursive);
    start();
    source("delete from orders where id = 1");
    while (steps-- > 0) {
      order(1);
      sync();
    }
    stop();
    fs::remove_all(node.data_dir());
    fs::rename(backup, node.data_dir());
    source("delete from orders where id = 2; update orders set total = 100 where id = 3");
  }

  void expect_stop_and_repair() {
    start();
    EXPECT_THAT(node.await_state("replica", "failed")["error"].text(),
                testing::AllOf(HasSubstr("a later state of the log"), HasSubstr("existing: replace")));
    stop();
    replica_keys = ", existing: replace";
    start();
    sync();
    order(20);
    sync();
    EXPECT_TRUE(eventually([&] { return !node.status_of("payment")["gaps"].items().empty(); }));
    EXPECT_EQ(node.get("/v1/health").first, 503);
  }

  support::Endpoint payment;
  int orders = 0;
};

TEST_F(Faults, AnOldBackupOfTheDataFolderStopsTheReplicaAndTellsTheHookOfItsGap) {
  restore_an_old_backup(10);
  expect_stop_and_repair();
}

TEST_F(Faults, SoDoesOneWhoseLogHasGrownPastTheTargetsPlaceBeforeTheSinkLooks) {
  restore_an_old_backup(1);
  node.launch({"run", pipeline_file(), "--only", "shop"});
  node.await_state("shop", "streaming");
  for (int step = 0; step < 20; ++step) {
    const int64_t before = node.status_of("shop")["events"].integer();
    order(3);
    ASSERT_TRUE(eventually([&] { return node.status_of("shop")["events"].integer() > before; }));
  }
  stop();
  expect_stop_and_repair();
}

TEST_F(Faults, RunningOutOfDescriptorsLosesNothing) {
  start();
  order(3);
  sync();
  rlimit usual{};
  ASSERT_EQ(::prlimit(node.pid(), RLIMIT_NOFILE, nullptr, &usual), 0);
  const rlimit none{3, usual.rlim_max};
  ASSERT_EQ(::prlimit(node.pid(), RLIMIT_NOFILE, &none, nullptr), 0);
  // A new table needs new files, and the hook new connections.
  source("create table late (id int primary key); insert into late values (1)");
  order(10);
  EXPECT_TRUE(eventually([&] { return node.log().contains("retry") || node.log().contains("Too many open files"); }));
  ASSERT_EQ(::prlimit(node.pid(), RLIMIT_NOFILE, &usual, nullptr), 0);
  order(3);
  expect_each_order_everywhere();
}

/// The node's disk and clock misbehave when the test says so.
class MachineFaults : public Faults {
 protected:
  void SetUp() override {
    Faults::SetUp();
    const std::string path = node.data_dir() + ".levers";
    must(base::write_file(path, std::string(sizeof(preload::Levers), '\0')));
    const int file = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
    void* shared = ::mmap(nullptr, sizeof(preload::Levers), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    ::close(file);
    ASSERT_NE(shared, MAP_FAILED);
    levers = static_cast<preload::Levers*>(shared);
    (node.data_dir() + "/").copy(levers->folder, sizeof levers->folder - 1);
    const fs::path library = fs::path(support::waltide_program()).parent_path() / "tests/libpreload.so";
    node.launch({"run", pipeline_file()},
                {"LD_PRELOAD=" + library.string(), fmt::format("{}={}", preload::kLeversVariable, path)});
    node.await_state("shop", "streaming");
    order(3);
    sync();
  }

  void TearDown() override { ::munmap(levers, sizeof(preload::Levers)); }

  std::string confirmed() { return source.value("select confirmed_flush_lsn from pg_replication_slots"); }

  preload::Levers* levers = nullptr;
};

TEST_F(MachineFaults, AFullDiskIsNamedLosesNothingAndNeedsNoRestart) {
  levers->disk_is_full = true;
  source("create table late (id int primary key); insert into late values (1)");
  order(300);
  EXPECT_TRUE(eventually([&] { return node.get("/v1/health").first == 503; }, base::Seconds(60)));
  EXPECT_TRUE(eventually([&] { return node.log().contains("No space left on device"); }));
  EXPECT_TRUE(eventually([&] { return node.status_of("shop").dump().contains("/data is full"); }));
  EXPECT_THAT(node.log(), Not(HasSubstr("are running")));
  levers->disk_is_full = false;
  order(3);
  expect_each_order_everywhere();
  EXPECT_TRUE(eventually([&] { return node.get("/v1/health").first == 200; }));
  EXPECT_EQ(node.get("/readyz").first, 200);
}

TEST_F(MachineFaults, AStalledDiskIsNamedAsWhatHoldsTheSourceUp) {
  (node.data_dir() + "/logs/").copy(levers->folder, sizeof levers->folder - 1);
  levers->syncs_stall = true;
  order(1);
  base::Json status;
  EXPECT_TRUE(eventually([&] {
    return (status = node.status_of("shop"))["delays"].dump().contains("is slow or stalled");
  })) << status.dump();
  EXPECT_GE(std::stod("0" + status["lag_seconds"].text()), 2);
  levers->syncs_stall = false;
  expect_each_order_everywhere();
}

TEST_F(MachineFaults, WhatAFailedSyncCoveredIsNeitherShownNorConfirmed) {
  levers->syncs_fail = true;
  order(1);
  const std::string end = source.value("select pg_current_wal_insert_lsn()");
  ASSERT_TRUE(eventually([&] { return node.get("/readyz").first == 503; }));
  levers->syncs_fail = false;
  EXPECT_TRUE(eventually([&] { return node.get("/v1/health").first == 503; }, base::Seconds(60)));
  EXPECT_EQ(target.value("select max(id) from orders"), "3");
  EXPECT_EQ(source.value(fmt::format("select '{}'::pg_lsn < '{}'", confirmed(), end)), "t");
  kill();
  start();
  expect_each_order_everywhere();
}

TEST_F(MachineFaults, AClockThatJumpsEitherWayStopsNothing) {
  for (const int64_t hours : {24, -48, 1, 0}) {
    levers->clock_shift_seconds = hours * 3600;
    source(fmt::format("create table at_{} (id int primary key)", hours + 48));
    order(3);
    expect_each_order_everywhere();
  }
  stop();
}

TEST_F(MachineFaults, ARowStoreThatCannotBeOpenedForAWhileIsKept) {
  (node.data_dir() + "/rows/").copy(levers->folder, sizeof levers->folder - 1);
  levers->disk_is_full = true;
  source("select pg_terminate_backend(active_pid) from pg_replication_slots");
  ASSERT_TRUE(eventually([&] { return node.get("/v1/health").second.contains("No space left on device"); }));
  source("update orders set total = 50");
  const int64_t refusals = levers->refusals;
  ASSERT_TRUE(eventually([&] {
    EXPECT_EQ(node.get("/v1/health").first, 503);
    return levers->refusals > refusals + 2;
  }));
  levers->disk_is_full = false;
  sync();
  for (const LoggedEvent& event : read_topic(node.brokers(), "shop.public.orders"))
    EXPECT_TRUE(event.op() != "u" || event.value["before"].has("total")) << event.value.dump();
  EXPECT_THAT(node.log(), Not(HasSubstr("into the row store")));
}

}  // namespace
}  // namespace e2e
