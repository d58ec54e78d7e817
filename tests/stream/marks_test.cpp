#include "stream/marks.h"

#include "tests/support/expect.h"

namespace stream {
namespace {

const Mark kClaim{.kind = Mark::Kind::kClaim};

Mark fence(int64_t epoch, int64_t end) {
  return {.kind = Mark::Kind::kFence, .epoch = schemas::Epoch(epoch), .tables = {{"t", {{end}}}}};
}

Mark commit(int64_t epoch, int64_t end) {
  return {.epoch = schemas::Epoch(epoch), .lsn = schemas::Lsn(end * 8), .tables = {{"t", {{end}, 1}}}};
}

Mark checkpoint(int64_t epoch, int64_t end) {
  Mark mark = commit(epoch, end);
  mark.origin = Origin{"log", "1", "shop", "slot"};
  mark.tables["t"].progress = R"({"cursor":"x"})";
  return mark;
}

TEST(Marks, SurviveEncoding) {
  for (const Mark& mark : {kClaim, fence(3, 9), commit(3, 10), checkpoint(3, 11)}) {
    EXPECT_EQ(support::must(decode_mark(encode_mark(mark))), mark);
  }
  EXPECT_FALSE(decode_mark(R"({"format":2,"kind":"claim"})"));
  EXPECT_FALSE(decode_mark("hello"));
}

TEST(Marks, CountFromTheFirstCheckpointAndKeepUnchangedProgress) {
  MarkState state;
  EXPECT_FALSE(state.apply(5, commit(0, 1)));
  EXPECT_TRUE(state.apply(6, checkpoint(0, 2)));
  EXPECT_TRUE(state.apply(7, commit(0, 3)));
  EXPECT_EQ(state.total(), checkpoint(0, 3));
  EXPECT_EQ(state.commit_offset(), 7);
  EXPECT_EQ(state.checkpoint_offset(), 6);
}

TEST(Marks, AClaimVoidsTheLaterMarksOfEarlierEpochs) {
  MarkState state;
  state.apply(2, checkpoint(0, 2));
  state.apply(3, kClaim);
  EXPECT_FALSE(state.apply(4, commit(0, 9)));
  EXPECT_FALSE(state.apply(5, checkpoint(0, 9)));
  EXPECT_EQ(state.total().lsn, schemas::Lsn(16));
}

TEST(Marks, AFenceVoidsOnlyWhatEarlierEpochsWroteBeyondIt) {
  MarkState state;
  state.apply(2, checkpoint(0, 2));
  state.apply(3, kClaim);
  state.apply(4, fence(3, 10));
  state.apply(5, kClaim);
  state.apply(6, fence(5, 20));
  EXPECT_FALSE(state.is_void("t", 0, 9, schemas::Epoch(0)));
  EXPECT_TRUE(state.is_void("t", 0, 10, schemas::Epoch(0)));
  EXPECT_FALSE(state.is_void("t", 0, 19, schemas::Epoch(3)));
  EXPECT_TRUE(state.is_void("t", 0, 20, schemas::Epoch(3)));
  EXPECT_FALSE(state.is_void("t", 0, 20, schemas::Epoch(5)));
  EXPECT_TRUE(state.is_void("made later", 0, 0, schemas::Epoch(3)));
}

}  // namespace
}  // namespace stream
