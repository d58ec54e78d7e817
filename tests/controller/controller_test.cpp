#include "controller/controller.h"

#include <gmock/gmock.h>

#include "base/files/temp_dir.h"
#include "controller/raft_store.h"
#include "tests/support/expect.h"
#include "tests/support/manual_scheduler.h"

namespace controller {
namespace {

using support::error_of;
using support::must;
using testing::HasSubstr;
using Change = base::KeyValueStore::Change;

/// RocksDB, with writes that can be made to fail.
struct BreakableStore final : base::KeyValueStore {
  base::Result<> write(const std::vector<Change>& changes) override {
    return broken ? base::fail("the disk is broken") : real->write(changes);
  }
  base::Result<> scan(const Visitor& visit) override { return real->scan(visit); }

  std::unique_ptr<base::KeyValueStore> real;
  bool broken = false;
};

class ControllerOnDisk : public testing::Test {
 protected:
  ControllerOnDisk() {
    reopen();
    controller->change([](Proposal& proposal) { proposal.register_broker({NodeId(1)}); }, [](const auto&) {});
    scheduler.run_all();
  }

  base::Result<std::unique_ptr<Controller>> open(int node = 1) {
    controller.reset();
    store.real.reset();
    store.real = must(base::open_rocksdb(folder.path()));
    return Controller::open({.self = NodeId(node), .seed = ++seed, .entries_per_snapshot = 8}, scheduler, store);
  }

  void reopen() { controller = must(open()); }

  /// Adds "created", or why not, to `outcomes`.
  void create(const std::string& name) {
    const auto decided = std::make_shared<std::string>("created");
    controller->change(
        [name, decided](Proposal& proposal) {
          if (const auto topic = proposal.create_topic({name}); !topic) *decided = topic.error().message;
        },
        [this, decided](const Decided<>& outcome) {
          outcomes.push_back(outcome ? *decided : outcome.error().message);
        });
  }

  base::TempDir folder = must(base::TempDir::create("controller"));
  support::ManualScheduler scheduler;
  BreakableStore store;
  std::unique_ptr<Controller> controller;
  std::vector<std::string> outcomes;
  uint64_t seed = 0;
};

TEST_F(ControllerOnDisk, ShowsAChangeOnlyOnceItIsDurableAndDecidesTheNextAfterIt) {
  size_t observed = 0;
  controller->observe([&](std::span<const Record> records) { observed += records.size(); });
  create("t");
  create("t");
  scheduler.run_tasks();
  EXPECT_TRUE(controller->metadata().topics().empty());
  EXPECT_TRUE(outcomes.empty());

  scheduler.run_all();
  EXPECT_THAT(outcomes, testing::ElementsAre("created", HasSubstr("already exists")));
  EXPECT_EQ(observed, 1);
}

TEST_F(ControllerOnDisk, ComesBackFromItsSnapshotAndTheEntriesAfterIt) {
  for (int i = 0; i < 20; ++i) create(std::to_string(i));
  controller->change([](Proposal& proposal) { proposal.reserve_producer_ids(1000); }, [](const auto&) {});
  scheduler.run_all();
  const std::string before = encode_records(controller->metadata().snapshot());

  const raft::DurableState stored = *must(load_raft_state(store));
  EXPECT_GT(stored.snapshot.last.index.value, 8);
  EXPECT_THAT(stored.entries.size(), testing::AllOf(testing::Gt(0), testing::Lt(8)));
  for (int restarts = 0; restarts < 10; ++restarts) {
    reopen();
    ASSERT_EQ(encode_records(controller->metadata().snapshot()), before);
  }
  EXPECT_EQ(controller->metadata().topics().size(), 20);
  EXPECT_EQ(controller->metadata().next_producer_id(), 1000);
}

TEST_F(ControllerOnDisk, TakesNoMoreChangesAfterAFailedWrite) {
  store.broken = true;
  create("t");
  scheduler.run_all();
  store.broken = false;
  create("u");
  scheduler.run_all();
  EXPECT_THAT(outcomes, testing::ElementsAre(HasSubstr("disk is broken"), HasSubstr("restart the node")));
  EXPECT_TRUE(controller->failure());
  EXPECT_TRUE(controller->metadata().topics().empty());
}

TEST_F(ControllerOnDisk, RefusesAnotherNodesLog) { EXPECT_THAT(error_of(open(2)), HasSubstr("node 2")); }

TEST_F(ControllerOnDisk, RefusesANewerOrDamagedRecord) {
  must(store.write({{Change::Kind::kPut, "ballot", "\x02 and more"}}));
  EXPECT_THAT(error_of(open()), HasSubstr("format version 2"));
  must(store.write({{Change::Kind::kPut, "ballot", "\x01 and more"}}));
  EXPECT_THAT(error_of(open()), HasSubstr("checksum"));
}

TEST_F(ControllerOnDisk, StoresEntriesInPlaceOfThoseFromTheirIndexOn) {
  const auto entry = [](int64_t term, int64_t index) { return raft::Entry{{raft::Term(term), raft::Index(index)}}; };
  must(save_raft_write(store, {.entries = {entry(1, 1), entry(1, 2), entry(1, 3)}}));
  must(save_raft_write(store, {.entries = {entry(2, 2)}}));
  EXPECT_EQ(must(load_raft_state(store))->entries, (std::vector{entry(1, 1), entry(2, 2)}));
}

}  // namespace
}  // namespace controller
