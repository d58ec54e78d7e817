#include <gmock/gmock.h>

#include "connectors/postgres/wal/stream_position.h"
#include "tests/support/expect.h"

namespace connectors::postgres {
namespace {

using schemas::Lsn;
using testing::HasSubstr;

std::string decision_after(const std::function<void(ContinuityFacts&)>& change) {
  ContinuityFacts facts{
      .marked = Lsn(100), .log_end = Lsn(120), .server_end = Lsn(200), .slot = {.exists = true, .confirmed = Lsn(80)}};
  change(facts);
  const ResumeDecision decision = decide_resume(facts, {});
  return fmt::format("{} {}", decision.loss.empty() ? "goes on" : "lost",
                     decision.start ? std::to_string(decision.start->value) : "anew");
}

TEST(History, GoesOnOnlyWhereNothingCanBeMissing) {
  EXPECT_EQ(decision_after([](ContinuityFacts&) {}), "goes on 100");
  EXPECT_EQ(decision_after([](ContinuityFacts& e) { e.slot = {}; }), "lost anew");
  EXPECT_EQ(decision_after([](ContinuityFacts& e) { e.slot.invalidated = true; }), "lost anew");
  EXPECT_EQ(decision_after([](ContinuityFacts& e) { e.slot.confirmed = Lsn(150); }), "lost 150");
  EXPECT_EQ(decision_after([](ContinuityFacts& e) { e.slot.confirmed = Lsn(110); }), "lost anew");
  EXPECT_EQ(decision_after([](ContinuityFacts& e) { e.server_end = Lsn(110); }), "lost anew");
  EXPECT_EQ(decision_after([](ContinuityFacts& e) { e.publication_exists = false; }), "lost anew");
  EXPECT_EQ(decision_after([](ContinuityFacts& e) { e.recorded_loss = "earlier"; }), "lost anew");
  EXPECT_EQ(decision_after([](ContinuityFacts& e) { e.found.system_id = "other"; }), "lost anew");
}

TEST(History, FollowsATimelineThatBranchedOffAfterTheLogsEnd) {
  const auto forked_at = [](std::optional<Lsn> fork) {
    return decision_after([&](ContinuityFacts& e) { e.found.timeline = 2, e.fork = fork; });
  };
  EXPECT_EQ(forked_at(Lsn(128)), "goes on 100");
  EXPECT_EQ(forked_at(Lsn(120)), "lost anew");
  EXPECT_EQ(forked_at(Lsn(90)), "lost 90");
  EXPECT_EQ(forked_at(Lsn(70)), "lost anew");
  EXPECT_EQ(forked_at(std::nullopt), "lost anew");
  constexpr std::string_view kHistory = "1\t0/3000158\tno recovery target specified\n\n3\t1/10\tbefore 2020\n";
  EXPECT_EQ(fork_from(3, kHistory), Lsn(0x100000010));
  EXPECT_FALSE(fork_from(2, kHistory));
}

/// The log ends at 100, and its last transaction committed at 90, at time 7.
std::string retrace(uint64_t confirmed, std::initializer_list<Begin> transactions) {
  StreamPosition place(Lsn(100), Lsn(confirmed), {Lsn(90), 7, true});
  for (const Begin& transaction : transactions) {
    if (const auto begun = place.begin(transaction); !begun) return begun.error().message;
    EXPECT_EQ(place.is_retracing(), transaction.commit_lsn < Lsn(100));
    place.count_change();
    if (const auto ended = place.commit(Lsn(transaction.commit_lsn.value + 2)); !ended) return ended.error().message;
  }
  return support::error_of(place.keepalive(Lsn(110)));
}

TEST(StreamPosition, RetracesTheLogsLastTransactionAndNoOther) {
  EXPECT_EQ(StreamPosition(Lsn(100), Lsn(50), {Lsn(90), 7, true}).origin(), Lsn(90));
  EXPECT_EQ(retrace(50, {{Lsn(90), 7}, {Lsn(100), 8}}), "no error");
  EXPECT_EQ(retrace(92, {}), "no error");
  for (const std::string& outcome :
       {retrace(50, {}), retrace(50, {{Lsn(90), 8}}), retrace(50, {{Lsn(104), 9}}), retrace(92, {{Lsn(96), 9}})}) {
    EXPECT_THAT(outcome, HasSubstr("is not the WAL that the log was made from"));
  }
}

}  // namespace
}  // namespace connectors::postgres
