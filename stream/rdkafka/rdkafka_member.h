#pragma once

#include "stream/client/group_member.h"
#include "stream/rdkafka/handle.h"

namespace stream::rdkafka {

/// A GroupMember with a handle of its own, since a handle can be in only one group.
base::Result<std::unique_ptr<GroupMember>> join_group(const Endpoint& endpoint, GroupOptions options,
                                                      const std::string& instance);

}  // namespace stream::rdkafka
