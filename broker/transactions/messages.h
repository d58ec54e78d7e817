#pragma once

#include <string>
#include <variant>
#include <vector>

#include "broker/log/marker.h"

/// What transaction coordinators and the leaders of partitions say to each other, from version 2 of the cluster
/// protocol on. Any message may be lost, late or repeated.
namespace broker {

/// Asks whether a producer may begin to write to some partitions.
struct AdmissionRequest {
  uint64_t id = 0;
  std::string transactional_id;
  ProducerEpoch producer;
  bool adds = false;  ///< The producer leaves it to leaders to add partitions to its transaction.
  std::vector<PartitionKey> partitions;

  void fields(auto& io) { io(id, transactional_id, producer, adds, partitions); }
};

/// Asks to abort the transaction that a producer has open in `partition`, if it is among those that `state_partition`
/// of the transactions topic holds.
struct AbortRequest {
  uint64_t id = 0;
  int32_t state_partition = 0;
  ProducerEpoch producer;
  PartitionKey partition;

  void fields(auto& io) { io(id, state_partition, producer, partition); }
};

struct CoordinatorReply {
  uint64_t id = 0;
  ErrorCode error{};
  int64_t transaction = 0;              ///< Marker::transaction of the one that is ongoing.
  std::vector<PartitionKey> not_added;  ///< Sorted.

  void fields(auto& io) { io(id, error, transaction, not_added); }
};

struct MarkerRequest {
  std::string transactional_id;
  Marker marker;
  std::vector<PartitionKey> partitions;

  void fields(auto& io) { io(transactional_id, marker, partitions); }
};

struct MarkerReply {
  std::string transactional_id;
  Marker marker;
  std::vector<PartitionKey> committed;  ///< The partitions whose high watermark has passed the marker.

  void fields(auto& io) { io(transactional_id, marker, committed); }
};

using TransactionMessage = std::variant<AdmissionRequest, AbortRequest, CoordinatorReply, MarkerRequest, MarkerReply>;

}  // namespace broker
