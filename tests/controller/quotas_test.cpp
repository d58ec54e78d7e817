#include <gmock/gmock.h>

#include "controller/metadata/proposal.h"
#include "tests/support/expect.h"

namespace controller {
namespace {

using enum Direction;
using testing::HasSubstr;

class QuotaRecords : public testing::Test {
 protected:
  QuotaRecords() { metadata.replay(ProtocolRaised{kNewestProtocol}); }

  Decided<> edit(const std::string& user, const QuotaEdit& change) {
    Proposal proposal(metadata, random);
    const Decided<> outcome = proposal.edit_quota(user, change);
    commit(proposal.records());
    return outcome;
  }

  void commit(const std::vector<Record>& records) {
    for (const Record& record : support::must(decode_records(encode_records(records)))) metadata.replay(record);
  }

  std::mt19937_64 random;
  Metadata metadata;
};

TEST_F(QuotaRecords, AUsersOwnRateComesBeforeTheDefaultInEachDirection) {
  ASSERT_TRUE(edit("*", {{kProduce, 100}, {kFetch, 200}}));
  ASSERT_TRUE(edit("app", {{kProduce, 500}}));
  ASSERT_TRUE(edit("free", {{kFetch, Quota::kUnlimited}}));
  const Quotas& quotas = metadata.quotas();
  EXPECT_EQ(quotas.limit("app", kProduce), 500);
  EXPECT_EQ(quotas.limit("app", kFetch), 200);
  EXPECT_EQ(quotas.limit("free", kProduce), 100);
  EXPECT_EQ(quotas.limit("free", kFetch), std::nullopt);
  EXPECT_EQ(quotas.limit(kBuiltInUser, kProduce), std::nullopt);

  ASSERT_TRUE(edit("app", {{kProduce, std::nullopt}}));
  EXPECT_EQ(quotas.limit("app", kProduce), 100);
  EXPECT_FALSE(quotas.by_user.contains("app"));
}

TEST_F(QuotaRecords, AreRefusedForTheBuiltInUserAndPastTheLimits) {
  EXPECT_THAT(edit("waltide", {{kFetch, 1}}).error().message, HasSubstr("never throttled"));
  EXPECT_FALSE(edit("", {{kFetch, 1}}));
  EXPECT_FALSE(edit("app", {{kProduce, 1}, {kFetch, 0}}));
  EXPECT_TRUE(metadata.quotas().by_user.empty());
  for (size_t user = 0; user < kMaxQuotas; ++user) metadata.replay(QuotaChanged{std::to_string(user), {1}});
  EXPECT_THAT(edit("app", {{kFetch, 1}}).error().message, HasSubstr("at most"));
  EXPECT_TRUE(edit("0", {{kFetch, 1}}));
}

TEST_F(QuotaRecords, SurviveASnapshotAndGoWithTheirUser) {
  metadata.replay(UserChanged{"app", User()});
  ASSERT_TRUE(edit("app", {{kFetch, 7}}));
  commit(std::exchange(metadata, Metadata()).snapshot());
  EXPECT_EQ(metadata.quotas().limit("app", kFetch), 7);
  Proposal proposal(metadata, random);
  proposal.remove_user("app");
  commit(proposal.records());
  EXPECT_TRUE(metadata.quotas().by_user.empty());
}

TEST_F(QuotaRecords, AreNotWrittenDuringARollingUpgrade) {
  metadata = Metadata();
  metadata.replay(UserChanged{"app", User()});
  EXPECT_THAT(edit("app", {{kFetch, 7}}).error().message, HasSubstr("every node to run this release"));
  Proposal proposal(metadata, random);
  proposal.remove_user("app");
  EXPECT_EQ(encode_records(proposal.records()).front(), 1);
  EXPECT_EQ(encode_records(metadata.snapshot()).front(), 1);
}

}  // namespace
}  // namespace controller
