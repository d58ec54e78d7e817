#include "broker/handlers/admin.h"

#include "base/text/text.h"
#include "broker/groups/offsets_topic.h"

namespace broker {
namespace {

ErrorCode code_for(controller::Refusal::Kind kind) {
  using Kind = controller::Refusal::Kind;
  switch (kind) {
    case Kind::kInvalidName:
      return ErrorCode::kInvalidTopic;
    case Kind::kInvalidPartitions:
      return ErrorCode::kInvalidPartitions;
    case Kind::kInvalidReplicationFactor:
      return ErrorCode::kInvalidReplicationFactor;
    case Kind::kInvalidAssignment:
      return ErrorCode::kInvalidReplicaAssignment;
    case Kind::kInvalidConfig:
      return ErrorCode::kInvalidConfig;
    case Kind::kTopicExists:
      return ErrorCode::kTopicAlreadyExists;
    case Kind::kUnknownTopic:
      return ErrorCode::kUnknownTopicOrPartition;
    case Kind::kRepeated:
    case Kind::kInvalidRequest:
      return ErrorCode::kInvalidRequest;
    case Kind::kForbidden:
    case Kind::kRetired:
      return ErrorCode::kPolicyViolation;
    case Kind::kNotLeader:
    case Kind::kUncertain:
    case Kind::kNotYet:
      return ErrorCode::kNotController;
    case Kind::kStorageFailed:
      return ErrorCode::kStorageError;
    case Kind::kNotMoving:
      return ErrorCode::kNoReassignmentInProgress;
    case Kind::kElectionNotNeeded:
      return ErrorCode::kElectionNotNeeded;
    case Kind::kPreferredNotInSync:
      return ErrorCode::kPreferredLeaderNotAvailable;
    case Kind::kNoLiveReplica:
      return ErrorCode::kEligibleLeadersNotAvailable;
  }
  return ErrorCode::kUnknownServerError;
}

}  // namespace

ConfigType wire_type(controller::TopicSetting::Type type) {
  using Type = controller::TopicSetting::Type;
  switch (type) {
    case Type::kBoolean:
      return ConfigType::kBoolean;
    case Type::kInt:
      return ConfigType::kInt;
    case Type::kLong:
      return ConfigType::kLong;
    case Type::kRatio:
      return ConfigType::kDouble;
    case Type::kWordList:
    case Type::kReplicaList:
      return ConfigType::kList;
    case Type::kWord:
      break;
  }
  return ConfigType::kString;
}

ApiError to_api_error(const controller::Refusal& refusal) { return {code_for(refusal.kind), refusal.message}; }

Answer<> check_acl_right(const Call& call, Operation operation) {
  if (call.access == nullptr)
    return reject(ErrorCode::kSecurityDisabled, "Authentication is off, so there are no ACLs.");
  return call.check_cluster(operation);
}

Answer<> check_config_right(const Call& call, Operation operation, ResourceType type, const std::string& name) {
  return type == ResourceType::kTopic ? call.check_topic(operation, name) : call.check_cluster(operation);
}

Answer<> check_not_internal(const std::string& topic) {
  if (is_internal_topic(topic)) return reject(ErrorCode::kInvalidRequest, "Only the broker manages {}.", topic);
  return {};
}

Answer<const controller::TopicInfo*> find_configurable(const controller::Metadata& metadata, ResourceType type,
                                                       const std::string& name) {
  if (type != ResourceType::kTopic) return reject(ErrorCode::kInvalidRequest, "Only topics and brokers have settings.");
  if (Answer<> allowed = check_not_internal(name); !allowed) return std::unexpected(allowed.error());
  if (const controller::TopicInfo* topic = metadata.find_topic(name)) return topic;
  return reject(ErrorCode::kUnknownTopicOrPartition, "There is no topic '{}'.", name);
}

Answer<controller::ConfigOverrides> to_overrides(const std::vector<ConfigValue>& values) {
  controller::ConfigOverrides overrides;
  for (const auto& [name, value] : values) {
    if (!value) return reject(ErrorCode::kInvalidConfig, "Setting '{}' has no value. Give one, or leave it out.", name);
    overrides[name] = *value;
  }
  return overrides;
}

std::vector<DescribeConfigsResponse::Config> describe_settings(const controller::TopicInfo& topic) {
  const controller::ConfigOverrides& overrides = topic.config;
  std::vector<DescribeConfigsResponse::Config> settings;
  for (const controller::TopicSetting& setting : controller::topic_settings()) {
    const bool overridden = overrides.contains(setting.name);
    if (setting.name == controller::kSyncSetting && !overridden) continue;
    const std::string fallback = default_of(setting, topic.partitions.front().factor());
    DescribeConfigsResponse::Config config{
        .name = std::string(setting.name),
        .value = overridden ? std::string(controller::value_of(setting, overrides)) : fallback,
        .source = overridden ? ConfigSource::kTopic : ConfigSource::kDefault,
        .type = wire_type(setting.type)};
    if (overridden) config.synonyms.push_back({config.name, config.value, ConfigSource::kTopic});
    if (!setting.broker_name.empty()) {
      config.synonyms.push_back({std::string(setting.broker_name), fallback, ConfigSource::kDefault});
    }
    settings.push_back(std::move(config));
  }
  return settings;
}

}  // namespace broker
