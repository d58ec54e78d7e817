#include "stream/rdkafka/admin.h"

#include "stream/rdkafka/admin_call.h"

namespace stream {
namespace {

using TopicRequest = std::unique_ptr<rd_kafka_NewTopic_t, void (*)(rd_kafka_NewTopic_t*)>;

base::Result<TopicRequest> make_request(const NewTopic& topic, int64_t largest_record) {
  char reason[256];
  TopicRequest request(
      rd_kafka_NewTopic_new(topic.name.c_str(), topic.partitions, topic.replicas, reason, sizeof reason),
      rd_kafka_NewTopic_destroy);
  if (!request) return base::fail("cannot create topic {}: {}", topic.name, reason);
  for (const auto& [name, value] : topic.config) {
    // A managed cluster refuses a topic that allows more than it does.
    const bool unlimited = name == "max.message.bytes" && value == std::to_string(kMaxRecordBytes);
    rd_kafka_NewTopic_set_config(request.get(), name.c_str(),
                                 (unlimited ? std::to_string(largest_record) : value).c_str());
  }
  return request;
}

using Resource = std::unique_ptr<rd_kafka_ConfigResource_t, void (*)(rd_kafka_ConfigResource_t*)>;

Resource topic_resource(const std::string& topic) {
  return {rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()), rd_kafka_ConfigResource_destroy};
}

Settings own_settings(const rd_kafka_ConfigResource_t* resource) {
  Settings settings;
  size_t count = 0;
  const auto** entries = rd_kafka_ConfigResource_configs(resource, &count);
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    const char* value = rd_kafka_ConfigEntry_value(entry);
    if (value != nullptr && rd_kafka_ConfigEntry_source(entry) == RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG) {
      settings[rd_kafka_ConfigEntry_name(entry)] = value;
    }
  }
  return settings;
}

}  // namespace

base::Result<Admin> Admin::connect(const Cluster& cluster, base::Millis timeout) {
  WT_ASSIGN(auto client, make_client(RD_KAFKA_PRODUCER, cluster, {}));
  return Admin(std::move(client), timeout);
}

base::Result<std::string> Admin::cluster_id() const {
  WT_TRY(topics());
  char* id = rd_kafka_clusterid(client_.get(), timeout_ms_);
  if (id == nullptr) return base::transient("the brokers do not tell their cluster's id");
  std::string copy = id;
  rd_kafka_mem_free(client_.get(), id);
  return copy;
}

base::Result<std::map<std::string, TopicInfo>> Admin::topics() const {
  WT_ASSIGN(const ClusterMetadata metadata, fetch_metadata(client_.get(), timeout_ms_));
  std::map<std::string, TopicInfo> found;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    found[topic.topic] = {topic.partition_cnt, topic.partition_cnt > 0 ? topic.partitions[0].replica_cnt : 0};
  }
  return found;
}

base::Result<size_t> Admin::create_topics(std::span<const NewTopic> topics) const {
  if (topics.empty()) return size_t{0};
  std::vector<TopicRequest> requests;
  std::vector<rd_kafka_NewTopic_t*> pointers;
  for (const NewTopic& topic : topics) {
    WT_ASSIGN(TopicRequest request, make_request(topic, record_limit(client_.get())));
    pointers.push_back(request.get());
    requests.push_back(std::move(request));
  }
  WT_ASSIGN(const AdminEvent event,
            exchange(client_.get(), timeout_ms_, "create topics", [&](auto* options, auto* queue) {
              rd_kafka_CreateTopics(client_.get(), pointers.data(), pointers.size(), options, queue);
            }));
  size_t count = 0;
  const auto** results = rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event.get()), &count);
  size_t created = 0;
  for (const rd_kafka_topic_result_t* result : std::span(results, count)) {
    const rd_kafka_resp_err_t code = rd_kafka_topic_result_error(result);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      ++created;
    } else if (code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
      const char* reason = rd_kafka_topic_result_error_string(result);
      return base::Failure(
          {code == RD_KAFKA_RESP_ERR_NOT_CONTROLLER ? base::ErrorKind::kTransient : base::ErrorKind::kPermanent,
           fmt::format("cannot create topic {}: {}", rd_kafka_topic_result_name(result),
                       reason != nullptr ? reason : rd_kafka_err2str(code))});
    }
  }
  return created;
}

base::Result<std::map<std::string, Settings>> Admin::topic_settings(std::span<const std::string> topics) const {
  std::map<std::string, Settings> found;
  if (topics.empty()) return found;
  std::vector<Resource> resources;
  std::vector<rd_kafka_ConfigResource_t*> pointers;
  for (const std::string& topic : topics) pointers.push_back(resources.emplace_back(topic_resource(topic)).get());
  WT_ASSIGN(const AdminEvent event,
            exchange(client_.get(), timeout_ms_, "read topic settings", [&](auto* options, auto* queue) {
              rd_kafka_DescribeConfigs(client_.get(), pointers.data(), pointers.size(), options, queue);
            }));
  size_t count = 0;
  const auto** results =
      rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(event.get()), &count);
  for (const rd_kafka_ConfigResource_t* result : std::span(results, count)) {
    const std::string topic = rd_kafka_ConfigResource_name(result);
    if (const auto code = rd_kafka_ConfigResource_error(result))
      return failure(code, "read the settings of topic " + topic);
    found[topic] = own_settings(result);
  }
  return found;
}

base::Result<> Admin::set_topic_settings(const std::string& topic, const Settings& settings) const {
  const Resource resource = topic_resource(topic);
  for (const auto& [name, value] : settings)
    rd_kafka_ConfigResource_set_config(resource.get(), name.c_str(), value.c_str());
  const std::string action = "change the settings of topic " + topic;
  WT_ASSIGN(const AdminEvent event, exchange(client_.get(), timeout_ms_, action, [&](auto* options, auto* queue) {
              rd_kafka_ConfigResource_t* pointer = resource.get();
              rd_kafka_AlterConfigs(client_.get(), &pointer, 1, options, queue);
            }));
  size_t count = 0;
  const auto** results =
      rd_kafka_AlterConfigs_result_resources(rd_kafka_event_AlterConfigs_result(event.get()), &count);
  for (const rd_kafka_ConfigResource_t* result : std::span(results, count)) {
    if (const auto code = rd_kafka_ConfigResource_error(result)) {
      return refusal(code, rd_kafka_ConfigResource_error_string(result), action);
    }
  }
  return {};
}

base::Result<Offsets> Admin::offsets_at(const Offsets& times) const {
  if (times.size() > kPartitionsPerLookUp) {
    const auto middle = std::next(times.begin(), std::ssize(times) / 2);
    WT_ASSIGN(Offsets first, offsets_at({times.begin(), middle}));
    WT_ASSIGN(Offsets second, offsets_at({middle, times.end()}));
    first.merge(second);
    return first;
  }
  constexpr int kFirstTryMs = 700;
  base::Result<Offsets> found = look_up_offsets(client_.get(), std::min(timeout_ms_, kFirstTryMs), times);
  if (found || found.error().kind != base::ErrorKind::kTransient) return found;
  // librdkafka asks the leaders that it remembers, and would wait out the whole timeout for one that is gone.
  const rd_kafka_metadata_t* metadata = nullptr;
  if (rd_kafka_metadata(client_.get(), 1, nullptr, &metadata, kFirstTryMs) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    rd_kafka_metadata_destroy(metadata);
  }
  return look_up_offsets(client_.get(), timeout_ms_, times);
}

base::Result<int64_t> Admin::offset_at(const TopicPartition& partition, int64_t time) const {
  WT_ASSIGN(const Offsets found, offsets_at({{partition, time}}));
  return found.at(partition);
}

base::Result<> Admin::delete_records_before(const TopicPartition& partition, int64_t offset) const {
  const std::string action = "trim topic " + partition.topic;
  WT_ASSIGN(const AdminEvent event, exchange(client_.get(), timeout_ms_, action, [&](auto* options, auto* queue) {
              rd_kafka_DeleteRecords_t* request = rd_kafka_DeleteRecords_new(make_list({{partition, offset}}).get());
              rd_kafka_DeleteRecords(client_.get(), &request, 1, options, queue);
              rd_kafka_DeleteRecords_destroy(request);
            }));
  for (const auto& entry :
       entries(*rd_kafka_DeleteRecords_result_offsets(rd_kafka_event_DeleteRecords_result(event.get())))) {
    if (entry.err != RD_KAFKA_RESP_ERR_NO_ERROR) return failure(entry.err, action);
  }
  return {};
}

base::Result<std::vector<std::string>> Admin::group_members(const std::string& group) const {
  const std::string action = "describe group " + group;
  const char* name = group.c_str();
  WT_ASSIGN(const AdminEvent event, exchange(client_.get(), timeout_ms_, action, [&](auto* options, auto* queue) {
              rd_kafka_DescribeConsumerGroups(client_.get(), &name, 1, options, queue);
            }));
  size_t count = 0;
  const auto** results =
      rd_kafka_DescribeConsumerGroups_result_groups(rd_kafka_event_DescribeConsumerGroups_result(event.get()), &count);
  std::vector<std::string> members;
  for (const rd_kafka_ConsumerGroupDescription_t* result : std::span(results, count)) {
    if (const auto* error = rd_kafka_ConsumerGroupDescription_error(result)) {
      return failure(rd_kafka_error_code(error), action);
    }
    for (size_t at = 0; at < rd_kafka_ConsumerGroupDescription_member_count(result); ++at) {
      members.emplace_back(
          rd_kafka_MemberDescription_consumer_id(rd_kafka_ConsumerGroupDescription_member(result, at)));
    }
  }
  return members;
}

}  // namespace stream
