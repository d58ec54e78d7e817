#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker/ids.h"
#include "broker/protocol/group_messages.h"

/// What the offsets topic holds of a group. A change to any of these needs a new format version.
namespace broker {

struct StoredMember {
  std::string id;
  std::optional<std::string> instance_id;
  std::string client_id;
  std::string client_host;
  int32_t session_timeout_ms = 0;
  int32_t rebalance_timeout_ms = 0;
  std::vector<GroupProtocol> protocols;
  Blob assignment;

  void fields(auto& io) {
    io(id, instance_id, client_id, client_host, session_timeout_ms, rebalance_timeout_ms, protocols, assignment);
  }
};

struct StoredGroup {
  int32_t generation = 0;
  std::string protocol_type;
  std::string protocol;
  std::string leader;
  std::vector<StoredMember> members;

  void fields(auto& io) { io(generation, protocol_type, protocol, leader, members); }
};

struct CommittedOffset {
  Offset offset;
  LeaderEpoch leader_epoch = kNoLeaderEpoch;
  std::string metadata;
  Uuid topic_id;  ///< The offset means nothing in a later topic of the same name.

  void fields(auto& io) { io(offset, leader_epoch, metadata, topic_id); }
};

}  // namespace broker
