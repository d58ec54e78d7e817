#include <thread>

#include "stream/rdkafka/group.h"
#include "tests/e2e/rig.h"

namespace e2e {
namespace {

TEST(GroupClient, MayBeDestroyedAtAnyMomentOfItsFirstJoin) {
  support::Waltide node;
  node.launch({"serve"});
  ASSERT_TRUE(eventually([&] { return node.get("/readyz").first == 200; }));
  const std::string topic = "seats";
  ASSERT_EQ(support::run_waltide({"topic", "create", topic, "--brokers", node.brokers()}).status, 0);
  const stream::Group::Listener listener = {[](auto /*partitions*/) { return stream::Offsets(); },
                                            [](auto /*partitions*/, bool /*lost*/) {}};
  for (int round = 0; round < 60; ++round) {
    const auto group = must(stream::Group::connect({node.brokers(), "only"}, fmt::format("group{}", round)));
    ASSERT_TRUE(group->subscribe({&topic, 1}, listener).has_value());
    std::this_thread::sleep_for(std::chrono::microseconds(round * 100));
  }
}

}  // namespace
}  // namespace e2e
