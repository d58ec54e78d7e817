#include <gmock/gmock.h>

#include "broker/fetch/session_cache.h"
#include "tests/broker/batches.h"

namespace broker {
namespace {

using enum ErrorCode;
using testing::ElementsAre;
using testing::IsEmpty;

FetchRequest session_request(int32_t partitions, int32_t id = 0, int32_t epoch = 0) {
  FetchRequest request{.session_id = id, .session_epoch = epoch, .topics = {{"t"}}};
  for (int32_t index = 0; index < partitions; ++index) request.topics[0].partitions.push_back({index});
  return request;
}

/// A session over model partitions, each of which gives one record to a fetch.
class SessionModel : public testing::Test {
 protected:
  struct Log {
    int64_t end = 0;
    int64_t stable = 0;
    ErrorCode error{};
    std::vector<std::weak_ptr<FetchSession::Waker>> wakers;
  };

  SessionModel() {
    for (auto& log : logs) log = std::make_shared<Log>();
    EXPECT_EQ(fetch().size(), logs.size());
    EXPECT_THAT(fetch(), IsEmpty());
  }

  /// "INDEX" for each partition in the response, or "INDEX!" if it has a record.
  Lines fetch(int most_records = INT_MAX, bool is_sent = true) {
    reads = 0;
    const FetchSession::Topics topics = session.collect([&](FetchSession::Entry& entry, auto& answer) {
      ++reads;
      const std::shared_ptr<Log>& log = logs.at(answer.index);
      if (const auto waker = session.waker_for(entry, log)) log->wakers.push_back(waker);
      answer = {answer.index, log->error, Offset(log->end), Offset(log->stable), Offset(0)};
      const bool is_behind = entry.asked().fetch_offset.value < log->end;
      if (is_behind && most_records-- > 0) answer.records.bytes = "record";
      return !is_behind;
    });
    if (is_sent) session.sent(topics);
    Lines lines;
    for (const auto& [topic, answers] : topics) {
      for (const auto& answer : answers)
        lines.push_back(fmt::format("{}{}", answer.index, answer.records.bytes.empty() ? "" : "!"));
    }
    return lines;
  }

  /// The log, whose wakers have been called.
  Log& change(int32_t index) {
    for (const auto& weak : logs.at(index)->wakers) {
      if (const auto waker = weak.lock()) (*waker)();
    }
    return *logs.at(index);
  }

  void seek(int32_t index, int64_t offset) {
    session.advance({.topics = {{"t", {{.index = index, .fetch_offset = Offset(offset)}}}}});
  }

  std::vector<std::shared_ptr<Log>> logs{10'000};
  FetchSession session{1, "app", session_request(10'000)};
  int reads = 0;
};

TEST_F(SessionModel, LooksOnlyAtThePartitionsThatHaveChanged) {
  EXPECT_THAT(fetch(), IsEmpty());
  EXPECT_EQ(reads, 0);
  change(7).end = 1;
  EXPECT_THAT(fetch(), ElementsAre("7!"));
  EXPECT_EQ(reads, 1);
  // A client that has not moved on gets the record again.
  EXPECT_THAT(fetch(), ElementsAre("7!"));
  seek(7, 1);
  EXPECT_THAT(fetch(), IsEmpty());
  EXPECT_THAT(fetch(), IsEmpty());
  EXPECT_EQ(reads, 0);
  EXPECT_EQ(logs[7]->wakers.size(), 1);
}

TEST_F(SessionModel, TellsOfNewOffsetsUntilAResponseWithThemIsSent) {
  change(3).stable = 5;
  EXPECT_THAT(fetch(1, false), ElementsAre("3"));
  EXPECT_THAT(fetch(), ElementsAre("3"));
  EXPECT_THAT(fetch(), IsEmpty());
}

TEST_F(SessionModel, RepeatsAnErrorAndTellsOfItsEnd) {
  change(3).error = kNotLeaderOrFollower;
  EXPECT_THAT(fetch(), ElementsAre("3"));
  EXPECT_THAT(fetch(), ElementsAre("3"));
  logs[3]->error = kNone;
  EXPECT_THAT(fetch(), ElementsAre("3"));
  EXPECT_THAT(fetch(), IsEmpty());
}

TEST_F(SessionModel, GivesEachPartitionItsTurnWhenNotAllFit) {
  for (const int32_t index : {1, 2, 3}) change(index).end = 100;
  EXPECT_THAT(fetch(1), ElementsAre("1!", "2", "3"));
  for (const char* turn : {"2!", "3!", "1!", "2!"}) EXPECT_THAT(fetch(1), ElementsAre(turn));
}

TEST_F(SessionModel, WatchesALogThatHasTakenAnothersPlace) {
  change(3);
  logs[3] = std::make_shared<Log>();
  EXPECT_THAT(fetch(), IsEmpty());
  change(3).end = 1;
  EXPECT_THAT(fetch(), ElementsAre("3!"));
}

TEST_F(SessionModel, ForgetsAPartitionEvenWhileItIsPending) {
  const size_t bytes = session.bytes();
  change(3).end = 1;
  session.advance({.forgotten_topics = {{"t", {3, 3, 20'000}}, {"other", {0}}}});
  change(3);
  EXPECT_THAT(fetch(), IsEmpty());
  EXPECT_LT(session.bytes(), bytes);
  seek(3, 1);
  EXPECT_THAT(fetch(), ElementsAre("3"));
  EXPECT_EQ(session.bytes(), bytes);
}

TEST_F(SessionModel, LooksAtEverythingAgainUnderAnotherIsolationLevel) {
  session.advance({.isolation_level = Isolation::kReadCommitted});
  EXPECT_THAT(fetch(), IsEmpty());
  EXPECT_EQ(reads, 10'000);
}

/// With room for four sessions of a hundred partitions.
class SessionCaches : public testing::Test {
 protected:
  int32_t open(const std::string& user, int32_t partitions = 100) {
    const auto session = cache.open(user, session_request(partitions), now);
    return session ? session->id() : 0;
  }

  ErrorCode resume(const std::string& user, int32_t id, int32_t epoch = 1, int32_t partitions = 0) {
    return code_of(cache.resume(user, session_request(partitions, id, epoch), now));
  }

  FetchSessionCache cache{1, 4 * FetchSession::bytes_for(session_request(100))};
  base::Instant now;
};

TEST_F(SessionCaches, TakeEachEpochOnceAndOnlyFromTheOwner) {
  const int32_t id = open("app");
  EXPECT_EQ(resume("other", id), kFetchSessionIdNotFound);
  cache.close("other", id);
  EXPECT_EQ(resume("app", id, 2), kInvalidFetchSessionEpoch);
  EXPECT_EQ(resume("app", id, 1), kNone);
  EXPECT_EQ(resume("app", id, 1), kInvalidFetchSessionEpoch);
  cache.close("app", id);
  EXPECT_EQ(resume("app", id, 2), kFetchSessionIdNotFound);
  EXPECT_EQ(cache.bytes(), 0);
}

TEST_F(SessionCaches, WhenFullEvictAnIdleSessionButNoneInUse) {
  const int32_t ids[] = {open("app"), open("app"), open("app"), open("app")};
  EXPECT_EQ(open("app"), 0);
  now += FetchSessionCache::kEvictableAfter;
  ASSERT_EQ(resume("app", ids[0]), kNone);
  EXPECT_NE(open("app"), 0);
  EXPECT_EQ(resume("app", ids[1]), kFetchSessionIdNotFound);
  EXPECT_EQ(resume("app", ids[2]), kNone);
  EXPECT_EQ(cache.evictions(), 2);
}

TEST_F(SessionCaches, LetNoUserKeepTheOthersOut) {
  for (int count = 0; count < 4; ++count) ASSERT_NE(open("greedy"), 0);
  EXPECT_NE(open("app"), 0);
  EXPECT_NE(open("app"), 0);
  EXPECT_EQ(open("app"), 0);
  EXPECT_EQ(open("greedy"), 0);
  EXPECT_EQ(open("huge", 1000), 0);
  EXPECT_EQ(cache.size(), 4);
}

TEST_F(SessionCaches, CloseASessionThatOutgrowsThemOrIsEmptyOrAbandoned) {
  const int32_t ids[] = {open("app"), open("app", 1), open("app")};
  EXPECT_EQ(resume("app", ids[0], 1, 1000), kFetchSessionIdNotFound);
  EXPECT_EQ(
      cache.resume("app", {.session_id = ids[1], .session_epoch = 1, .forgotten_topics = {{"t", {0}}}}, now).value(),
      nullptr);
  cache.expire(now + FetchSessionCache::kExpiresAfter / 2);
  EXPECT_EQ(cache.size(), 1);
  cache.expire(now + FetchSessionCache::kExpiresAfter);
  EXPECT_EQ(cache.size(), 0);
  EXPECT_EQ(cache.bytes(), 0);
}

}  // namespace
}  // namespace broker
