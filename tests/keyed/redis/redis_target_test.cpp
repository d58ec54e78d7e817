#include <fmt/format.h>

#include <random>

#include "tests/keyed/redis/target_rig.h"

namespace keyed_tests {
namespace {

using support::error_of;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kByName = ", key: 'n:{{ name }}'";
constexpr const char* kStateKey = "waltide:store.out/shop:state";
constexpr const char* kNamesKey = "waltide:store.out/shop:names:t:*";

class RedisWrites : public RedisTargetRig {
 protected:
  /// The id of the row under each name.
  std::map<std::string, int64_t> ids() {
    std::map<std::string, int64_t> found;
    for (const auto& [key, value] : redis.values("n:*"))
      found[key.substr(2)] = must(base::Json::parse(value))["id"].integer();
    return found;
  }

  /// The fields of each entry of the stream `t`, on one line.
  std::vector<std::string> entries() {
    std::vector<std::string> lines;
    const base::Json all = redis({"XRANGE", "t", "-", "+"});
    for (const base::Json& entry : all.items())
      lines.push_back(fmt::format("{}", fmt::join(entry.items()[1].texts(), " ")));
    return lines;
  }
};

TEST_P(RedisWrites, AReplayBringsNothingBack) {
  open();
  const std::vector<Change> early = {{2, 1, "old"}, {4, 2, "deleted"}};
  write(early);
  write({{6, 1, "new"}, removal(8, 2)});
  claim();
  write(early);
  EXPECT_EQ(names(), (Keys{{"t:1", "new"}}));
  // Lua's numbers could not tell these two apart.
  write({removal(8, 2), {1ULL << 61, 3, "first"}});
  claim();
  write({{1ULL << 61, 3, "repeated"}, {(1ULL << 61) + 1, 4, "next"}});
  EXPECT_EQ(names(), (Keys{{"t:1", "new"}, {"t:3", "first"}, {"t:4", "next"}}));
}

TEST_P(RedisWrites, TheLastWriteOfAKeyInACallCounts) {
  open();
  write({{2, 1, "a"}, {4, 2, "b"}, {6, 1, "c"}});
  EXPECT_EQ(names(), (Keys{{"t:1", "c"}, {"t:2", "b"}}));
  write({{8, 2, "d"}, {10, 2, "e"}});
  write({removal(12, 1), {14, 1, "f"}, {16, 3, "g"}, removal(18, 3)});
  EXPECT_EQ(names(), (Keys{{"t:1", "f"}, {"t:2", "e"}}));
  EXPECT_EQ(redis({"HLEN", kNamesKey}).integer(), 3);
}

TEST_P(RedisWrites, AWorkerThatHasLostItsClaimChangesNothing) {
  open();
  write({{2, 1, "kept"}});
  const std::unique_ptr<Target> frozen = std::move(target);
  claim();
  const base::Json state = redis({"HGETALL", kStateKey});
  const std::vector<std::pair<std::string, std::string>> records = {{"position", "1"}};
  for (const std::string& error :
       {error_of(try_write(*frozen, copy, {removal(100, 1), {102, 2, "late"}})), error_of(frozen->store(records)),
        error_of(frozen->check_claim()), error_of(frozen->create(plan())), error_of(frozen->publish(copy)),
        error_of(frozen->drop({copy.id}))}) {
    EXPECT_THAT(error, HasSubstr("the sink's state in the target was changed"));
  }
  EXPECT_EQ(names(), (Keys{{"t:1", "kept"}}));
  EXPECT_EQ(redis({"HGETALL", kStateKey}), state);
}

TEST_P(RedisWrites, WritesThatTheServerHasForgottenAreNoticed) {
  open();
  redis({"COPY", kStateKey, "earlier"});
  write({{2, 1, "a"}});
  must(target->check_claim());
  redis({"RENAME", "earlier", kStateKey});
  EXPECT_FALSE(target->check_claim());
  EXPECT_FALSE(try_write(*target, copy, {{4, 2, "b"}}));
}

TEST_P(RedisWrites, NoCallGoesPastOneThatRanOutOfMemory) {
  open();
  std::vector<Change> changes = many(3000);
  for (Change& change : changes) change.name = std::string(1000, 'x');
  // A full server would still take the last calls, which only remove.
  for (int id = 1; id <= 1000; ++id) changes.push_back(removal(3000 + id, id));
  const std::string info = redis({"INFO", "memory"}).text();
  const int64_t used = std::stoll(info.substr(info.find("used_memory:") + 12));
  redis({"CONFIG", "SET", "maxmemory", std::to_string(used + 2'500'000)});
  const auto written = try_write(*target, copy, changes);
  ASSERT_THAT(error_of(written), HasSubstr("OOM"));
  EXPECT_EQ(written.error().kind, base::ErrorKind::kTransient);

  redis({"CONFIG", "SET", "maxmemory", "0"});
  const size_t count = names().size();
  EXPECT_GT(count, 0);
  EXPECT_EQ(redis({"HGET", kStateKey, "version:" + copy.id}).text(), std::to_string(count));
  claim();
  EXPECT_THAT(write(changes), IsEmpty());
  EXPECT_EQ(names().size(), 2000);
  EXPECT_EQ(redis({"EXISTS", "t:1000", "t:1001"}).integer(), 1);
}

TEST_P(RedisWrites, OthersKeysAreNeverTouched) {
  redis({"MSET", "t:1", "theirs", "t:2", "theirs too"});
  redis({"RPUSH", "t:3", "a list"});
  open();
  const std::vector<Change> changes = {{2, 1, "a"}, removal(4, 2), {6, 3, "c"}, {8, 4, "ours"}};
  EXPECT_THAT(must(try_write(*target, copy, changes)),
              ElementsAre(testing::Pair(2, HasSubstr(R"(already has the key "t:1")")), testing::Key(6)));
  // The row is still missing, even though it would be accepted now.
  EXPECT_EQ(redis({"RPOP", "t:3"}).text(), "a list");
  claim();
  EXPECT_THAT(write(changes), ElementsAre(2, 6));
  EXPECT_THAT(write({{10, 3, "c"}, removal(12, 1), {14, 2, "b"}}), ElementsAre(14));
  EXPECT_EQ(names(), (Keys{{"t:1", "theirs"}, {"t:2", "theirs too"}, {"t:3", "c"}, {"t:4", "ours"}}));
  // Once a row is deleted, its key is free for others.
  write({removal(16, 4)});
  redis({"SET", "t:4", "taken since"});
  must(target->drop({copy.id}));
  EXPECT_EQ(names(), (Keys{{"t:1", "theirs"}, {"t:2", "theirs too"}, {"t:4", "taken since"}}));
  EXPECT_THAT(redis({"KEYS", "waltide:*"}).texts(), ElementsAre(kStateKey));
}

TEST_P(RedisWrites, ReplacingTakesOverRowsOfTheTableAndNothingElse) {
  redis({"MSET", "t:1", "theirs", "t:2", R"({"id": 2})", "t:count", "x", "t:5:cart", R"({"id": 5, "name": "cart"})"});
  redis({"RPUSH", "t:3", "a list"});
  access.replaces_existing = true;
  open();
  EXPECT_THAT(write({{2, 1, "a"}, {4, 3, "c"}}), IsEmpty());
  EXPECT_EQ(names(), (Keys{{"t:1", "a"}, {"t:3", "c"}, {"t:count", "x"}, {"t:5:cart", "cart"}}));
}

TEST_P(RedisWrites, RowsCanShareANameWithinATransaction) {
  open(kByName);
  write({{2, 1, "a"}, {4, 2, "b"}});
  write({removal(6, 1, "a"), {7, 1, "b"}});
  write({removal(8, 2, "b"), {9, 2, "a"}});
  EXPECT_EQ(ids(), (std::map<std::string, int64_t>{{"a", 2}, {"b", 1}}));
  write({removal(10, 1, "b"), {11, 1, "a"}, removal(12, 1, "a"), {13, 1, "c"}});
  EXPECT_EQ(ids(), (std::map<std::string, int64_t>{{"a", 2}, {"c", 1}}));
  EXPECT_EQ(redis({"HLEN", "waltide:store.out/shop:names:n:*"}).integer(), 3);
}

TEST_P(RedisWrites, RandomMovesAndReplaysLeaveEachNameWithOneOfItsRows) {
  open(kByName);
  std::mt19937_64 random(support::test_seed());
  std::map<int64_t, std::string> table;
  std::vector<Change> log;
  for (int round = 0; round < 150; ++round) {
    const size_t replayed_from = log.size() - random() % std::min<size_t>(log.size() + 1, 10);
    for (uint64_t count = random() % 6; count > 0; --count) {
      const int id = static_cast<int>(random() % 8);
      if (const auto old = table.extract(id)) log.push_back(removal(log.size() + 1, id, old.mapped()));
      if (random() % 4 > 0) log.push_back({log.size() + 1, id, table[id] = std::to_string(random() % 5)});
    }
    ASSERT_THAT(write({log.begin() + static_cast<ptrdiff_t>(replayed_from), log.end()}), IsEmpty());
    const std::map<std::string, int64_t> found = ids();
    for (const auto& [id, name] : table) ASSERT_TRUE(found.contains(name));
    for (const auto& [name, id] : found) ASSERT_TRUE(table.contains(id) && table.at(id) == name);
  }
}

TEST_P(RedisWrites, RowsWithoutANameOfTheirOwnAreRejectedInAReplayToo) {
  open(kByName);
  std::vector<Change> changes = many(18);
  changes.push_back({19, 19, std::nullopt});
  changes.push_back({20, 20, std::nullopt, true});
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(must(try_write(*target, copy, changes)),
                ElementsAre(testing::Pair(18, HasSubstr(R"(other rows have the Redis key "n:row" too)")),
                            testing::Pair(19, HasSubstr("name: it is NULL"))));
    claim();
  }
}

TEST_P(RedisWrites, ARebuildKeepsKeysUntilItSweepsThoseThatItLacks) {
  open();
  write(many(3000));
  const Copy abandoned = copy = create();
  write({{4000, 1, "updated"}, removal(4002, 2)});
  copy = create();
  must(target->drop({abandoned.id}));
  EXPECT_EQ(names().size(), 2999);
  EXPECT_EQ(names("t:1"), (Keys{{"t:1", "updated"}}));
  write({{4004, 3, "copied"}});
  swap_in(copy);
  EXPECT_EQ(names(), (Keys{{"t:3", "copied"}}));
  EXPECT_EQ(redis({"HLEN", kNamesKey}).integer(), 2);
  EXPECT_EQ(redis.copies(), 1);
}

TEST_P(RedisWrites, KeysStayTheSinksIfOnlyItsStateIsEvicted) {
  open();
  write({{2, 1, "a"}, {4, 2, "deleted meanwhile"}});
  redis({"DEL", kStateKey});
  EXPECT_FALSE(target->check_claim());
  open();
  EXPECT_THAT(write({{2, 1, "b"}}), IsEmpty());
  swap_in(copy);
  EXPECT_EQ(names(), (Keys{{"t:1", "b"}}));
}

TEST_P(RedisWrites, ACopyWhoseNamesAreEvictedIsLost) {
  open();
  write({{2, 1, "a"}});
  redis({"DEL", kNamesKey});
  const auto written = try_write(*target, copy, {removal(4, 1)});
  ASSERT_THAT(error_of(written), HasSubstr("has lost a key"));
  EXPECT_EQ(written.error().kind, base::ErrorKind::kTransient);
  claim();
  EXPECT_THAT(must(target->list_copies()), IsEmpty());
  copy = create();
  EXPECT_EQ(must(target->list_copies()).size(), 1);
  EXPECT_THAT(write({{6, 1, "b"}}), ElementsAre(6));
}

TEST_P(RedisWrites, KeysExpireAndTheSinksOwnDoNot) {
  open(", expire: 1h");
  write({{2, 1, "a"}});
  EXPECT_THAT(redis({"TTL", "t:1"}).integer(), testing::AllOf(testing::Gt(3000), testing::Le(3600)));
  for (const char* key : {kStateKey, kNamesKey}) EXPECT_EQ(redis({"TTL", key}).integer(), -1);
  open();
  write({{4, 1, "a"}});
  EXPECT_EQ(redis({"TTL", "t:1"}).integer(), -1);
}

TEST_P(RedisWrites, InvalidationDeletesTheKeysOfRowsAndNoOthers) {
  open(std::string(kByName) + ", mode: invalidate");
  const auto cache = [&] { redis({"MSET", "n:a:b", "x", "n:shared", "x", "n:gone", "x", "n:other", "x"}); };
  cache();
  write({{2, 1, "a:b"}, {4, 2, "shared"}, {6, 3, "shared"}, removal(8, 4, "gone"), {10, 5, std::nullopt}});
  EXPECT_EQ(names("n:*"), (Keys{{"n:other", "x"}}));
  write({removal(12, 3, "shared")});
  cache();
  swap_in(create());
  EXPECT_EQ(names("n:*"), (Keys{{"n:gone", "x"}, {"n:other", "x"}}));
}

TEST_P(RedisWrites, AStreamGetsEachChangeOnce) {
  open(", mode: stream");
  write({{2, 1, "a"}});
  claim();
  must(target->publish(copy));
  write({{2, 1, "a"}, removal(4, 1)});
  copy = create();
  swap_in(copy);
  EXPECT_THAT(entries(),
              ElementsAre("op reset",
                          R"(op insert key {"id":1} row {"id":1,"name":"a"} position )" +
                              schemas::Position{.ordinal = 2}.text(),
                          R"(op delete key {"id":1} position )" + schemas::Position{.ordinal = 4}.text(), "op reset"));
  redis({"DEL", "t"});
  EXPECT_THAT(must(target->list_copies()), IsEmpty());
  EXPECT_THAT(error_of(try_write(*target, copy, {{6, 1, "b"}})), HasSubstr("has lost a key"));
}

TEST_P(RedisWrites, AStreamIsTrimmedAndIsNotSomeoneElses) {
  redis({"XADD", "t", "*", "theirs", "1"});
  const std::string keys = ", mode: stream, max_length: 100";
  configure(keys);
  EXPECT_THAT(error_of(must(connect())->check_place(plan())), HasSubstr("already has the key t,"));
  redis({"SET", "t", "no stream"});
  access.replaces_existing = true;
  open(keys);
  write(many(2000));
  EXPECT_THAT(redis({"XLEN", "t"}).integer(), testing::AllOf(testing::Ge(100), testing::Lt(300)));
}

TEST_P(RedisWrites, AScanShowsWhatDiffersFromTheExpectedEntries) {
  redis({"SET", "t:5", R"({"id":5,"name":"row"})"});
  open();
  write(many(1000));
  redis({"MSET", "t:1", R"({ "name": "r\u006fw", "id": 1 })", "t:2", R"({"id":2,"name":"row","more":1})", "t:3",
         "no JSON", "t:6", R"({"id":"6","name":"row"})"});
  redis({"DEL", "t:4"});
  const std::unique_ptr<Target> reader = must(connect());
  std::map<std::string, sinks::keyed::Entry> found;
  must(reader->scan(copy, [&](const sinks::keyed::Entry& entry) {
    EXPECT_TRUE(found.emplace(entry.name, entry).second);
    return base::Result<>();
  }));
  EXPECT_THAT(found.at("t:7").key, ElementsAre("7"));
  std::vector<int> differing;
  for (int id = 1; id <= 1000; ++id) {
    const std::string text = std::to_string(id);
    const auto expected = must(reader->expected_entry(copy, {{schemas::Cell::of(text), schemas::Cell::of("row")}}));
    if (found[expected.name].cells != expected.cells) differing.push_back(id);
  }
  EXPECT_THAT(differing, ElementsAre(2, 3, 4, 5, 6));
}

TEST_P(RedisWrites, TheStateIsKeptUnlessItIsOfANewerFormat) {
  open();
  using Records = std::vector<std::pair<std::string, std::string>>;
  must(target->store(Records{{"table:a", "1"}, {"format", "2"}, {"gone", "3"}}));
  must(target->store(Records{{"gone", ""}}));
  EXPECT_EQ(must(must(connect())->load()), (Keys{{"table:a", "1"}, {"format", "2"}}));
  redis({"HSET", kStateKey, "format", "2"});
  EXPECT_THAT(error_of(must(connect())->claim()), HasSubstr("in format 2, which a newer Waltide wrote"));
  EXPECT_TRUE(target->check_claim());
}

INSTANTIATE_TEST_SUITE_P(QuickRedis, RedisWrites, testing::Values(RedisServer::Product::kRedis));
INSTANTIATE_TEST_SUITE_P(Valkey, RedisWrites, testing::Values(RedisServer::Product::kValkey));

}  // namespace
}  // namespace keyed_tests
