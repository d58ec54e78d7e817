#pragma once

#include "broker/protocol/group_messages.h"
#include "stream/client/types.h"
#include "stream/native/wire.h"

/// The requests about a group's offsets, which its members and others make alike. No I/O.
namespace stream::native {

/// For Cluster::send_to_coordinator().
template <typename Response>
ErrorCode own_error(const Response& response) {
  return response.error;
}

broker::OffsetCommitRequest commit_request(const std::string& group, broker::MemberClaim claim, const Commits& commits);
/// That of the first partition that has one.
ErrorCode commit_error(const broker::OffsetCommitResponse& response);

/// Leaves out the partitions that have no offset.
Answer<Commits> commits_in(const broker::OffsetFetchResponse& response);

}  // namespace stream::native
