#include <gmock/gmock.h>

#include "broker/quotas/client_throttle.h"

namespace broker {
namespace {

using base::Millis;

class ClientThrottles : public testing::Test {
 protected:
  ClientThrottle connect(const std::string& user, Direction direction = Direction::kProduce) {
    ClientThrottle throttle(accounts, quotas);
    throttle.begin(user, direction, now);
    return throttle;
  }

  int64_t write(ClientThrottle& throttle, uint64_t bytes) const {
    return throttle.charge(Direction::kProduce, bytes, now).count();
  }

  controller::Quotas quotas{{{"*", {.produce = 1000}}}};
  QuotaAccounts accounts;
  base::Instant now;
};

TEST_F(ClientThrottles, AllowABurstOfOneSecondHoweverLongTheyWereIdle) {
  ClientThrottle client = connect("app");
  EXPECT_EQ(write(client, 1000), 0);
  EXPECT_EQ(write(client, 500), 500);
  now += Millis(250);
  EXPECT_EQ(client.wait(now), Millis(250));
  now += std::chrono::hours(1);
  EXPECT_EQ(write(client, 3000), 2000);
}

TEST_F(ClientThrottles, KeepUsersAndDirectionsApart) {
  ClientThrottle client = connect("app");
  ASSERT_EQ(write(client, 3000), 2000);
  for (const char* user : {"other", "waltide", ""}) EXPECT_EQ(connect(user).wait(now), Millis(0));
  ClientThrottle reader = connect("app", Direction::kFetch);
  EXPECT_EQ(reader.charge(Direction::kFetch, 1 << 30, now), Millis(0));
  ClientThrottle own = connect("waltide");
  EXPECT_EQ(write(own, 1 << 30), 0);
}

TEST_F(ClientThrottles, GainNothingByReconnecting) {
  ClientThrottle client = connect("app");
  ASSERT_EQ(write(client, 3000), 2000);
  accounts.forget_settled(now);
  EXPECT_EQ(connect("app").wait(now), Millis(2000));
  accounts.forget_settled(now + Millis(3000));
  EXPECT_EQ(accounts.size(), 0);
}

TEST_F(ClientThrottles, ShareTheirUsersRateEvenly) {
  std::vector<ClientThrottle> clients(4, connect("app"));
  std::vector<int> written(clients.size());
  for (const base::Instant end = now + base::Seconds(100); now < end; now += Millis(10)) {
    for (size_t at = 0; at < clients.size(); ++at) {
      if (clients[at].wait(now) > Millis(0)) continue;
      write(clients[at], 250);
      written[at] += 250;
    }
  }
  for (const int bytes : written) EXPECT_NEAR(bytes, 25'000, 750);
}

TEST_F(ClientThrottles, FollowAChangeOfTheQuotaInTheMiddleOfAWait) {
  quotas.by_user["app"].produce = 1;
  ClientThrottle client = connect("app");
  EXPECT_EQ(write(client, 8'000'001), INT32_MAX);
  quotas.by_user["app"].produce = 1'000'000;
  EXPECT_EQ(client.wait(now), Millis(8000));
  quotas.by_user.clear();
  EXPECT_EQ(client.wait(now), Millis(0));
  EXPECT_EQ(accounts.size(), 0);
}

}  // namespace
}  // namespace broker
