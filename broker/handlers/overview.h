#pragma once

#include <vector>

#include "broker/handlers/api.h"
#include "controller/metadata/records.h"

/// What the handlers that describe the cluster share.
namespace broker {

/// Every operation that applies to each kind of resource, as the bits that Kafka numbers them by.
inline constexpr int32_t kTopicOperations = 0b1101'1111'1000;
inline constexpr int32_t kGroupOperations = 0b1101'0100'1000;
inline constexpr int32_t kClusterOperations = 0b1'1111'1010'0000;

/// The brokers that a client may be sent to.
std::vector<const controller::BrokerInfo*> reachable_brokers(const Services& services);
/// The broker that clients are told is the controller.
NodeId controller_for_clients(const Services& services);

/// Every partition, in the shape in which a request names some.
std::vector<PerTopic<int32_t>> all_partitions(const controller::Metadata& metadata);
/// Null if there is none.
const controller::PartitionInfo* find_partition(const controller::Metadata& metadata, const std::string& topic,
                                                int32_t index);

}  // namespace broker
