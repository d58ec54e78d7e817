#include <gtest/gtest.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <thread>

#include "tests/support/clients.h"
#include "tests/support/expect.h"

namespace stream {
namespace {

/// Apache Kafka confirms a new topic before its brokers know of it, and names a leader before that has opened its log.
class KafkaAdmin : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(rd_kafka_mock_topic_create(brokers.get(), "orders", 1, 1), RD_KAFKA_RESP_ERR_NO_ERROR);
  }

  base::Result<int64_t> end_offset() {
    const Client admin =
        support::rdkafka_client({rd_kafka_mock_cluster_bootstraps(brokers.get())}).with_timeout(base::Seconds(60));
    return admin.offset_at({"orders", 0}, kLatest);
  }

  const std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)> owner{rd_kafka_new(RD_KAFKA_PRODUCER, nullptr, nullptr, 0),
                                                                 rd_kafka_destroy};
  const std::unique_ptr<rd_kafka_mock_cluster_t, void (*)(rd_kafka_mock_cluster_t*)> brokers{
      rd_kafka_mock_cluster_new(owner.get(), 1), rd_kafka_mock_cluster_destroy};
};

TEST_F(KafkaAdmin, WaitsForABrokerToTakeTheLeadThatItWasGiven) {
  constexpr int16_t kListOffsets = 2;
  const std::vector<rd_kafka_resp_err_t> refusals(10, RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION);
  rd_kafka_mock_push_request_errors_array(brokers.get(), kListOffsets, refusals.size(), refusals.data());
  EXPECT_EQ(support::must(end_offset()), 0);
}

TEST_F(KafkaAdmin, WaitsAMomentForABrokerToHearOfATopic) {
  rd_kafka_mock_topic_set_error(brokers.get(), "orders", RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
  EXPECT_FALSE(end_offset());
  const std::jthread controller([&] {
    std::this_thread::sleep_for(base::Millis(300));
    rd_kafka_mock_topic_set_error(brokers.get(), "orders", RD_KAFKA_RESP_ERR_NO_ERROR);
  });
  EXPECT_EQ(support::must(end_offset()), 0);
}

}  // namespace
}  // namespace stream
