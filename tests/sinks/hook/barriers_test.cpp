#include <random>

#include "stream/client/client.h"
#include "tests/sinks/hook/hook_fixture.h"

namespace sinks {
namespace {

using support::Endpoint;
using testing::ElementsAre;

/// The order between a truncate or a key change and the events around it, with this many workers.
class HookBarriers : public HookTest, public testing::WithParamInterface<int> {
 protected:
  HookBarriers() {
    publish(shop::products());
    options.workers = GetParam();
  }

  /// A key that is in another partition than key 1.
  static std::string far_key() {
    const auto partition = [](int key) { return schemas::partition_for(fmt::format(R"({{"id":{}}})", key), 3); };
    int key = 2;
    while (partition(key) == partition(1)) ++key;
    return std::to_string(key);
  }
};

TEST_P(HookBarriers, AMirrorThatAppliesEachEventNeverFindsARowAmiss) {
  std::minstd_rand random(support::test_seed());
  endpoint.script([random](const auto&) mutable {
    return Endpoint::Reply{random() % 40 == 0 ? 500 : 200, base::Millis(random() % 4)};
  });
  options.max_backoff = base::Millis(30);
  const auto hook = start();
  ASSERT_TRUE(hook->reaches(base::WorkerState::kStreaming));
  std::map<std::string, Values> rows;
  constexpr size_t kChanges = 200;
  for (size_t number = 0; number < kChanges; ++number) {
    const Values row = {std::to_string(random() % 12), "Mug", std::to_string(number)};
    const auto other = rows.find(std::to_string(random() % 12));
    if (number % 50 == 49) {
      truncate();
      rows.clear();
      continue;
    }
    if (rows.contains(row[0])) {
      update(rows[row[0]], row);
    } else if (other != rows.end()) {
      change_key(rows.extract(other).mapped(), row);
    } else {
      insert(row);
    }
    rows[row[0]] = row;
  }
  ASSERT_TRUE(caught_up());

  ASSERT_EQ(endpoint.accepted().size(), kChanges);
  std::map<std::string, base::Json> mirror;
  size_t applied = 0;
  for (const std::string& body : endpoint.accepted()) {
    const base::Json event = json(body);
    ASSERT_EQ(event["op"].text() == "t", applied++ % 50 == 49) << body;
    if (event["op"].text() == "t") {
      mirror.clear();
      continue;
    }
    if (!event["before"].is_null()) {
      const auto old_row = mirror.extract(event["before"]["id"].text());
      ASSERT_TRUE(old_row && old_row.mapped() == event["before"]) << body;
    }
    ASSERT_TRUE(mirror.emplace(event["after"]["id"].text(), event["after"]).second) << body;
  }
}

TEST_P(HookBarriers, AKeyChangeWaitsOnlyForItsOwnKeysEvenAcrossARestart) {
  refuse_bodies_with("first");
  auto hook = start("one");
  insert({"1", "first", "0"});
  change_key({"1", "old", "0"}, {far_key(), "moved", "0"});
  insert({"1", "again", "0"});
  for (int key = 100; key < 110; ++key)
    change_key({std::to_string(key), "old", "0"}, {std::to_string(-key), "other", "0"});
  flush();
  ASSERT_TRUE(accepts(10));
  hook.reset();
  EXPECT_THAT(accepted("name"), testing::Each("other"));
  endpoint.answer(200);
  hook = start("one");
  ASSERT_TRUE(caught_up());
  Texts names = accepted("name");
  std::erase(names, "other");
  EXPECT_THAT(names, ElementsAre("first", "moved", "again"));
}

TEST_P(HookBarriers, AHalfWhosePartnerLiesBeforeTheStartDoesNotWaitForEver) {
  schemas::Stamp half = stamp(schemas::Op::kDelete);
  half.key_change = true;
  write(half, {"1", "old", "0"}, {}, {far_key(), "moved", "0"});
  const auto hook = start();
  half.op = schemas::Op::kInsert;
  ++half.position.sub;
  write(half, {}, {far_key(), "moved", "0"}, {"1", "old", "0"});
  write_mark();
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("name"), ElementsAre("moved"));
}

INSTANTIATE_TEST_SUITE_P(Workers, HookBarriers, testing::Values(1, 3));

}  // namespace
}  // namespace sinks
