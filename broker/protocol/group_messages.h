#pragma once

#include "broker/ids.h"
#include "broker/protocol/codec.h"
#include "broker/protocol/errors.h"

/// The messages of consumer groups and their offsets.
namespace broker {

/// Who claims to be speaking, in the form that several requests begin with.
struct MemberClaim {
  int32_t generation = -1;  ///< In a consumer group, the member's epoch.
  std::string member_id;
  std::optional<std::string> instance_id;
};

/// The refusal of a commit, for requests that are older than the consumer protocol's errors.
inline ErrorCode as_classic_error(ErrorCode error) {
  const bool is_new = error == ErrorCode::kStaleMemberEpoch || error == ErrorCode::kGroupIdNotFound;
  return is_new ? ErrorCode::kIllegalGeneration : error;
}

/// A way of assigning partitions that a member supports, and what it tells the leader under it.
struct GroupProtocol {
  std::string name;
  Blob metadata;

  bool operator==(const GroupProtocol&) const = default;
  void fields(auto& io) { io(name, metadata); }
};

struct JoinGroupResponse {
  struct Member {
    std::string id;
    std::optional<std::string> instance_id;
    Blob metadata;

    void fields(auto& io) {
      io(id);
      io.since(5, instance_id);
      io(metadata);
    }
  };
  int32_t throttle_time_ms = 0;
  ErrorCode error{};
  int32_t generation = -1;
  std::optional<std::string> protocol_type;
  std::string protocol;
  std::string leader;
  std::string member_id;
  std::vector<Member> members;  ///< Only for the leader.

  void fields(auto& io) {
    io.since(2, throttle_time_ms);
    io(error, generation);
    io.since(7, protocol_type);
    io(protocol, leader, member_id, members);
  }
};

struct JoinGroupRequest {
  static constexpr ApiSpec kApi{11, 0, 7, 6};
  using Response = JoinGroupResponse;

  std::string group_id;
  int32_t session_timeout_ms = 0;
  int32_t rebalance_timeout_ms = -1;
  std::string member_id;
  std::optional<std::string> instance_id;
  std::string protocol_type;
  std::vector<GroupProtocol> protocols;

  void fields(auto& io) {
    io(group_id, session_timeout_ms);
    io.since(1, rebalance_timeout_ms);
    io(member_id);
    io.since(5, instance_id);
    io(protocol_type, protocols);
  }
};

struct SyncGroupResponse {
  int32_t throttle_time_ms = 0;
  ErrorCode error{};
  std::optional<std::string> protocol_type;
  std::optional<std::string> protocol;
  Blob assignment;

  void fields(auto& io) {
    io.since(1, throttle_time_ms);
    io(error);
    io.since(5, protocol_type, protocol);
    io(assignment);
  }
};

struct SyncGroupRequest {
  static constexpr ApiSpec kApi{14, 0, 5, 4};
  using Response = SyncGroupResponse;

  struct Assignment {
    std::string member_id;
    Blob assignment;
    void fields(auto& io) { io(member_id, assignment); }
  };
  std::string group_id;
  MemberClaim claim;
  std::optional<std::string> protocol_type;
  std::optional<std::string> protocol;
  std::vector<Assignment> assignments;

  void fields(auto& io) {
    io(group_id, claim.generation, claim.member_id);
    io.since(3, claim.instance_id);
    io.since(5, protocol_type, protocol);
    io(assignments);
  }
};

struct HeartbeatResponse {
  int32_t throttle_time_ms = 0;
  ErrorCode error{};

  void fields(auto& io) {
    io.since(1, throttle_time_ms);
    io(error);
  }
};

struct HeartbeatRequest {
  static constexpr ApiSpec kApi{12, 0, 4, 4};
  using Response = HeartbeatResponse;

  std::string group_id;
  MemberClaim claim;

  void fields(auto& io) {
    io(group_id, claim.generation, claim.member_id);
    io.since(3, claim.instance_id);
  }
};

struct LeaveGroupResponse {
  struct Member {
    std::string id;
    std::optional<std::string> instance_id;
    ErrorCode error{};
    void fields(auto& io) { io(id, instance_id, error); }
  };
  int32_t throttle_time_ms = 0;
  ErrorCode error{};
  std::vector<Member> members;

  void fields(auto& io) {
    io.since(1, throttle_time_ms);
    io(error);
    io.since(3, members);
  }
};

struct LeaveGroupRequest {
  static constexpr ApiSpec kApi{13, 0, 4, 4};
  using Response = LeaveGroupResponse;

  struct Member {
    std::string id;
    std::optional<std::string> instance_id;
    void fields(auto& io) { io(id, instance_id); }
  };
  std::string group_id;
  std::string member_id;
  std::vector<Member> members;

  void fields(auto& io) {
    io(group_id);
    io.until(2, member_id);
    io.since(3, members);
  }
};

struct OffsetCommitResponse {
  struct Partition {
    int32_t index = 0;
    ErrorCode error{};
    void fields(auto& io) { io(index, error); }
  };
  int32_t throttle_time_ms = 0;
  std::vector<PerTopic<Partition>> topics;

  void fields(auto& io) {
    io.since(3, throttle_time_ms);
    io(topics);
  }
};

struct OffsetCommitRequest {
  static constexpr ApiSpec kApi{8, 2, 9, 8};
  using Response = OffsetCommitResponse;

  struct Partition {
    int32_t index = 0;
    Offset offset;
    LeaderEpoch leader_epoch = kNoLeaderEpoch;
    std::string metadata;

    void fields(auto& io) {
      io(index, offset);
      io.since(6, leader_epoch);
      io(metadata);
    }
  };
  std::string group_id;
  MemberClaim claim;
  int64_t retention_time_ms = -1;
  std::vector<PerTopic<Partition>> topics;

  void fields(auto& io) {
    io(group_id, claim.generation, claim.member_id);
    io.since(7, claim.instance_id);
    io.until(4, retention_time_ms);
    io(topics);
  }
};

struct OffsetFetchResponse {
  struct Partition {
    int32_t index = 0;
    Offset offset = kNoOffset;
    LeaderEpoch leader_epoch = kNoLeaderEpoch;
    std::string metadata;
    ErrorCode error{};

    void fields(auto& io) {
      io(index, offset);
      io.since(5, leader_epoch);
      io(metadata, error);
    }
  };
  int32_t throttle_time_ms = 0;
  std::vector<PerTopic<Partition>> topics;
  ErrorCode error{};

  void fields(auto& io) {
    io.since(3, throttle_time_ms);
    io(topics);
    io.since(2, error);
  }
};

struct OffsetFetchRequest {
  static constexpr ApiSpec kApi{9, 1, 7, 6};
  using Response = OffsetFetchResponse;

  std::string group_id;
  std::optional<std::vector<PerTopic<int32_t>>> topics;  ///< Null asks for all.
  bool require_stable = false;

  void fields(auto& io) {
    io(group_id, topics);
    io.since(7, require_stable);
  }
};

struct OffsetDeleteResponse {
  ErrorCode error{};
  int32_t throttle_time_ms = 0;
  std::vector<PerTopic<OffsetCommitResponse::Partition>> topics;

  void fields(auto& io) { io(error, throttle_time_ms, topics); }
};

struct OffsetDeleteRequest {
  static constexpr ApiSpec kApi{47, 0, 0, INT16_MAX};
  using Response = OffsetDeleteResponse;

  struct Partition {
    int32_t index = 0;
    void fields(auto& io) { io(index); }
  };
  std::string group_id;
  std::vector<PerTopic<Partition>> topics;

  void fields(auto& io) { io(group_id, topics); }
};

struct DescribeGroupsResponse {
  struct Member {
    std::string id;
    std::optional<std::string> instance_id;
    std::string client_id;
    std::string client_host;
    Blob metadata;
    Blob assignment;

    void fields(auto& io) {
      io(id);
      io.since(4, instance_id);
      io(client_id, client_host, metadata, assignment);
    }
  };
  struct Group {
    ErrorCode error{};
    std::string id;
    std::string state;
    std::string protocol_type;
    std::string protocol;
    std::vector<Member> members;
    int32_t authorized_operations = kOperationsNotReported;

    void fields(auto& io) {
      io(error, id, state, protocol_type, protocol, members);
      io.since(3, authorized_operations);
    }
  };
  int32_t throttle_time_ms = 0;
  std::vector<Group> groups;

  void fields(auto& io) {
    io.since(1, throttle_time_ms);
    io(groups);
  }
};

struct DescribeGroupsRequest {
  static constexpr ApiSpec kApi{15, 0, 5, 5};
  using Response = DescribeGroupsResponse;

  std::vector<std::string> groups;
  bool include_operations = false;

  void fields(auto& io) {
    io(groups);
    io.since(3, include_operations);
  }
};

struct ListGroupsResponse {
  struct Group {
    std::string id;
    std::string protocol_type;
    std::string state;
    std::string type;  ///< classic or consumer.

    void fields(auto& io) {
      io(id, protocol_type);
      io.since(4, state);
      io.since(5, type);
    }
  };
  int32_t throttle_time_ms = 0;
  ErrorCode error{};
  std::vector<Group> groups;

  void fields(auto& io) {
    io.since(1, throttle_time_ms);
    io(error, groups);
  }
};

struct ListGroupsRequest {
  static constexpr ApiSpec kApi{16, 0, 5, 3};
  using Response = ListGroupsResponse;

  std::vector<std::string> states;
  std::vector<std::string> types;

  void fields(auto& io) {
    io.since(4, states);
    io.since(5, types);
  }
};

struct DeleteGroupsResponse {
  struct Group {
    std::string id;
    ErrorCode error{};
    void fields(auto& io) { io(id, error); }
  };
  int32_t throttle_time_ms = 0;
  std::vector<Group> groups;

  void fields(auto& io) { io(throttle_time_ms, groups); }
};

struct DeleteGroupsRequest {
  static constexpr ApiSpec kApi{42, 0, 2, 2};
  using Response = DeleteGroupsResponse;

  std::vector<std::string> groups;

  void fields(auto& io) { io(groups); }
};

}  // namespace broker
