#include "stream/rdkafka/topic_probe.h"

#include "stream/rdkafka/client.h"

namespace stream {

base::Result<TopicProbe> TopicProbe::connect(const Cluster& cluster) {
  WT_ASSIGN(auto client, make_client(RD_KAFKA_PRODUCER, cluster, {}));
  return TopicProbe(std::move(client));
}

base::Result<bool> TopicProbe::exists(const std::string& name, base::Millis timeout) const {
  const std::string action = "look for topic " + name;
  const Owned<rd_kafka_topic_t> topic(rd_kafka_topic_new(client_.get(), name.c_str(), nullptr));
  if (!topic) return failure(rd_kafka_last_error(), action);
  const rd_kafka_metadata_t* metadata = nullptr;
  if (const auto code =
          rd_kafka_metadata(client_.get(), 0, topic.get(), &metadata, static_cast<int>(timeout.count()))) {
    return failure(code, action);
  }
  const bool found = metadata->topic_cnt > 0 && metadata->topics[0].err != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
  rd_kafka_metadata_destroy(metadata);
  return found;
}

}  // namespace stream
