#include "base/bytes.h"
#include "connectors/postgres/wal/snapshot.h"
#include "tests/support/expect.h"
#include "tests/support/tables.h"

namespace connectors::postgres {
namespace {

using namespace std::string_literals;
using support::must;
using support::small_text;

TEST(PgOutput, AnUpdateTellsNullFromUnchangedAndAnyCutIsAnError) {
  const std::string update = "U\0\0\0\7K\0\3t\0\0\0\0011nnN\0\3t\0\0\0\0012nu"s;
  PgOutputParser parser;
  const auto change = std::get<RowChange>(must(parser.parse(update)));
  EXPECT_EQ(change.relation, 7);
  EXPECT_EQ(small_text({*change.old_row, *change.new_row}), "1-- 2-?");
  for (size_t size = 0; size < update.size(); ++size) EXPECT_FALSE(parser.parse(update.substr(0, size))) << size;
  EXPECT_FALSE(parser.parse(update + "x"));
  EXPECT_FALSE(parser.parse("T\xff\xff\xff\xff\0"s));
}

TEST(PgOutput, ACommitTimeIsKeptWithinWhatNanosecondsCanHold) {
  const auto at = [](int64_t since_2000) {
    std::string message = "B" + std::string(8, '\1');
    base::append_be(message, since_2000);
    const auto begin = std::get<Begin>(must(PgOutputParser().parse(message + "\0\0\0\7"s)));
    return fmt::format("{} {}", begin.commit_ms, begin.commit_us);
  };
  EXPECT_EQ(at(1999), "946684800001 946684800001999");
  EXPECT_EQ(at(std::numeric_limits<int64_t>::max()), "9223372036854 9223372036854775");
  EXPECT_EQ(at(std::numeric_limits<int64_t>::min()), "0 0");
}

TEST(Snapshot, SeesWhatHadCommittedAcrossAWrapAround) {
  const Snapshot snapshot = must(Snapshot::parse("4294967290:4294967305:4294967290,4294967300"));
  for (const Xid seen : {4294967289U, 4294967291U, 3U, 8U}) EXPECT_TRUE(snapshot.sees(seen)) << seen;
  for (const Xid unseen : {4294967290U, 4U, 9U, 1000U}) EXPECT_FALSE(snapshot.sees(unseen)) << unseen;
  EXPECT_FALSE(Snapshot::parse("1:x:"));
}

}  // namespace
}  // namespace connectors::postgres
