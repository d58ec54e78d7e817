#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker/groups/consumer/assignors.h"
#include "broker/protocol/group_messages.h"

/// What the offsets topic holds of a consumer group. Each member has records of its own, so that a change costs the
/// same in a group of any size. A change to any of these needs a new format version.
namespace broker {

struct StoredConsumerGroup {
  int32_t epoch = 0;

  void fields(auto& io) { io(epoch); }
};

/// What a member has said of itself, which may be large and seldom changes.
struct MemberProfile {
  /// Of a member that speaks the classic protocol.
  struct Classic {
    int32_t session_timeout_ms = 0;
    std::vector<GroupProtocol> protocols;

    bool operator==(const Classic&) const = default;
    void fields(auto& io) { io(session_timeout_ms, protocols); }
  };
  std::optional<std::string> instance_id;
  std::optional<std::string> rack;
  std::string client_id;
  std::string client_host;
  int32_t rebalance_timeout_ms = 0;
  Subscription subscription;
  std::optional<std::string> assignor;
  std::optional<Classic> classic;

  bool operator==(const MemberProfile&) const = default;
  void fields(auto& io) {
    io(instance_id, rack, client_id, client_host, rebalance_timeout_ms, subscription, assignor, classic);
  }
};

/// What a member holds, and is to hold.
struct MemberOwnership {
  /// With the member's epoch when it was given each.
  using Held = std::map<PartitionKey, int32_t>;

  int32_t epoch = 0;
  int32_t previous_epoch = 0;
  bool is_away = false;  ///< It is static, and has left for a while.
  Held assigned;
  Held revoking;  ///< It has been told to give these up, and has not said that it has.
  Partitions target;

  void fields(auto& io) { io(epoch, previous_epoch, is_away, assigned, revoking, target); }
};

struct StoredConsumer {
  MemberProfile profile;
  MemberOwnership ownership;
};

/// Names one of a member's two records.
struct MemberKey {
  enum class Part : uint8_t { kProfile, kOwnership };

  std::string member_id;
  Part part = Part::kProfile;

  auto operator<=>(const MemberKey&) const = default;
  void fields(auto& io) { io(member_id, part); }
};

}  // namespace broker
