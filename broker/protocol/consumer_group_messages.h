#pragma once

#include "broker/protocol/group_messages.h"

/// The messages of the consumer protocol (KIP-848), in which the broker assigns the partitions.
namespace broker {

struct PartitionsOfTopic {
  Uuid topic_id;
  std::vector<int32_t> partitions;

  void fields(auto& io) { io(topic_id, partitions); }
};

struct ConsumerGroupHeartbeatResponse {
  struct Assignment {
    std::vector<PartitionsOfTopic> topics;
    void fields(auto& io) { io(topics); }
  };
  int32_t throttle_time_ms = 0;
  ErrorCode error{};
  std::optional<std::string> message;
  std::optional<std::string> member_id;
  int32_t member_epoch = 0;
  int32_t heartbeat_interval_ms = 0;
  std::optional<Assignment> assignment;  ///< Null if the member knows it.

  void fields(auto& io) {
    io(throttle_time_ms, error, message, member_id, member_epoch, heartbeat_interval_ms, assignment);
  }
};

/// A field that is null, or -1, has not changed since the member's last heartbeat.
struct ConsumerGroupHeartbeatRequest {
  static constexpr ApiSpec kApi{68, 0, 1, 0};
  using Response = ConsumerGroupHeartbeatResponse;

  static constexpr int32_t kJoinEpoch = 0;
  static constexpr int32_t kLeaveEpoch = -1;
  static constexpr int32_t kStaticLeaveEpoch = -2;  ///< The member means to return, and its place is kept.

  std::string group_id;
  std::string member_id;
  int32_t member_epoch = kJoinEpoch;
  std::optional<std::string> instance_id;
  std::optional<std::string> rack;
  int32_t rebalance_timeout_ms = -1;
  std::optional<std::vector<std::string>> topics;
  std::optional<std::string> regex;
  std::optional<std::string> assignor;
  std::optional<std::vector<PartitionsOfTopic>> owned;

  void fields(auto& io) {
    io(group_id, member_id, member_epoch, instance_id, rack, rebalance_timeout_ms, topics);
    io.since(1, regex);
    io(assignor, owned);
  }
};

struct ConsumerGroupDescribeResponse {
  enum class MemberType : int8_t { kUnknown = -1, kClassic = 0, kConsumer = 1 };

  struct Topic {
    Uuid id;
    std::string name;
    std::vector<int32_t> partitions;
    void fields(auto& io) { io(id, name, partitions); }
  };
  struct Assignment {
    std::vector<Topic> topics;
    void fields(auto& io) { io(topics); }
  };
  struct Member {
    std::string id;
    std::optional<std::string> instance_id;
    std::optional<std::string> rack;
    int32_t epoch = 0;
    std::string client_id;
    std::string client_host;
    std::vector<std::string> topics;
    std::optional<std::string> regex;
    Assignment assignment;
    Assignment target;
    MemberType type = MemberType::kUnknown;

    void fields(auto& io) {
      io(id, instance_id, rack, epoch, client_id, client_host, topics, regex, assignment, target);
      io.since(1, type);
    }
  };
  struct Group {
    ErrorCode error{};
    std::optional<std::string> message;
    std::string id;
    std::string state;
    int32_t epoch = 0;
    int32_t assignment_epoch = 0;
    std::string assignor;
    std::vector<Member> members;
    int32_t authorized_operations = kOperationsNotReported;

    void fields(auto& io) {
      io(error, message, id, state, epoch, assignment_epoch, assignor, members, authorized_operations);
    }
  };
  int32_t throttle_time_ms = 0;
  std::vector<Group> groups;

  void fields(auto& io) { io(throttle_time_ms, groups); }
};

struct ConsumerGroupDescribeRequest {
  static constexpr ApiSpec kApi{69, 0, 1, 0};
  using Response = ConsumerGroupDescribeResponse;

  std::vector<std::string> groups;
  bool include_operations = false;

  void fields(auto& io) { io(groups, include_operations); }
};

struct BatchedOffsetFetchResponse {
  struct Group {
    std::string id;
    std::vector<PerTopic<OffsetFetchResponse::Partition>> topics;
    ErrorCode error{};
    void fields(auto& io) { io(id, topics, error); }
  };
  int32_t throttle_time_ms = 0;
  std::vector<Group> groups;

  void fields(auto& io) { io(throttle_time_ms, groups); }
};

/// The later versions of OffsetFetch, which have another shape.
struct BatchedOffsetFetchRequest {
  static constexpr ApiSpec kApi{9, 8, 9, 6};
  using Response = BatchedOffsetFetchResponse;

  struct Group {
    std::string id;
    std::optional<std::string> member_id;
    int32_t member_epoch = -1;
    std::optional<std::vector<PerTopic<int32_t>>> topics;  ///< Null asks for all.

    void fields(auto& io) {
      io(id);
      io.since(9, member_id, member_epoch);
      io(topics);
    }
  };
  std::vector<Group> groups;
  bool require_stable = false;

  void fields(auto& io) { io(groups, require_stable); }
};

}  // namespace broker
