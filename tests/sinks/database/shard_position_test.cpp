#include "sinks/database/state/shard_position.h"

#include <random>

#include "tests/support/expect.h"

namespace sinks::database {
namespace {

stream::TopicOffsets parse_stored(const std::string& text) {
  return stream::decode_offsets(support::must(base::Json::parse(text)));
}

TEST(StoredOffsets, AFewTopicsNeedNoSnapshot) {
  StoredOffsets offsets;
  offsets.set_all({{"a", {1, 2}}, {"b", {3}}});
  const StoredOffsets::Update update = offsets.take_update();
  EXPECT_EQ(update.moved, R"({"a":[1,2],"b":[3]})");
  EXPECT_FALSE(update.needs_snapshot || update.snapshot);
}

TEST(StoredOffsets, ManyAreReadBackWholeFromLittleThatIsWritten) {
  constexpr int kTopics = 2000;
  constexpr int kSteps = 1000;
  std::mt19937_64 random(support::test_seed());
  stream::TopicOffsets wanted;
  for (int topic = 0; topic < kTopics; ++topic) wanted[std::to_string(topic)] = {1};
  StoredOffsets offsets;
  offsets.set_all(wanted);
  std::string snapshot = offsets.take_update().snapshot.value();
  const size_t whole = snapshot.size();
  size_t written = 0;
  for (int step = 1; step <= kSteps; ++step) {
    const std::string topic = std::to_string(random() % kTopics);
    offsets.set(topic, wanted[topic] = {step});
    const StoredOffsets::Update update = offsets.take_update();
    written += update.moved.size() + update.snapshot.value_or("").size();
    snapshot = update.snapshot.value_or(snapshot);
    ASSERT_TRUE(update.needs_snapshot);
    if (step % 97 != 0) continue;
    offsets = {parse_stored(snapshot), parse_stored(update.moved)};
    ASSERT_EQ(offsets.all(), wanted);
  }
  EXPECT_LT(written / kSteps, whole / 20);
}

}  // namespace
}  // namespace sinks::database
