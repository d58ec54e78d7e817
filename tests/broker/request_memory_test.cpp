#include "broker/server/request_memory.h"

#include <list>

#include "base/bytes.h"
#include "tests/broker/batches.h"
#include "tests/broker/node_fixture.h"

namespace broker {
namespace {

constexpr size_t kMegabyte = 1 << 20;

TEST(RequestMemory, KeepsRoomForSmallRequestsAndForOneOfWaltidesOwn) {
  RequestMemory memory(256 * kMegabyte);
  std::string granted;
  const auto ask = [&](size_t megabytes, bool is_own, char name) {
    return std::make_unique<RequestMemory::Lease>(memory, megabytes * kMegabyte, is_own,
                                                  [&granted, name] { granted += name; });
  };
  auto first = ask(150, false, 'a');
  const auto second = ask(150, false, 'b');
  const auto third = ask(100, false, 'c');
  const auto small = ask(1, false, 'd');
  auto own = ask(100, true, 'e');
  const auto huge = ask(900, false, 'f');
  EXPECT_TRUE(first->is_granted() && small->is_granted() && own->is_granted());
  EXPECT_FALSE(second->is_granted() || third->is_granted() || huge->is_granted());
  EXPECT_TRUE(first->is_in_demand() && own->is_in_demand() && !small->is_in_demand());
  first.reset();
  EXPECT_EQ(granted, "c");
  own.reset();
  EXPECT_EQ(granted, "cf");
}

using StalledSenders = NodeFixture;

TEST_F(StalledSenders, AreDroppedOnceOthersWaitForTheirMemory) {
  options.limits.request_bytes = 16 * kMegabyte;
  options.limits.stalled = base::Millis(200);
  options.limits.half_sent = std::chrono::hours(1);
  restart();
  create_topic("t");
  std::string start;
  base::append_be(start, static_cast<int32_t>(kMegabyte / 2));
  start.append(40 << 10, '\0');
  std::list<WireClient> stalled;
  for (int count = 0; count < 20; ++count) stalled.emplace_back(options.listen).send_bytes(start);
  EXPECT_EQ(produce("t", batch_of({std::string(900 << 10, 'x')}, base::unix_ms())).error, ErrorCode::kNone);
  EXPECT_FALSE(stalled.front().receive_frame());
}

TEST_F(StalledSenders, SoIsOneThatWouldTakeTooLongForWhatItHasClaimed) {
  options.limits.request_bytes = 16 * kMegabyte;
  options.limits.stalled = base::Millis(200);
  options.limits.least_bytes = 0;
  options.limits.half_sent = std::chrono::hours(1);
  restart();
  create_topic("t", 1, {{"max.message.bytes", "9000000"}});
  std::string start;
  base::append_be(start, static_cast<int32_t>(11 * kMegabyte));
  start.append(40 << 10, '\0');
  WireClient slow(options.listen);
  slow.send_bytes(start);
  EXPECT_EQ(produce("t", batch_of({std::string(5 * kMegabyte, 'x')}, base::unix_ms())).error, ErrorCode::kNone);
}

}  // namespace
}  // namespace broker
