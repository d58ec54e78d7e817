#include "broker/protocol/quota_messages.h"
#include "broker/server/traffic.h"
#include "tests/broker/node_fixture.h"

namespace broker {
namespace {

using enum ErrorCode;
using controller::Direction;

/// Without authentication, where every client is the anonymous user.
class QuotaApis : public NodeFixture {
 protected:
  QuotaApis() { create_topic("t"); }

  ErrorCode alter(std::vector<QuotaEntity> entity, std::vector<AlterClientQuotasRequest::Change> changes) {
    return client->call(AlterClientQuotasRequest{{{std::move(entity), std::move(changes)}}}).entries.at(0).error;
  }

  Lines described(const DescribeClientQuotasRequest& request = {}) {
    const DescribeClientQuotasResponse response = client->call(request);
    Lines lines;
    for (const auto& [entity, values] : response.entries.value()) {
      for (const auto& [key, value] : values)
        lines.push_back(fmt::format("{} {}={:.0f}", entity.at(0).name.value_or("default"), key, value));
    }
    return lines;
  }

  void limit(Direction direction, std::optional<int64_t> rate) const {
    must(node->edit_quota("*", {{direction, rate}}));
  }

  /// As Waltide's own client sends it.
  static std::string as_own(const auto& request) {
    std::string bytes = WireClient::encode(request);
    bytes.replace(bytes.find("test") - 1, 5, "\7waltide");
    std::string frame;
    base::append_be(frame, static_cast<int32_t>(bytes.size() - sizeof(int32_t)));
    return frame + bytes.substr(sizeof(int32_t));
  }

  const std::string batch = batch_of({std::string(10'000, 'x')}, base::unix_ms());
};

TEST_F(QuotaApis, SetDescribeAndRemoveQuotasThatOutlastARestart) {
  using enum DescribeClientQuotasRequest::Match;
  ASSERT_EQ(alter({{"user"}}, {{"producer_byte_rate", 5e6}, {"consumer_byte_rate", 6e6}}), kNone);
  ASSERT_EQ(alter({{"user", "app"}}, {{"consumer_byte_rate", 7}}), kNone);
  ASSERT_EQ(alter({{"user"}}, {{.key = "consumer_byte_rate", .remove = true}}), kNone);
  const AlterClientQuotasRequest trial{{{{{"user", "never"}}, {{"consumer_byte_rate", 1}}}}, true};
  EXPECT_EQ(client->call(trial).entries.at(0).error, kNone);
  restart_as_if_killed();
  EXPECT_THAT(described(), ElementsAre("default producer_byte_rate=5000000", "app consumer_byte_rate=7"));
  EXPECT_EQ(described({{{"user", kAny}}, true}), described());
  EXPECT_THAT(described({{{"user", kExact, "app"}}}), ElementsAre("app consumer_byte_rate=7"));
  EXPECT_THAT(described({{{"user", kDefault}}}), ElementsAre("default producer_byte_rate=5000000"));
  EXPECT_THAT(described({{{"user", kAny}, {"client-id", kAny}}}), ElementsAre());
  EXPECT_THAT(described({.strict = true}), ElementsAre());
  EXPECT_EQ(client->call(DescribeClientQuotasRequest{{{"user", kExact}}}).error, kInvalidRequest);
}

TEST_F(QuotaApis, RefuseWhatTheyWouldNotEnforce) {
  for (const double rate : {0.0, -1.0, 1.5, 1e19, std::nan(""), HUGE_VAL})
    EXPECT_EQ(alter({{"user", "app"}}, {{"producer_byte_rate", rate}}), kInvalidRequest) << rate;
  const std::vector<QuotaEntity> entities[] = {{},
                                               {{"client-id", "c"}},
                                               {{"ip"}},
                                               {{"user", "app"}, {"client-id", "c"}},
                                               {{"user", "waltide"}},
                                               {{"user", "*"}}};
  for (const auto& entity : entities) EXPECT_EQ(alter(entity, {{"producer_byte_rate", 1}}), kInvalidRequest);
  EXPECT_EQ(alter({{"user"}}, {{"producer_byte_rate", 1}, {"request_percentage", 1}}), kInvalidRequest);
  EXPECT_EQ(alter({{"user"}}, {{"producer_byte_rate", 1}, {"producer_byte_rate", 2}}), kInvalidRequest);
  const AlterClientQuotasRequest twice{{2, {{{"user"}}, {{"producer_byte_rate", 1}}}}};
  EXPECT_EQ(client->call(twice).entries.at(0).error, kInvalidRequest);
  EXPECT_THAT(described(), ElementsAre());
}

TEST_F(QuotaApis, AProducerThatIgnoresItsThrottleTimeIsHeldToItsRate) {
  limit(Direction::kProduce, 100'000);
  const uint64_t throttled = traffic().throttled_produces.requests;
  const base::Instant start = base::now();
  // The last request begins after 15 have been paid for, of which 10 are the burst.
  for (int count = 0; count < 16; ++count) ASSERT_EQ(produce("t", batch).error, kNone);
  EXPECT_GE(base::now() - start, base::Millis(500));
  const std::string large = batch_of({std::string(900'000, 'x')}, base::unix_ms());
  EXPECT_GT(client->call(produce_request("t", large)).throttle_time_ms, 0);
  EXPECT_GT(traffic().throttled_produces.requests, throttled);
}

TEST_F(QuotaApis, AConsumerGetsASecondsWorthAtATimeAndIsHeldToItsRate) {
  for (int count = 0; count < 40; ++count) ASSERT_EQ(produce("t", batch).error, kNone);
  limit(Direction::kFetch, 255'000);
  const base::Instant start = base::now();
  FetchRequest request = fetch_request("t", 0, 50'000);
  request.min_bytes = 1 << 20;
  EXPECT_EQ(lines_of(only_partition(client->call(request)).records.bytes).size(), 25);
  EXPECT_EQ(lines_of(fetch("t", 25).records.bytes).size(), 15);
  EXPECT_EQ(fetch("t", 40).error, kNone);
  EXPECT_GE(base::now() - start, base::Millis(500));

  limit(Direction::kFetch, 10);
  const FetchResponse response = client->call(fetch_request("t", 0));
  EXPECT_EQ(lines_of(only_partition(response).records.bytes).size(), 1);
  EXPECT_GT(response.throttle_time_ms, 900'000);
}

TEST_F(QuotaApis, ADebtHoldsOtherConnectionsButNotWaltidesOwnUntilTheQuotaGoes) {
  limit(Direction::kProduce, 10);
  EXPECT_GT(client->call(produce_request("t", batch)).throttle_time_ms, 900'000);
  WireClient other(options.listen);
  other.send(produce_request("t", batch));
  WireClient own(options.listen);
  own.send_bytes(as_own(produce_request("t", batch)));
  const ProduceResponse response = own.receive<ProduceRequest>();
  EXPECT_EQ(only_partition(response).base_offset, Offset(1));
  EXPECT_EQ(response.throttle_time_ms, 0);
  EXPECT_FALSE(other.has_input());

  limit(Direction::kProduce, std::nullopt);
  EXPECT_EQ(only_partition(other.receive<ProduceRequest>()).base_offset, Offset(2));
  EXPECT_EQ(produce("t", batch).base_offset, Offset(3));
}

TEST_F(QuotaApis, TheRecordsOfAThrottledClientThatLeftAreStoredOnlyWithoutAcks) {
  limit(Direction::kProduce, 10);
  WireClient careless(options.listen);
  ASSERT_GT(careless.call(produce_request("t", batch)).throttle_time_ms, 0);
  WireClient careful(options.listen);
  careless.send(produce_request("t", batch_of({"kept"}, base::unix_ms()), 0));
  careful.send(produce_request("t", batch_of({"dropped"}, base::unix_ms())));
  // Once this is answered, the broker has seen the requests before it.
  WireClient(options.listen).call(ApiVersionsRequest());
  careless.hang_up();
  careful.hang_up();
  limit(Direction::kProduce, std::nullopt);
  EXPECT_FALSE(careless.receive_frame());
  EXPECT_FALSE(careful.receive_frame());
  ASSERT_EQ(offset_at("t", ListOffsetsRequest::kLatest), 2);
  EXPECT_THAT(lines_of(fetch("t", 1).records.bytes), ElementsAre("1:kept"));
}

}  // namespace
}  // namespace broker
