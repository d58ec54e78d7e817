#include "broker/handlers/broker_settings.h"

#include <fmt/format.h>

#include "base/net/address.h"
#include "base/text/text.h"
#include "broker/groups/coordinator.h"
#include "broker/transactions/coordinator.h"

namespace broker {
namespace {

using Config = DescribeConfigsResponse::Config;
using controller::Metadata;
using enum ConfigType;

/// Kafka throttles a reassignment on the leader and the follower, for each broker. Here all of these settings mean the
/// cluster's one rate.
constexpr std::string_view kRateSettings[] = {"follower.replication.throttled.rate",
                                              "leader.replication.throttled.rate"};
/// Throttles moves between a broker's log directories, and a broker here has only one. It is accepted because Kafka's
/// reassignment tool clears it after each reassignment.
constexpr std::string_view kFolderRateSetting = "replica.alter.log.dirs.io.max.bytes.per.second";

Config setting(std::string_view name, ConfigType type, const auto& value, ConfigSource source) {
  Config config{.name = std::string(name),
                .value = fmt::format("{}", value),
                .read_only = source != ConfigSource::kCluster,
                .source = source,
                .type = type};
  config.synonyms.push_back({config.name, config.value, source});
  return config;
}

}  // namespace

std::vector<Config> describe_cluster_settings(const Metadata& metadata) {
  std::vector<Config> settings;
  if (metadata.copy_rate() == Metadata::kDefaultCopyRate) return settings;
  for (const std::string_view name : kRateSettings) {
    settings.push_back(setting(name, kLong, metadata.copy_rate(), ConfigSource::kCluster));
  }
  return settings;
}

std::vector<Config> describe_broker(const Services& services) {
  std::vector<Config> settings = describe_cluster_settings(services.metadata);
  const auto given = [&](std::string_view name, ConfigType type, const auto& value) {
    settings.push_back(setting(name, type, value, ConfigSource::kStaticBroker));
  };
  const auto fixed = [&](std::string_view name, ConfigType type, const auto& value) {
    settings.push_back(setting(name, type, value, ConfigSource::kDefault));
  };
  const controller::BrokerInfo& self = *services.metadata.find_broker(services.self);
  given("advertised.listeners", kList, "PLAINTEXT://" + base::Address{self.host, self.port}.text());
  given("auto.create.topics.enable", kBoolean, services.auto_create_topics);
  given("broker.id", kInt, services.self);
  given("node.id", kInt, services.self);
  given("log.dirs", kList, services.replicas.data_folder());
  if (self.rack) given("broker.rack", kString, *self.rack);

  const int64_t replicas = controller::default_replication_factor(services.metadata);
  fixed("default.replication.factor", kInt, replicas);
  fixed("delete.topic.enable", kBoolean, true);
  fixed("group.initial.rebalance.delay.ms", kInt, 0);
  fixed("group.max.session.timeout.ms", kInt, Group::kMaxSessionTimeout.count());
  fixed("group.min.session.timeout.ms", kInt, GroupCoordinator::kMinSessionTimeoutMs);
  // Web UIs choose their calls by this. It names the release of Kafka whose versions of the APIs are served.
  fixed("inter.broker.protocol.version", kString, "2.8");
  fixed("log.retention.ms", kLong, controller::TopicConfig::from({}).retention_ms);
  settings.push_back(setting("num.partitions", kInt, services.default_partitions,
                             services.default_partitions == 1 ? ConfigSource::kDefault : ConfigSource::kStaticBroker));
  fixed("offsets.topic.num.partitions", kInt, kOffsetsPartitions);
  given("transaction.max.timeout.ms", kInt, services.transactions.options().max_timeout.count());
  fixed("transaction.state.log.num.partitions", kInt, kTransactionsPartitions);
  fixed("transactional.id.expiration.ms", kInt, services.transactions.options().id_retention.count());
  for (const controller::TopicSetting& each : controller::topic_settings()) {
    if (!each.broker_name.empty()) fixed(each.broker_name, wire_type(each.type), default_of(each, replicas));
  }
  std::ranges::sort(settings, {}, &Config::name);
  return settings;
}

Answer<> set_broker_setting(controller::Proposal& proposal, const std::string& broker, const std::string& name,
                            const std::optional<std::string>& value) {
  const std::optional<int32_t> id = base::parse_number<int32_t>(broker);
  if (!broker.empty() && (!id || proposal.metadata().find_broker(NodeId(*id)) == nullptr)) {
    return reject(ErrorCode::kInvalidRequest, "There is no broker '{}'.", base::abbreviate(broker, 100));
  }
  if (name == kFolderRateSetting) return {};
  if (std::ranges::count(kRateSettings, name) == 0) {
    return reject(ErrorCode::kInvalidRequest,
                  "A broker's {} cannot be changed while it runs. Change a topic's settings, or the node's flags.",
                  base::abbreviate(name, 100));
  }
  const std::optional<int64_t> rate = value ? base::parse_number<int64_t>(*value) : Metadata::kDefaultCopyRate;
  if (!rate || *rate < 1) return reject(ErrorCode::kInvalidConfig, "Give {} as bytes a second, from 1 up.", name);
  // Capped so that the byte allowance that is computed from the rate cannot overflow.
  proposal.set_copy_rate(std::min(*rate, int64_t{1} << 40));
  return {};
}

}  // namespace broker
