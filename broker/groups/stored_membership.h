#pragma once

#include <variant>

#include "broker/groups/consumer/stored_consumer_group.h"
#include "broker/groups/stored_group.h"

namespace broker {

/// A record of a group's membership. Both protocols keep the group's own under one key, so its last value says which
/// protocol the group has.
struct MembershipRecord {
  std::optional<MemberKey> member;  ///< Nothing for the group's own record.
  /// The first kind is a tombstone.
  std::variant<std::monostate, StoredGroup, StoredConsumerGroup, MemberProfile, MemberOwnership> value;
};

/// What a group's records add up to.
struct StoredMembership {
  std::variant<std::monostate, StoredGroup, StoredConsumerGroup> group;
  std::map<std::string, StoredConsumer> consumers;

  void apply(MembershipRecord record) {
    std::visit(
        [&]<typename Value>(Value& value) {
          if constexpr (std::same_as<Value, MemberProfile>) {
            consumers[record.member.value().member_id].profile = std::move(value);
          } else if constexpr (std::same_as<Value, MemberOwnership>) {
            consumers[record.member.value().member_id].ownership = std::move(value);
          } else if (record.member) {
            consumers.erase(record.member->member_id);
          } else {
            group = std::move(value);
          }
        },
        record.value);
  }
};

}  // namespace broker
