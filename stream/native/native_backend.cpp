#include "stream/native/native_backend.h"

#include "broker/protocol/admin_messages.h"
#include "stream/client/errors.h"
#include "stream/native/assignors.h"
#include "stream/native/group_requests.h"
#include "stream/native/native_member.h"
#include "stream/native/partition_reader.h"
#include "stream/native/produce_session.h"
#include "stream/native/retry.h"

namespace stream::native {
namespace {

using base::Millis;
using base::Result;
using broker::NodeId;

int32_t milliseconds_of(Millis duration) { return static_cast<int32_t>(duration.count()); }

std::vector<broker::ConfigValue> config_values(const Settings& settings) {
  std::vector<broker::ConfigValue> values;
  for (const auto& [name, value] : settings) values.push_back({name, value});
  return values;
}

std::vector<int32_t> numbers_of(const std::vector<NodeId>& nodes) {
  std::vector<int32_t> numbers;
  numbers.reserve(nodes.size());
  for (const NodeId node : nodes) numbers.push_back(node.value);
  return numbers;
}

/// The error of a reply, or else of the first of its `items` that has one.
template <typename Response, typename Items>
Answer<> first_error(const Answer<Response>& reply, Items items) {
  if (!reply) return std::unexpected(reply.error());
  for (const auto& item : (*reply).*items) {
    if (item.error != ErrorCode::kNone) return answer_of(item.error, item.message);
  }
  return {};
}

Result<> group_change_result(const auto& reply, const std::string& action) {
  if (reply) return {};
  if (const std::optional<base::Error> error = group_change_error(reply.error().code, action))
    return base::Failure(*error);
  return failure(reply.error(), action);
}

class NativeBackend final : public Backend {
 public:
  explicit NativeBackend(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  Result<std::string> cluster_id(Millis timeout) override {
    WT_ASSIGN(const auto reply, ask_metadata(std::vector<broker::MetadataRequest::Topic>(), timeout));
    if (!reply.cluster_id) return base::transient("the brokers do not tell their cluster's id");
    return *reply.cluster_id;
  }

  Result<Metadata> metadata(const std::optional<std::string>& topic, Millis timeout) override {
    using Topics = std::vector<broker::MetadataRequest::Topic>;
    WT_ASSIGN(const auto reply, ask_metadata(topic ? std::optional(Topics{{.name = *topic}}) : std::nullopt, timeout));
    Metadata found;
    for (const auto& node : reply.brokers) {
      found.brokers[node.id.value] = base::Address{node.host, static_cast<uint16_t>(node.port)}.text();
    }
    for (const auto& described : reply.topics) {
      if (described.error != ErrorCode::kNone) continue;
      std::vector<Metadata::Partition>& partitions = found.topics[described.name.value_or("")];
      for (const auto& partition : described.partitions) {
        partitions.push_back(
            {partition.leader == broker::kNoNode ? std::nullopt : std::optional(partition.leader.value),
             numbers_of(partition.replicas), numbers_of(partition.in_sync)});
      }
    }
    return found;
  }

  Result<Settings> broker_settings(int32_t node, Millis timeout) override {
    const broker::DescribeConfigsRequest request{{{broker::ResourceType::kBroker, std::to_string(node)}}};
    WT_ASSIGN(const auto reply, result_of(with_retries(timeout,
                                                       [&](const Attempt& attempt) {
                                                         std::ignore = find_brokers(attempt);
                                                         return ask_broker(*engine_, NodeId(node), request, attempt);
                                                       }),
                                          "read the brokers' settings"));
    Settings settings;
    for (const auto& resource : reply.resources) {
      for (const auto& config : resource.configs) {
        if (config.value) settings[config.name] = *config.value;
      }
    }
    return settings;
  }

  Result<int64_t> record_limit() override { return kMaxRecordBytes; }

  Result<size_t> create_topics(std::span<const NewTopic> topics, Millis timeout) override {
    broker::CreateTopicsRequest request{.timeout_ms = milliseconds_of(timeout)};
    for (const NewTopic& topic : topics) {
      request.topics.push_back(
          {topic.name, topic.partitions, static_cast<int16_t>(topic.replicas), {}, config_values(topic.config)});
    }
    std::string action = "create topics";
    size_t created = 0;
    const Answer<> outcome = with_retries(timeout, [&](const Attempt& attempt) -> Answer<> {
      const auto reply = ask_any(*engine_, request, {attempt.deadline}, timeout);
      if (!reply) return std::unexpected(reply.error());
      for (const auto& topic : reply->topics) {
        if (topic.error == ErrorCode::kTopicAlreadyExists) continue;
        if (topic.error != ErrorCode::kNone) {
          action = "create topic " + topic.name;
          return answer_of(topic.error, topic.message);
        }
        ++created;
        // What is known under this name is of a topic that has been deleted.
        engine_->post([&cluster = engine_->cluster(), name = topic.name] { cluster.forget(name); });
      }
      return {};
    });
    if (outcome) return created;
    base::Error error = failure(outcome.error(), action).error();
    if (!is_retriable(outcome.error().code)) error.kind = base::ErrorKind::kPermanent;
    return base::Failure(std::move(error));
  }

  Result<> delete_topic(const std::string& topic, Millis timeout) override {
    return change(broker::DeleteTopicsRequest{.names = {topic}, .timeout_ms = milliseconds_of(timeout)},
                  &broker::DeleteTopicsResponse::topics, "delete topic " + topic, timeout);
  }

  Result<> grow_topic(const std::string& topic, int32_t partitions, Millis timeout) override {
    return change(broker::CreatePartitionsRequest{{{topic, partitions}}, milliseconds_of(timeout)},
                  &broker::CreatePartitionsResponse::topics, "add partitions to topic " + topic, timeout);
  }

  Result<std::map<std::string, Settings>> topic_settings(std::span<const std::string> topics, Millis timeout) override {
    broker::DescribeConfigsRequest request;
    for (const std::string& topic : topics) request.resources.push_back({broker::ResourceType::kTopic, topic});
    std::map<std::string, Settings> found;
    WT_TRY(result_of(with_retries(timeout,
                                  [&](const Attempt& attempt) {
                                    const auto reply = ask_any(*engine_, request, attempt);
                                    const Answer<> whole =
                                        first_error(reply, &broker::DescribeConfigsResponse::resources);
                                    for (size_t at = 0; whole && at < reply->resources.size(); ++at) {
                                      Settings& own = found[reply->resources[at].name];
                                      for (const auto& config : reply->resources[at].configs) {
                                        if (config.value && config.source == broker::ConfigSource::kTopic)
                                          own[config.name] = *config.value;
                                      }
                                    }
                                    return whole;
                                  }),
                     "read topic settings"));
    return found;
  }

  Result<> set_topic_settings(const std::string& topic, const Settings& settings, Millis timeout) override {
    return change(broker::AlterConfigsRequest{{{broker::ResourceType::kTopic, topic, config_values(settings)}}},
                  &broker::AlterConfigsResponse::resources, "change the settings of topic " + topic, timeout);
  }

  Result<Offsets> list_offsets(const Offsets& times, Millis timeout) override {
    Offsets found;
    WT_TRY(result_of(
        ask_leaders<broker::ListOffsetsRequest>(
            times, timeout,
            [](int32_t index, int64_t time) {
              return broker::ListOffsetsRequest::Partition{.index = index, .timestamp = time};
            },
            [&](const TopicPartition& partition, const auto& answer) { found[partition] = answer.offset.value; }),
        "look up offsets"));
    return found;
  }

  Result<> delete_records_before(const TopicPartition& partition, int64_t offset, Millis timeout) override {
    return result_of(ask_leaders<broker::DeleteRecordsRequest>(
                         {{partition, offset}}, timeout,
                         [](int32_t index, int64_t before) {
                           return broker::DeleteRecordsRequest::Partition{index, broker::Offset(before)};
                         },
                         [](const TopicPartition& /*partition*/, const auto& /*answer*/) {}),
                     "trim topic " + partition.topic);
  }

  Result<std::vector<GroupSummary>> list_groups(Millis timeout) override {
    return result_of(with_retries(timeout,
                                  [&](const Attempt& attempt) -> Answer<std::vector<GroupSummary>> {
                                    const Answer<std::vector<NodeId>> nodes = find_brokers(attempt);
                                    if (!nodes) return std::unexpected(nodes.error());
                                    std::vector<GroupSummary> groups;
                                    for (const NodeId node : *nodes) {
                                      const auto reply =
                                          ask_broker(*engine_, node, broker::ListGroupsRequest{}, attempt);
                                      if (!reply || reply->error != ErrorCode::kNone)
                                        return std::unexpected(reply ? ApiError{reply->error} : reply.error());
                                      for (const auto& group : reply->groups) {
                                        if (group.protocol_type.empty() || group.protocol_type == "consumer")
                                          groups.push_back({group.id, group.state});
                                      }
                                    }
                                    return groups;
                                  }),
                     "list groups");
  }

  Result<GroupDescription> describe_group(const std::string& group, Millis timeout) override {
    const auto reply =
        ask_coordinator(*engine_, group, broker::DescribeGroupsRequest{{group}}, error_of_only_group, timeout);
    WT_TRY(group_change_result(reply, "describe group " + group));
    const broker::DescribeGroupsResponse::Group& found = reply->groups.front();
    const Answer<NodeId> coordinator = engine_->await<NodeId>(
        base::now() + timeout,
        [&cluster = engine_->cluster(), group](const auto& done) { done(cluster.coordinator_of(group)); });
    GroupDescription description{{group, found.state}, found.protocol, coordinator.value_or(broker::kNoNode).value};
    for (const auto& member : found.members) {
      description.members.push_back(
          {member.id, member.instance_id.value_or(""), member.client_id, member.client_host,
           decode_assignment(found.protocol_type == "consumer" ? member.assignment.bytes : "")});
    }
    return description;
  }

  Result<Commits> committed(const std::string& group, Millis timeout) override {
    return fetch_commits(*engine_, group, std::nullopt, timeout);
  }

  Result<> set_group_offsets(const std::string& group, const Offsets& offsets, Millis timeout) override {
    Commits commits;
    for (const auto& [partition, offset] : offsets) commits[partition].offset = offset;
    return group_change_result(
        ask_coordinator(*engine_, group, commit_request(group, {}, commits), commit_error, timeout),
        "move the offsets of group " + group);
  }

  Result<> delete_group(const std::string& group, Millis timeout) override {
    return group_change_result(
        ask_coordinator(*engine_, group, broker::DeleteGroupsRequest{{group}}, error_of_only_group, timeout),
        "delete group " + group);
  }

  Result<std::unique_ptr<Reader>> open_reader(const Offsets& starts, ReadOptions options) override {
    auto reader = std::make_unique<PartitionReader>(engine_, std::move(options));
    reader->add(starts);
    return reader;
  }

  Result<std::unique_ptr<BatchSender>> open_sender(OnReady on_ready) override {
    return open_produce_session(engine_, std::move(on_ready));
  }

  Result<std::unique_ptr<GroupMember>> join(GroupOptions options, const std::string& instance) override {
    return join_group(engine_, std::move(options), instance);
  }

 private:
  template <typename Response>
  static ErrorCode error_of_only_group(const Response& response) {
    return response.groups.size() == 1 ? response.groups.front().error : ErrorCode::kCorruptMessage;
  }

  Result<Reply<broker::MetadataRequest>> ask_metadata(std::optional<std::vector<broker::MetadataRequest::Topic>> topics,
                                                      Millis timeout) {
    const broker::MetadataRequest request{std::move(topics), false};
    return result_of(with_retries(timeout, [&](const Attempt& attempt) { return ask_any(*engine_, request, attempt); }),
                     "list topics");
  }

  /// Sends a request that changes the cluster's metadata. The response has a list of `items`, each with an error.
  template <typename Request>
  Result<> change(const Request& request, auto items, const std::string& action, Millis timeout) {
    return result_of(with_retries(timeout,
                                  [&](const Attempt& attempt) {
                                    return first_error(ask_any(*engine_, request, {attempt.deadline}, timeout), items);
                                  }),
                     action);
  }

  Answer<std::vector<NodeId>> find_brokers(const Attempt& attempt) {
    return engine_->await<std::vector<NodeId>>(attempt.deadline, [&cluster = engine_->cluster()](const auto& done) {
      cluster.refresh({}, [&cluster, done](const Answer<>& refreshed) {
        if (!refreshed) return done(std::unexpected(refreshed.error()));
        std::vector<NodeId> nodes;
        for (const auto& [node, address] : cluster.brokers()) nodes.push_back(node);
        done(std::move(nodes));
      });
    });
  }

  using ByLeader = std::map<NodeId, Offsets>;

  /// It asks the brokers only on a retry, or if a leader is not known.
  Answer<ByLeader> group_by_leader(const Offsets& partitions, const Attempt& attempt) {
    return engine_->await<ByLeader>(
        attempt.deadline, [&cluster = engine_->cluster(), partitions, attempt](const auto& done) {
          const auto sort = [&cluster, partitions]() -> Answer<ByLeader> {
            ByLeader sorted;
            for (const auto& entry : partitions) {
              const NodeId leader = cluster.leader_of(entry.first);
              if (leader != broker::kNoNode) {
                sorted[leader].insert(entry);
                continue;
              }
              const Cluster::Topic* topic = cluster.find_topic(entry.first.topic);
              if (topic == nullptr || entry.first.partition >= std::ssize(topic->leaders)) {
                return broker::reject(ErrorCode::kUnknownTopicOrPartition, "there is no partition {} of topic {}",
                                      entry.first.partition, entry.first.topic);
              }
              return broker::reject(ErrorCode::kLeaderNotAvailable, "partition {} of topic {} has no leader",
                                    entry.first.partition, entry.first.topic);
            }
            return sorted;
          };
          if (Answer<ByLeader> known = sort(); known && !attempt.is_retry) return done(std::move(known));
          std::set<std::string> topics;
          for (const auto& [partition, value] : partitions) topics.insert(partition.topic);
          cluster.refresh(topics, [sort, done](const Answer<>& refreshed) {
            done(refreshed ? sort() : std::unexpected(refreshed.error()));
          });
        });
  }

  /// Asks each partition's leader what `question` makes of its index and value, and gives each answer to `take`.
  template <typename Request>
  Answer<> ask_leaders(Offsets unanswered, Millis timeout, const auto& question, const auto& take) {
    return with_retries(timeout, [&](const Attempt& attempt) -> Answer<> {
      const Answer<ByLeader> leaders = group_by_leader(unanswered, attempt);
      if (!leaders) return std::unexpected(leaders.error());
      for (const auto& [leader, partitions] : *leaders) {
        Request request;
        for (const auto& [partition, value] : partitions) {
          partitions_in(request.topics, partition.topic).push_back(question(partition.partition, value));
        }
        if constexpr (requires { request.timeout_ms; }) request.timeout_ms = milliseconds_of(timeout);
        const auto reply = ask_broker(*engine_, leader, std::move(request), attempt);
        if (!reply) return std::unexpected(reply.error());
        for (const auto& [topic, answers] : reply->topics) {
          for (const auto& answer : answers) {
            if (answer.error != ErrorCode::kNone) return answer_of(answer.error);
            take({topic, answer.index}, answer);
            unanswered.erase({topic, answer.index});
          }
        }
      }
      return answer_of(unanswered.empty() ? ErrorCode::kNone : ErrorCode::kCorruptMessage);
    });
  }

  const std::shared_ptr<Engine> engine_;
};

}  // namespace

Result<std::shared_ptr<Backend>> make_backend(ClusterOptions options) {
  WT_ASSIGN(auto engine, Engine::start(std::move(options)));
  return make_backend(std::move(engine));
}

std::shared_ptr<Backend> make_backend(std::shared_ptr<Engine> engine) {
  return std::make_shared<NativeBackend>(std::move(engine));
}

}  // namespace stream::native
