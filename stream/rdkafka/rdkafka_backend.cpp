#include "stream/rdkafka/rdkafka_backend.h"

#include <mutex>

#include "base/net/address.h"
#include "base/text/text.h"
#include "stream/rdkafka/admin_call.h"
#include "stream/rdkafka/group_requests.h"
#include "stream/rdkafka/rdkafka_member.h"
#include "stream/rdkafka/rdkafka_sender.h"
#include "stream/rdkafka/reader_pool.h"
#include "stream/rdkafka/user_settings.h"

namespace stream::rdkafka {
namespace {

using base::Millis;
using base::Result;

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

Settings settings_of(const rd_kafka_ConfigResource_t* resource, bool only_topics_own) {
  Settings settings;
  size_t count = 0;
  const auto** entries = rd_kafka_ConfigResource_configs(resource, &count);
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    const char* value = rd_kafka_ConfigEntry_value(entry);
    if (value != nullptr &&
        (!only_topics_own || rd_kafka_ConfigEntry_source(entry) == RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG)) {
      settings[rd_kafka_ConfigEntry_name(entry)] = value;
    }
  }
  return settings;
}

int64_t record_limit_of(rd_kafka_t* producer) {
  char text[32] = {};
  size_t size = sizeof text;
  rd_kafka_conf_get(rd_kafka_conf(producer), kRecordLimitSetting, text, &size);
  return base::parse_number<int64_t>(text).value_or(kMaxRecordBytes);
}

Result<> first_refusal(std::span<const rd_kafka_topic_result_t*> results, std::string_view action) {
  for (const rd_kafka_topic_result_t* result : results) {
    if (const auto code = rd_kafka_topic_result_error(result)) {
      return refusal(code, rd_kafka_topic_result_error_string(result), action);
    }
  }
  return {};
}

Metadata to_metadata(const rd_kafka_metadata_t& described) {
  Metadata metadata;
  for (const auto& broker : std::span(described.brokers, described.broker_cnt)) {
    metadata.brokers[broker.id] = base::Address{broker.host, static_cast<uint16_t>(broker.port)}.text();
  }
  for (const auto& topic : std::span(described.topics, described.topic_cnt)) {
    if (topic.err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
    std::vector<Metadata::Partition>& partitions = metadata.topics[topic.topic];
    partitions.resize(topic.partition_cnt);
    for (const auto& partition : std::span(topic.partitions, topic.partition_cnt)) {
      if (partition.id < 0 || partition.id >= topic.partition_cnt) continue;
      partitions[partition.id] = {partition.leader < 0 ? std::nullopt : std::optional(partition.leader),
                                  {partition.replicas, partition.replicas + partition.replica_cnt},
                                  {partition.isrs, partition.isrs + partition.isr_cnt}};
    }
  }
  return metadata;
}

class RdKafkaBackend final : public Backend {
 public:
  explicit RdKafkaBackend(Endpoint endpoint)
      : endpoint_(std::move(endpoint)), groups_(endpoint_), readers_(std::make_shared<ReaderPool>(endpoint_)) {}

  Result<std::string> cluster_id(Millis timeout) override {
    WT_TRY(metadata(std::nullopt, timeout));
    WT_ASSIGN(rd_kafka_t* const client, handle());
    char* id = rd_kafka_clusterid(client, milliseconds_of(timeout));
    if (id == nullptr) return base::transient("the brokers do not tell their cluster's id");
    std::string copy = id;
    rd_kafka_mem_free(client, id);
    return copy;
  }

  Result<Metadata> metadata(const std::optional<std::string>& name, Millis timeout) override {
    WT_ASSIGN(rd_kafka_t* const client, handle());
    const Owned<rd_kafka_topic_t> topic(name ? rd_kafka_topic_new(client, name->c_str(), nullptr) : nullptr);
    if (name && !topic) return failure(rd_kafka_last_error(), "look for topic " + *name);
    WT_ASSIGN(const auto described, fetch_metadata(client, topic.get(), timeout));
    return to_metadata(*described);
  }

  Result<Settings> broker_settings(int32_t broker, Millis timeout) override {
    WT_ASSIGN(rd_kafka_t* const client, handle());
    const Resource resource(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_BROKER, std::to_string(broker).c_str()),
                            rd_kafka_ConfigResource_destroy);
    const Result<AdminEvent> event =
        exchange(client, timeout, "read the brokers' settings", [&](auto* options, auto* queue) {
          rd_kafka_ConfigResource_t* pointer = resource.get();
          rd_kafka_DescribeConfigs(client, &pointer, 1, options, queue);
        });
    if (!event && event.error().message.ends_with(rd_kafka_err2str(RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE)))
      return Settings();
    if (!event) return base::Failure(event.error());
    size_t count = 0;
    const auto** results =
        rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(event->get()), &count);
    return count == 0 ? Settings() : settings_of(results[0], false);
  }

  Result<int64_t> record_limit() override {
    WT_ASSIGN(rd_kafka_t* const client, handle());
    return record_limit_of(client);
  }

  Result<size_t> create_topics(std::span<const NewTopic> topics, Millis timeout) override {
    WT_ASSIGN(rd_kafka_t* const client, handle());
    std::vector<TopicRequest> requests;
    std::vector<rd_kafka_NewTopic_t*> pointers;
    for (const NewTopic& topic : topics) {
      WT_ASSIGN(TopicRequest request, make_request(topic, record_limit_of(client)));
      pointers.push_back(request.get());
      requests.push_back(std::move(request));
    }
    WT_ASSIGN(const AdminEvent event, exchange(client, timeout, "create topics", [&](auto* options, auto* queue) {
                rd_kafka_CreateTopics(client, pointers.data(), pointers.size(), options, queue);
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

  Result<> delete_topic(const std::string& topic, Millis timeout) override {
    const std::string action = "delete topic " + topic;
    WT_ASSIGN(rd_kafka_t* const client, handle());
    WT_ASSIGN(const AdminEvent event, exchange(client, timeout, action, [&](auto* options, auto* queue) {
                rd_kafka_DeleteTopic_t* request = rd_kafka_DeleteTopic_new(topic.c_str());
                rd_kafka_DeleteTopics(client, &request, 1, options, queue);
                rd_kafka_DeleteTopic_destroy(request);
              }));
    size_t count = 0;
    const auto** results = rd_kafka_DeleteTopics_result_topics(rd_kafka_event_DeleteTopics_result(event.get()), &count);
    return first_refusal({results, count}, action);
  }

  Result<> grow_topic(const std::string& topic, int32_t partitions, Millis timeout) override {
    const std::string action = "add partitions to topic " + topic;
    WT_ASSIGN(rd_kafka_t* const client, handle());
    char reason[256];
    const std::unique_ptr<rd_kafka_NewPartitions_t, void (*)(rd_kafka_NewPartitions_t*)> request(
        rd_kafka_NewPartitions_new(topic.c_str(), partitions, reason, sizeof reason), rd_kafka_NewPartitions_destroy);
    if (!request) return base::fail("cannot {}: {}", action, reason);
    WT_ASSIGN(const AdminEvent event, exchange(client, timeout, action, [&](auto* options, auto* queue) {
                rd_kafka_NewPartitions_t* pointer = request.get();
                rd_kafka_CreatePartitions(client, &pointer, 1, options, queue);
              }));
    size_t count = 0;
    const auto** results =
        rd_kafka_CreatePartitions_result_topics(rd_kafka_event_CreatePartitions_result(event.get()), &count);
    return first_refusal({results, count}, action);
  }

  Result<std::map<std::string, Settings>> topic_settings(std::span<const std::string> topics, Millis timeout) override {
    std::map<std::string, Settings> found;
    WT_ASSIGN(rd_kafka_t* const client, handle());
    std::vector<Resource> resources;
    std::vector<rd_kafka_ConfigResource_t*> pointers;
    for (const std::string& topic : topics) pointers.push_back(resources.emplace_back(topic_resource(topic)).get());
    WT_ASSIGN(const AdminEvent event, exchange(client, timeout, "read topic settings", [&](auto* options, auto* queue) {
                rd_kafka_DescribeConfigs(client, pointers.data(), pointers.size(), options, queue);
              }));
    size_t count = 0;
    const auto** results =
        rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(event.get()), &count);
    for (const rd_kafka_ConfigResource_t* result : std::span(results, count)) {
      const std::string topic = rd_kafka_ConfigResource_name(result);
      if (const auto code = rd_kafka_ConfigResource_error(result))
        return failure(code, "read the settings of topic " + topic);
      found[topic] = settings_of(result, true);
    }
    return found;
  }

  Result<> set_topic_settings(const std::string& topic, const Settings& settings, Millis timeout) override {
    WT_ASSIGN(rd_kafka_t* const client, handle());
    const Resource resource = topic_resource(topic);
    for (const auto& [name, value] : settings)
      rd_kafka_ConfigResource_set_config(resource.get(), name.c_str(), value.c_str());
    const std::string action = "change the settings of topic " + topic;
    WT_ASSIGN(const AdminEvent event, exchange(client, timeout, action, [&](auto* options, auto* queue) {
                rd_kafka_ConfigResource_t* pointer = resource.get();
                rd_kafka_AlterConfigs(client, &pointer, 1, options, queue);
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

  Result<Offsets> list_offsets(const Offsets& times, Millis timeout) override {
    WT_ASSIGN(rd_kafka_t* const client, handle());
    return look_up_offsets(client, times, timeout);
  }

  Result<> delete_records_before(const TopicPartition& partition, int64_t offset, Millis timeout) override {
    WT_ASSIGN(rd_kafka_t* const client, handle());
    const std::string action = "trim topic " + partition.topic;
    WT_ASSIGN(const AdminEvent event, exchange(client, timeout, action, [&](auto* options, auto* queue) {
                rd_kafka_DeleteRecords_t* request = rd_kafka_DeleteRecords_new(make_list({{partition, offset}}).get());
                rd_kafka_DeleteRecords(client, &request, 1, options, queue);
                rd_kafka_DeleteRecords_destroy(request);
              }));
    for (const auto& entry :
         entries(*rd_kafka_DeleteRecords_result_offsets(rd_kafka_event_DeleteRecords_result(event.get())))) {
      if (entry.err != RD_KAFKA_RESP_ERR_NO_ERROR) return failure(entry.err, action);
    }
    return {};
  }

  Result<std::vector<GroupSummary>> list_groups(Millis timeout) override { return groups_.list(timeout); }

  Result<GroupDescription> describe_group(const std::string& group, Millis timeout) override {
    return groups_.describe(group, timeout);
  }

  Result<Commits> committed(const std::string& group, Millis timeout) override {
    return groups_.committed(group, timeout);
  }

  Result<> set_group_offsets(const std::string& group, const Offsets& offsets, Millis timeout) override {
    return groups_.set_offsets(group, offsets, timeout);
  }

  Result<> delete_group(const std::string& group, Millis timeout) override { return groups_.remove(group, timeout); }

  Result<std::unique_ptr<Reader>> open_reader(const Offsets& starts, ReadOptions options) override {
    return readers_->open(starts, std::move(options));
  }

  Result<std::unique_ptr<BatchSender>> open_sender(OnReady on_ready) override {
    return open_batch_sender(endpoint_, std::move(on_ready));
  }

  Result<std::unique_ptr<GroupMember>> join(GroupOptions options, const std::string& instance) override {
    return join_group(endpoint_, std::move(options), instance);
  }

 private:
  /// The one that requests share.
  Result<rd_kafka_t*> handle() {
    const std::scoped_lock lock(mutex_);
    if (!handle_) {
      WT_ASSIGN(handle_, make_handle(RD_KAFKA_PRODUCER, endpoint_, {}));
    }
    // Nobody else reads its queue, where the errors of its connections would pile up.
    rd_kafka_poll(handle_.get(), 0);
    return handle_.get();
  }

  const Endpoint endpoint_;
  GroupRequests groups_;
  const std::shared_ptr<ReaderPool> readers_;
  std::mutex mutex_;
  Owned<rd_kafka_t> handle_;
};

}  // namespace

std::shared_ptr<Backend> make_backend(std::string brokers, Settings settings) {
  return std::make_shared<RdKafkaBackend>(Endpoint{std::move(brokers), std::move(settings)});
}

}  // namespace stream::rdkafka
