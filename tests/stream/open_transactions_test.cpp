#include "stream/native/open_transactions.h"

#include <gmock/gmock.h>

namespace stream::native {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

TEST(OpenTransactions, ClaimOnlyTheirOwnProducersWritesInTheirOwnPartitions) {
  std::vector<OpenTransaction> known = {{.id = "x", .producer_id = 1, .partitions = {{{"t", 0}, {}}, {{"t", 1}, {}}}}};
  const OpenWrites unclaimed =
      claim_writes(known, {{{1, {"t", 0}}, {0, 10}}, {{1, {"t", 2}}, {0, 20}}, {{2, {"t", 1}}, {0, 30}}});
  EXPECT_THAT(known[0].partitions,
              ElementsAre(Pair(TopicPartition{"t", 0}, 10), Pair(TopicPartition{"t", 1}, std::nullopt)));
  EXPECT_EQ(unclaimed.size(), 2);
  EXPECT_FALSE(unclaimed.contains({1, {"t", 0}}));
}

TEST(OpenTransactions, HangOnlyIfTheSameWritesAreStillOpenAfterTheCoordinatorsHaveAnswered) {
  constexpr auto kHanging = OpenTransaction::State::kHanging;
  const OpenWrites before = {
      {{1, {"t", 0}}, {3, 10, 900}}, {{1, {"u", 0}}, {3, 20, 700}}, {{2, {"t", 0}}, {0, 30, 500}}};
  EXPECT_THAT(stray_transactions(before, {}, kHanging), IsEmpty());
  OpenWrites after = before;
  after.at({2, {"t", 0}}).first_offset = 31;
  const std::vector<OpenTransaction> strays = stray_transactions(before, after, kHanging);
  ASSERT_EQ(strays.size(), 1);
  EXPECT_EQ(strays[0].producer_id, 1);
  EXPECT_EQ(strays[0].producer_epoch, 3);
  EXPECT_EQ(strays[0].started_at_ms, 700);
  EXPECT_EQ(strays[0].partitions.size(), 2);
}

}  // namespace
}  // namespace stream::native
