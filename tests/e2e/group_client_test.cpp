#include <thread>

#include "stream/client/client.h"
#include "stream/rdkafka/rdkafka_backend.h"
#include "tests/e2e/rig.h"

namespace e2e {
namespace {

TEST(GroupClient, MayBeDestroyedAtAnyMomentOfItsFirstJoin) {
  support::Waltide node;
  node.launch({"serve"});
  ASSERT_TRUE(eventually([&] { return node.get("/readyz").first == 200; }));
  const std::string topic = "leases";
  ASSERT_EQ(support::run_waltide({"topic", "create", topic, "--brokers", node.brokers()}).status, 0);
  const stream::Client client(stream::rdkafka::make_backend(node.brokers()), "only");
  for (int round = 0; round < 60; ++round) {
    const auto member = must(client.join({.group = fmt::format("group{}", round),
                                          .topics = {topic},
                                          .assignor = stream::Assignor::kCooperativeSticky,
                                          .assigned = [](auto /*partitions*/) { return stream::Offsets(); },
                                          .revoked = [](auto /*partitions*/, bool /*lost*/) {}}));
    std::this_thread::sleep_for(std::chrono::microseconds(round * 100));
  }
}

}  // namespace
}  // namespace e2e
