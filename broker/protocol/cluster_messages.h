#pragma once

#include "broker/ids.h"
#include "broker/protocol/codec.h"
#include "broker/protocol/errors.h"

/// The messages by which a client finds its way around the cluster.
namespace broker {

struct ApiVersionsResponse {
  struct Api {
    int16_t key = 0;
    int16_t min_version = 0;
    int16_t max_version = 0;
    void fields(auto& io) { io(key, min_version, max_version); }
  };
  struct SupportedFeature {
    std::string name;
    int16_t min_level = 0;
    int16_t max_level = 0;
    void fields(auto& io) { io(name, min_level, max_level); }
  };
  struct FinalizedFeature {
    std::string name;
    int16_t level = 0;
    void fields(auto& io) { io(name, level, level); }
  };
  ErrorCode error{};
  std::vector<Api> apis;
  int32_t throttle_time_ms = 0;
  std::vector<SupportedFeature> supported_features;
  int64_t features_epoch = -1;
  std::vector<FinalizedFeature> finalized_features;

  void fields(auto& io) {
    io(error, apis);
    io.since(1, throttle_time_ms);
  }
  void tagged_fields(auto& io) const {
    features_epoch < 0 ? io.tagged() : io.tagged(supported_features, features_epoch, finalized_features);
  }
};

struct ApiVersionsRequest {
  static constexpr ApiSpec kApi{18, 0, 4, 3};
  using Response = ApiVersionsResponse;

  std::string software_name;
  std::string software_version;

  void fields(auto& io) { io.since(3, software_name, software_version); }
};

struct MetadataResponse {
  struct Broker {
    NodeId id;
    std::string host;
    int32_t port = 0;
    std::optional<std::string> rack;

    void fields(auto& io) {
      io(id, host, port);
      io.since(1, rack);
    }
  };
  struct Partition {
    ErrorCode error{};
    int32_t index = 0;
    NodeId leader;
    LeaderEpoch leader_epoch = kNoLeaderEpoch;
    std::vector<NodeId> replicas;
    std::vector<NodeId> in_sync;
    std::vector<NodeId> offline;

    void fields(auto& io) {
      io(error, index, leader);
      io.since(7, leader_epoch);
      io(replicas, in_sync);
      io.since(5, offline);
    }
  };
  struct Topic {
    ErrorCode error{};
    std::optional<std::string> name;  ///< Null only with an error, for a topic that was asked for by id.
    Uuid id;
    bool internal = false;
    std::vector<Partition> partitions;
    int32_t authorized_operations = kOperationsNotReported;

    void fields(auto& io) {
      io(error, name);
      io.since(10, id);
      io.since(1, internal);
      io(partitions);
      io.since(8, authorized_operations);
    }
  };
  int32_t throttle_time_ms = 0;
  std::vector<Broker> brokers;
  std::optional<std::string> cluster_id;
  NodeId controller_id{-1};
  std::vector<Topic> topics;
  int32_t authorized_operations = kOperationsNotReported;

  void fields(auto& io) {
    io.since(3, throttle_time_ms);
    io(brokers);
    io.since(2, cluster_id);
    io.since(1, controller_id);
    io(topics);
    io.between(8, 10, authorized_operations);
  }
};

struct MetadataRequest {
  static constexpr ApiSpec kApi{3, 0, 12, 9};
  using Response = MetadataResponse;

  struct Topic {
    Uuid id;  ///< From version 12 on, this takes the place of the name unless it is zero.
    std::string name;

    void fields(auto& io) {
      io.since(10, id);
      io(name);
    }
  };
  std::optional<std::vector<Topic>> topics;  ///< Null asks for all, and in version 0 so does an empty list.
  bool allow_auto_creation = true;
  bool include_cluster_operations = false;
  bool include_topic_operations = false;

  void fields(auto& io) {
    io(topics);
    io.since(4, allow_auto_creation);
    io.between(8, 10, include_cluster_operations);
    io.since(8, include_topic_operations);
  }
};

struct FindCoordinatorResponse {
  int32_t throttle_time_ms = 0;
  ErrorCode error{};
  std::optional<std::string> message;
  NodeId node_id{-1};
  std::string host;
  int32_t port = -1;

  void fields(auto& io) {
    io.since(1, throttle_time_ms);
    io(error);
    io.since(1, message);
    io(node_id, host, port);
  }
};

struct FindCoordinatorRequest {
  static constexpr ApiSpec kApi{10, 0, 3, 3};
  using Response = FindCoordinatorResponse;

  enum class KeyType : int8_t { kGroup = 0, kTransaction = 1 };

  std::string key;
  KeyType key_type = KeyType::kGroup;

  void fields(auto& io) {
    io(key);
    io.since(1, key_type);
  }
};

}  // namespace broker
