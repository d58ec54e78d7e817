#include <gtest/gtest.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include "base/kafka/admin.h"
#include "tests/support/expect.h"

namespace base::kafka {
namespace {

// Apache Kafka names a new partition's leader before that broker has opened its log.
TEST(KafkaAdmin, WaitsForABrokerToTakeTheLeadThatItWasGiven) {
  constexpr int16_t kListOffsets = 2;
  const std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)> owner(rd_kafka_new(RD_KAFKA_PRODUCER, nullptr, nullptr, 0),
                                                                 rd_kafka_destroy);
  const std::unique_ptr<rd_kafka_mock_cluster_t, void (*)(rd_kafka_mock_cluster_t*)> brokers(
      rd_kafka_mock_cluster_new(owner.get(), 1), rd_kafka_mock_cluster_destroy);
  ASSERT_EQ(rd_kafka_mock_topic_create(brokers.get(), "orders", 1, 1), RD_KAFKA_RESP_ERR_NO_ERROR);
  const std::vector<rd_kafka_resp_err_t> refusals(10, RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION);
  rd_kafka_mock_push_request_errors_array(brokers.get(), kListOffsets, refusals.size(), refusals.data());

  const Admin admin = support::must(Admin::connect({rd_kafka_mock_cluster_bootstraps(brokers.get())}, Seconds(60)));
  EXPECT_EQ(support::must(admin.offset_at({"orders", 0}, kLatest)), 0);
}

}  // namespace
}  // namespace base::kafka
