#pragma once

#include "stream/client/group_member.h"
#include "stream/native/engine.h"

namespace stream::native {

/// The native GroupMember: a Membership on the loop's thread, and a reader of its partitions on the caller's.
std::unique_ptr<GroupMember> join_group(std::shared_ptr<Engine> engine, GroupOptions options,
                                        const std::string& instance);

/// Of these partitions, or else of all.
base::Result<Commits> fetch_commits(Engine& engine, const std::string& group,
                                    std::optional<std::span<const TopicPartition>> partitions, base::Millis timeout);

}  // namespace stream::native
