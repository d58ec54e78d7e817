#include "app/node/node_diagnosis.h"

#include <gmock/gmock.h>

#include <cerrno>

#include "stream/client/errors.h"
#include "tests/support/expect.h"

namespace app {
namespace {

using testing::HasSubstr;

TEST(NodeDiagnosis, NamesTheCauseThatTheFactsShow) {
  const auto cause = [](const NodeFacts& facts) { return find_fault(facts).value_or(base::Error()).message; };
  const auto in_cluster = [&](const char* view) { return cause({.cluster = support::must(base::Json::parse(view))}); };
  EXPECT_EQ(cause({}), "");
  EXPECT_THAT(cause({.data_dir = "/data", .disk = {.refusal = ENOSPC}}), HasSubstr("the disk of /data is full"));
  EXPECT_THAT(cause({.disk = {.refusal = EMFILE}}), HasSubstr("Too many open files"));
  EXPECT_THAT(cause({.disk = {.is_slow = true}}), HasSubstr("slow or stalled"));
  EXPECT_THAT(cause({.has_disk_failed = true, .is_ready = false}), HasSubstr("has failed"));
  EXPECT_THAT(cause({.is_ready = false}), HasSubstr("starting"));
  EXPECT_THAT(in_cluster(R"({"leader": null})"), HasSubstr("no quorum"));
  EXPECT_THAT(in_cluster(R"({"leader": 1, "partitions": {"offline": 1}})"), HasSubstr("no leader"));
  EXPECT_THAT(in_cluster(R"({"leader": 1, "partitions": {"below_minimum": 1}})"), HasSubstr("too few replicas"));
  EXPECT_EQ(in_cluster(R"({"leader": 1, "partitions": {"under_replicated": 1}})"), "");
}

TEST(NodeDiagnosis, OnlyAProcessThatIsNoNodeIsToldToCheckThatTheBrokersRun) {
  const auto text = [] { return stream::no_answer("write").error().text(); };
  {
    std::optional<base::Error> fault;
    const stream::OwnNode node([&] { return fault; });
    EXPECT_THAT(text(), testing::AllOf(HasSubstr("finds no fault"), testing::Not(HasSubstr("running"))));
    fault = base::transient("the disk is full").fix("free it").error();
    EXPECT_EQ(text(), "cannot write: the disk is full. Fix: free it");
  }
  EXPECT_THAT(text(), HasSubstr("check that they are running"));
}

}  // namespace
}  // namespace app
