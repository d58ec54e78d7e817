#include "base/text/text.h"

#include "base/net/address.h"
#include "base/tasks/process.h"
#include "base/text/spelling.h"
#include "tests/support/expect.h"

namespace base {
namespace {

using support::must;

TEST(Text, NumbersMustFillTheTextAndFitTheType) {
  EXPECT_EQ(parse_number<int>("-12"), -12);
  EXPECT_EQ(parse_number<int>("12 "), std::nullopt);
  EXPECT_EQ(parse_number<int>(""), std::nullopt);
  EXPECT_EQ(parse_number<uint16_t>("65536"), std::nullopt);
}

TEST(Text, GlobsMatchRunsOfCharacters) {
  EXPECT_TRUE(matches_glob("public.*", "public.orders"));
  EXPECT_TRUE(matches_glob("*.a*b", "x.ab"));
  EXPECT_FALSE(matches_glob("ab*ba", "aba"));
  EXPECT_FALSE(matches_glob("public.order", "public.orders"));
}

TEST(Text, AbbreviationKeepsCharactersWhole) {
  EXPECT_EQ(abbreviate("aé", 2), "a...");
  EXPECT_EQ(abbreviate("aé", 3), "aé");
}

TEST(Spelling, ANearMissFindsTheIntendedWord) {
  const std::vector<std::string> keys = {"tables", "partitions", "postgres", "mode", "shop.public.orders"};
  EXPECT_EQ(near_miss("partitons", keys), "partitions");
  EXPECT_EQ(near_miss("POSTGRESQL", keys), "postgres");
  EXPECT_EQ(near_miss("mdoe", keys), "mode");
  EXPECT_EQ(near_miss("orders", keys), "shop.public.orders");
  EXPECT_EQ(spelling_advice("shop.public.order", keys), "did you mean 'shop.public.orders'?");
}

TEST(Spelling, AWordThatIsLikeNoneGetsTheList) {
  const std::vector<std::string> names = {"a", "public.users", "replica"};
  for (const char* word : {"b", "payment", "public.carts", ""})
    EXPECT_EQ(spelling_advice(word, names), "use one of a, public.users, replica") << word;
  EXPECT_EQ(spelling_advice("payment", {}), "");
  EXPECT_TRUE(spelling_advice("payment", std::vector<std::string>(15, "a")).ends_with("a and 3 more"));
}

TEST(Address, ReadsNamesAndBothIpVersions) {
  EXPECT_EQ(must(Address::parse("localhost:9092")), (Address{"localhost", 9092}));
  EXPECT_EQ(must(Address::parse("[::1]:80")).text(), "[::1]:80");
  for (const char* bad : {"9092", "host:", ":1", "host:70000"}) EXPECT_FALSE(Address::parse(bad)) << bad;
}

TEST(Process, CollectsOutputAndStatus) {
  const Finished done = must(run_command({{"sh", "-c", "cat; echo $WORD >&2; exit 3"}, {"WORD=two"}}, "one"));
  EXPECT_EQ(done.status, 3);
  EXPECT_EQ(done.output, "one");
  EXPECT_EQ(done.errors, "two\n");
}

TEST(Process, NamesAMissingProgram) {
  EXPECT_EQ(support::error_of(run_command({{"no-such-program"}})),
            "cannot start no-such-program: No such file or directory");
}

}  // namespace
}  // namespace base
