#include "stream/native/group_requests.h"

namespace stream::native {

broker::OffsetCommitRequest commit_request(const std::string& group, broker::MemberClaim claim,
                                           const Commits& commits) {
  broker::OffsetCommitRequest request{group, std::move(claim)};
  for (const auto& [partition, committed] : commits) {
    partitions_in(request.topics, partition.topic)
        .push_back(
            {.index = partition.partition, .offset = broker::Offset(committed.offset), .metadata = committed.metadata});
  }
  return request;
}

ErrorCode commit_error(const broker::OffsetCommitResponse& response) {
  for (const auto& topic : response.topics) {
    for (const auto& partition : topic.partitions) {
      if (partition.error != ErrorCode::kNone) return partition.error;
    }
  }
  return ErrorCode::kNone;
}

Answer<Commits> commits_in(const broker::OffsetFetchResponse& response) {
  Commits commits;
  for (const auto& [topic, partitions] : response.topics) {
    for (const auto& partition : partitions) {
      if (partition.error != ErrorCode::kNone) return std::unexpected(ApiError{partition.error});
      if (partition.offset.value >= 0) commits[{topic, partition.index}] = {partition.offset.value, partition.metadata};
    }
  }
  return commits;
}

}  // namespace stream::native
