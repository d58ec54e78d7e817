#include <set>

#include "base/logging/log.h"
#include "broker/handlers/api.h"
#include "broker/protocol/record_messages.h"
#include "broker/replication/replicator.h"

namespace broker {
namespace {

constexpr base::Millis kShortWait{400};
constexpr base::Millis kLongWait{3000};

base::Result<std::optional<TimedOffset>> look_up(Partition& partition, int64_t timestamp, Isolation isolation) {
  const Offset end =
      isolation == Isolation::kReadCommitted ? partition.last_stable_offset() : partition.high_watermark();
  switch (timestamp) {
    case ListOffsetsRequest::kEarliest:
      return TimedOffset{partition.log().start_offset()};
    case ListOffsetsRequest::kLatest:
      return TimedOffset{end};
    case ListOffsetsRequest::kMaxTimestamp:
      return partition.log().find_max_timestamp(end);
    default:
      return partition.log().find_time(timestamp, end);
  }
}

void fill(Partition& partition, int64_t timestamp, Isolation isolation, ListOffsetsResponse::Partition& answer) {
  const auto found = look_up(partition, timestamp, isolation);
  if (!found) {
    base::log_error("Cannot look up an offset: {}", found.error().text());
    partition.suspect(found.error());
    answer.error = ErrorCode::kStorageError;
  } else if (*found) {
    answer.offset = (*found)->offset;
    answer.old_style_offsets = {answer.offset};
    answer.timestamp = (*found)->timestamp;
    answer.leader_epoch = partition.log().epochs().epoch_at(answer.offset);
  }
}

/// Removes repeated partitions from the request, and gives those that were repeated.
std::set<TopicPartition> take_repeats(ListOffsetsRequest& request) {
  std::set<TopicPartition> seen;
  std::set<TopicPartition> repeated;
  for (auto& topic : request.topics) {
    std::erase_if(topic.partitions, [&](const auto& asked) {
      if (seen.insert({topic.name, asked.index}).second) return false;
      repeated.insert({topic.name, asked.index});
      return true;
    });
  }
  return repeated;
}

void handle(Services& services, const Call& call, ListOffsetsRequest& request) {
  const auto pending = std::make_shared<PendingResponse<ListOffsetsResponse>>(call);
  // Other clients expect the high watermark even from a leader that cannot confirm its leadership, as in Kafka.
  const bool exact = call.client_id.starts_with("waltide");
  const std::set<TopicPartition> repeated = take_repeats(request);
  const int64_t lowest = call.version >= 7 ? ListOffsetsRequest::kMaxTimestamp : ListOffsetsRequest::kEarliest;
  for_each_partition(request.topics, pending->response.topics, [&](const auto& topic, const auto& asked, auto& answer) {
    if (asked.timestamp < lowest) answer.error = ErrorCode::kUnsupportedVersion;
    if (repeated.contains({topic, asked.index})) answer.error = ErrorCode::kInvalidRequest;
    if (!call.check_topic(Operation::kDescribe, topic)) answer.error = ErrorCode::kTopicAuthorizationFailed;
    if (answer.error != ErrorCode::kNone) return;
    const Answer<Partition*> found = services.replicas.leader_of(topic, asked.index, asked.current_leader_epoch);
    answer.error = code_of(found);
    if (!found) return;
    Partition& partition = **found;
    if (asked.timestamp == ListOffsetsRequest::kEarliest ||
        (asked.timestamp != ListOffsetsRequest::kLatest && partition.has_current_watermark())) {
      return fill(partition, asked.timestamp, request.isolation_level, answer);
    }
    // A writer that asks where its dead predecessor stopped needs an offset that includes the records still being
    // replicated, from a leader that has confirmed that it still leads.
    pending->expect_part();
    services.replicator.confirm(partition, exact ? kLongWait : kShortWait,
                                [pending, held = partition.shared_from_this(), exact, timestamp = asked.timestamp,
                                 isolation = request.isolation_level, &answer](bool confirmed) {
                                  if (confirmed || (!exact && held->has_current_watermark() && held->is_readable())) {
                                    fill(*held, timestamp, isolation, answer);
                                  } else {
                                    answer.error = held->log().failure() ? ErrorCode::kStorageError
                                                                         : ErrorCode::kLeaderNotAvailable;
                                  }
                                  pending->finish_part();
                                });
  });
  pending->finish_part();
}

}  // namespace

const Api kListOffsetsApi = api_of<ListOffsetsRequest, handle>();

}  // namespace broker
