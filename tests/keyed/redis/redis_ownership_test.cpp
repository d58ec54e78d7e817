#include "tests/keyed/redis/target_rig.h"

namespace keyed_tests {
namespace {

using support::error_of;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// They give one name to a row whose `name` is eu.
constexpr const char* kByRegion = ", key: 't:{{ name }}:{{ id }}'";
constexpr const char* kAllInEu = ", key: 't:eu:{{ id }}'";

class RedisOwnership : public RedisTargetRig {
 protected:
  /// Makes `copy` a new one with these settings, and `live` the one that it was.
  void change_to(const std::string& keys) {
    configure(keys);
    claim();
    live = std::exchange(copy, create());
  }

  void write_both(const std::vector<Change>& changes) {
    EXPECT_THAT(must(try_write_all(*target, {&live, &copy}, changes)), IsEmpty());
  }

  Copy live;
};

TEST_P(RedisOwnership, KeysPassToAnotherPatternThatGivesTheirNames) {
  for (const bool replaces : {false, true}) {
    redis({"FLUSHALL"});
    access.replaces_existing = replaces;
    open(kByRegion);
    write({{2, 1, "eu"}, {4, 2, "us"}, {6, 3, "eu"}, {8, 4, "eu"}});
    change_to(kAllInEu);
    write_both({removal(10, 3, "eu")});
    EXPECT_EQ(names(), (Keys{{"t:eu:1", "eu"}, {"t:us:2", "us"}, {"t:eu:4", "eu"}}));
    redis({"SET", "t:eu:3", "taken since"});
    EXPECT_THAT(write({{12, 1, "eu"}, {14, 2, "us"}}), IsEmpty());
    swap_in(copy);
    EXPECT_EQ(names(), (Keys{{"t:eu:1", "eu"}, {"t:eu:2", "us"}, {"t:eu:3", "taken since"}}));
  }
}

TEST_P(RedisOwnership, TheOlderCopyLeavesAloneANameThatTheNewerHas) {
  open(kByRegion);
  change_to(kAllInEu);
  write({{2, 1, "newer"}, {4, 2, "newer"}});
  must(try_write(*target, live, {{6, 1, "eu"}, removal(8, 2, "eu"), {10, 3, "us"}}));
  EXPECT_EQ(names(), (Keys{{"t:eu:1", "newer"}, {"t:eu:2", "newer"}, {"t:us:3", "us"}}));
}

TEST_P(RedisOwnership, ARowThatTwoCopiesDeleteDoesNotComeBackInBetween) {
  open(kByRegion);
  change_to(kAllInEu);
  uint64_t version = 0;
  for (const std::vector<const Copy*>& copies : {std::vector<const Copy*>{&live, &copy}, {&copy, &live}}) {
    // The put and the removal are too far apart for one call.
    std::vector<Change> changes = {{++version, 0, "eu"}};
    for (int id = 1; id <= 600; ++id) changes.push_back({++version, id, "us"});
    changes.push_back(removal(++version, 0, "eu"));
    redis({"CONFIG", "RESETSTAT"});
    EXPECT_THAT(must(try_write_all(*target, copies, changes)), IsEmpty());
    EXPECT_THAT(redis({"INFO", "commandstats"}).text(), HasSubstr("cmdstat_unlink:calls=1,"));
    EXPECT_THAT(names("t:*:0"), IsEmpty());
  }
}

TEST_P(RedisOwnership, AnAbandonedCopyLeavesTheLiveOnesKeysUnlessTheyAreStale) {
  open(kByRegion);
  write({{2, 1, "eu"}, {4, 2, "us"}, {6, 3, "eu"}});
  change_to(kAllInEu);
  write_both({{8, 1, "eu"}, {10, 2, "us"}, {12, 3, "eu"}});
  must(try_write(*target, live, {removal(14, 3, "eu")}));
  must(target->drop({copy.id}));
  EXPECT_EQ(names(), (Keys{{"t:eu:1", "eu"}, {"t:us:2", "us"}}));
}

TEST_P(RedisOwnership, OneTableDoesNotOverwriteTheKeysOfAnother) {
  open(kByRegion);
  write({{2, 1, "eu"}});
  configure(kAllInEu);
  claim();
  copy = plan();
  copy.shape.name = {"public", "other"};
  must(target->create(copy));
  EXPECT_THAT(write({{4, 1, "other"}}), ElementsAre(4));
  must(target->drop({copy.id}));
  EXPECT_EQ(names(), (Keys{{"t:eu:1", "eu"}}));
}

TEST_P(RedisOwnership, ReplacingLaterStillRemovesAnEarlierWritersRows) {
  redis({"MSET", "t:1", R"({"id": 1, "name": "theirs"})", "t:2", R"({"id": 2, "name": "deleted"})"});
  open();
  EXPECT_THAT(must(try_write(*target, copy, {{2, 1, "a"}, {4, 3, "c"}})),
              ElementsAre(testing::Pair(2, HasSubstr("set `existing: replace` and then backfill"))));
  access.replaces_existing = true;
  change_to("");
  EXPECT_EQ(names(), (Keys{{"t:3", "c"}}));
  EXPECT_THAT(write({{6, 1, "a"}, {8, 3, "c"}}), IsEmpty());
  swap_in(copy);
  redis({"CONFIG", "RESETSTAT"});
  change_to("");
  EXPECT_THAT(redis({"INFO", "commandstats"}).text(), Not(HasSubstr("cmdstat_scan")));
  EXPECT_EQ(names(), (Keys{{"t:1", "a"}, {"t:3", "c"}}));
}

TEST_P(RedisOwnership, AStreamThatSomeoneElseBeginsFirstStaysTheirs) {
  for (const bool had_one : {false, true}) {
    configure(", mode: stream");
    claim();
    if (had_one) must(target->publish(create()));
    redis({"DEL", "t"});
    copy = create();
    redis({"XADD", "t", "*", "theirs", "1"});
    EXPECT_THAT(error_of(try_write(*target, copy, {{2, 1, "a"}})), HasSubstr("already has the key t,"));
    EXPECT_THAT(error_of(target->publish(copy)), HasSubstr("already has the key t,"));
    for (const sinks::keyed::FoundCopy& found : must(target->list_copies())) must(target->drop(found));
    EXPECT_EQ(redis({"XLEN", "t"}).integer(), 1);
    redis({"FLUSHALL"});
  }
}

TEST_P(RedisOwnership, InvalidatingAKeyDoesNotMakeItTheSinks) {
  open(", mode: invalidate");
  write({{2, 1, "a"}, {4, 2, "b"}});
  redis({"SET", "t:1", "theirs"});
  change_to("");
  EXPECT_THAT(write({{6, 1, "a"}, {8, 2, "b"}}), ElementsAre(6));
  swap_in(copy);
  EXPECT_EQ(names(), (Keys{{"t:1", "theirs"}, {"t:2", "b"}}));
}

TEST_P(RedisOwnership, InvalidationUnderAnOlderPatternSparesTheNewRows) {
  open(std::string(kByRegion) + ", mode: invalidate");
  write({{2, 1, "eu"}, {4, 2, "eu"}});
  redis({"MSET", "t:eu:1", "cached", "t:eu:2", "cached"});
  change_to(kAllInEu);
  EXPECT_THAT(write({{6, 1, "eu"}}), ElementsAre(6));
  EXPECT_THAT(must(try_write_all(*target, {&copy, &live}, {{8, 2, "eu"}})), IsEmpty());
  swap_in(copy);
  EXPECT_EQ(names(), (Keys{{"t:eu:2", "eu"}}));
}

INSTANTIATE_TEST_SUITE_P(QuickRedis, RedisOwnership, testing::Values(RedisServer::Product::kRedis));
INSTANTIATE_TEST_SUITE_P(Valkey, RedisOwnership, testing::Values(RedisServer::Product::kValkey));

}  // namespace
}  // namespace keyed_tests
