#include "sinks/hook/transaction/assembler.h"

#include <gmock/gmock.h>

#include "sinks/hook/transaction/ledger.h"
#include "sinks/hook/transaction/part_text.h"

namespace sinks::hook {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Each letter is a change of one byte: `m` a match, `h` a match that was handled, `p` a match with a problem, and any
/// other no match. Gives each part as "number lead letters", with a full stop after the last, and each start over.
std::vector<std::string> assemble(Assembler& assembler, std::string_view letters) {
  std::vector<std::string> lines;
  for (size_t at = 0; at <= letters.size(); ++at) {
    TransactionChange change{.event = {.value = std::string(letters.substr(at, 1))}};
    if (change.event.value.find_first_of("mhp") == 0) change.decision = Decision::kSend;
    change.is_due = change.event.value != "h";
    if (change.event.value == "p") change.problem = base::Error();
    const Assembler::Next next = at < letters.size() ? assembler.add(std::move(change)) : assembler.end();
    for (const TransactionPart& part : assembler.take_parts()) {
      std::string& line = lines.emplace_back(fmt::format("{} {} ", part.number, part.lead->event.value));
      for (const TransactionChange& each : part.changes) line += each.event.value;
      if (part.is_last) line += '.';
    }
    if (next == Assembler::Next::kGoOn) continue;
    lines.emplace_back("again");
    at = SIZE_MAX;
  }
  return lines;
}

TEST(Assembler, CutsTheSamePartsWhereverTheMatchIs) {
  Assembler assembler(3);
  EXPECT_THAT(assemble(assembler, "abm"), ElementsAre("1 m abm."));
  EXPECT_THAT(assemble(assembler, "abcdefg"), IsEmpty());
  EXPECT_THAT(assemble(assembler, ""), IsEmpty());
  EXPECT_THAT(assemble(assembler, "mbcdefg"), ElementsAre("1 m mbc", "2 m def", "3 m g."));
  EXPECT_THAT(assemble(assembler, "abcmef"), ElementsAre("1 m abc", "2 m mef."));
  EXPECT_THAT(assemble(assembler, "abcdefm"), ElementsAre("again", "1 m abc", "2 m def", "3 m m."));
}

TEST(Assembler, NeedsAMatchThatIsDueAndLeadsWithTheFirstThatHasNoProblem) {
  Assembler assembler(3);
  EXPECT_THAT(assemble(assembler, "hab"), IsEmpty());
  EXPECT_THAT(assemble(assembler, "ham"), ElementsAre("1 h ham."));
  EXPECT_THAT(assemble(assembler, "pam"), ElementsAre("1 m pam."));
  EXPECT_THAT(assemble(assembler, "pabc"), ElementsAre("again", "1 p pab", "2 p c."));
}

TEST(Assembler, AnEventLargerThanAPartGoesAlone) {
  Assembler assembler(0);
  EXPECT_THAT(assemble(assembler, "ma"), ElementsAre("1 m m", "2 m a."));
}

TEST(TransactionIds, DifferWhereARestoreRepeatsAnLsn) {
  const auto id_of = [](schemas::Position position, int commit_ms, int64_t number = 1, bool is_last = true) {
    const TransactionChange lead{.event = {.value = fmt::format(R"({{"source":{{"txId":9,"ts_ms":{}}}}})", commit_ms)},
                                 .position = position};
    return label_part({std::make_shared<const TransactionChange>(lead), number, is_last}, "shop", "db").request_id();
  };
  const schemas::Lsn lsn(0x1A2);
  EXPECT_EQ(id_of({1, lsn, 5}, 70), "shop-00000000000001A2-tx-t70");
  EXPECT_EQ(id_of({1, lsn, 6}, 71), "shop-00000000000001A2-tx-t71");
  EXPECT_EQ(id_of({2, lsn, 5}, 70), "shop-00000000000001A2-tx-g2-t70");
  EXPECT_EQ(id_of({1, lsn, 5}, 70, 1, false), "shop-00000000000001A2-tx-t70-p1");
  EXPECT_EQ(id_of({1, lsn, 5}, 70, 2, true), "shop-00000000000001A2-tx-t70-p2");
  EXPECT_EQ(id_of({1, schemas::Lsn(0x1A3), 5}, 70), "shop-00000000000001A3-tx5-t70");
}

TEST(Ledger, OffsetsPassATransactionOnlyOnceItsLastPartIsFinished) {
  const stream::TopicPartition orders{"orders", 0};
  Ledger ledger;
  ledger.add_partition(orders, {});
  const auto offset = [&] { return ledger.change(orders).commit().offset; };
  ledger.add_records({{orders, {.offset = 1}}});
  EXPECT_EQ(offset(), 2);
  ledger.add_request(10, 4);
  ledger.add_request(20, 3);
  ledger.add_records({{orders, {.offset = 8}}});
  ledger.add_records({{orders, {.offset = 9}}});
  EXPECT_EQ(ledger.finish_request(), 4);
  EXPECT_EQ(offset(), 2);
  EXPECT_EQ(ledger.held_bytes(), 20);
  EXPECT_TRUE(ledger.is_due(orders, {.offset = 2}));
  EXPECT_EQ(ledger.finish_request(), 3);
  ledger.add_records({{orders, {.offset = 3}}});
  EXPECT_EQ(ledger.take_commits().at(orders).offset, 10);
  EXPECT_FALSE(ledger.is_due(orders, {.offset = 9}));
  EXPECT_FALSE(ledger.has_moved());
}

}  // namespace
}  // namespace sinks::hook
