#include "stream/rdkafka/cluster_facts.h"

#include <algorithm>

#include "base/text/text.h"
#include "stream/rdkafka/client.h"

namespace stream {
namespace {

/// What a produce request has besides its one record.
constexpr int64_t kRequestOverheadBytes = 1024;

/// A broker's first answer can be slow, since it puts hundreds of settings together.
constexpr int kConfigTimeoutMs = 20000;

/// None if the broker refuses to tell them.
base::Result<Settings> broker_config(rd_kafka_t* client, int32_t broker) {
  const Owned<rd_kafka_queue_t> queue(rd_kafka_queue_new(client));
  rd_kafka_AdminOptions_t* options = rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_ANY);
  rd_kafka_AdminOptions_set_request_timeout(options, kConfigTimeoutMs, nullptr, 0);
  rd_kafka_ConfigResource_t* resource =
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_BROKER, std::to_string(broker).c_str());
  rd_kafka_DescribeConfigs(client, &resource, 1, options, queue.get());
  rd_kafka_ConfigResource_destroy(resource);
  rd_kafka_AdminOptions_destroy(options);
  const std::unique_ptr<rd_kafka_event_t, void (*)(rd_kafka_event_t*)> event(rd_kafka_queue_poll(queue.get(), -1),
                                                                             rd_kafka_event_destroy);
  Settings config;
  const rd_kafka_resp_err_t code = rd_kafka_event_error(event.get());
  if (code == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE) return config;
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return failure(code, "read the brokers' settings");
  size_t count = 0;
  const auto** results =
      rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(event.get()), &count);
  if (count == 0) return config;
  const auto** found = rd_kafka_ConfigResource_configs(results[0], &count);
  for (const rd_kafka_ConfigEntry_t* entry : std::span(found, count)) {
    if (const char* value = rd_kafka_ConfigEntry_value(entry)) config[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return config;
}

}  // namespace

std::optional<int64_t> ClusterFacts::number(const std::string& name) const {
  const auto found = config.find(name);
  return found == config.end() ? std::nullopt : base::parse_number<int64_t>(found->second);
}

int64_t ClusterFacts::record_bytes() const {
  return std::min(client_record_bytes, number("socket.request.max.bytes").value_or(INT64_MAX) - kRequestOverheadBytes);
}

base::Result<ClusterFacts> read_cluster_facts(const Cluster& cluster) {
  WT_ASSIGN(const auto client, make_client(RD_KAFKA_PRODUCER, cluster, {}));
  const rd_kafka_metadata_t* metadata = nullptr;
  if (const auto code = rd_kafka_metadata(client.get(), 0, nullptr, &metadata, kRequestTimeoutMs)) {
    return failure(code, "list the brokers");
  }
  ClusterFacts facts{.brokers = metadata->broker_cnt, .client_record_bytes = record_limit(client.get())};
  std::vector<int32_t> ids;
  for (const auto& broker : std::span(metadata->brokers, metadata->broker_cnt)) ids.push_back(broker.id);
  rd_kafka_metadata_destroy(metadata);
  // One that is listed may have died since.
  base::Result<Settings> config;
  for (const int32_t id : ids) {
    config = broker_config(client.get(), id);
    if (config) break;
  }
  WT_ASSIGN(facts.config, std::move(config));
  return facts;
}

}  // namespace stream
