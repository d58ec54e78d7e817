#include <set>

#include "broker/groups/coordinator.h"
#include "broker/handlers/api.h"
#include "broker/replication/replicator.h"

namespace broker {
namespace {

using AskedGroup = BatchedOffsetFetchRequest::Group;
using FetchedOffsets = std::vector<PerTopic<OffsetFetchResponse::Partition>>;

std::vector<PerTopic<int32_t>> partitions_of(const GroupCoordinator::Offsets& offsets) {
  std::vector<PerTopic<int32_t>> topics;
  for (const auto& [partition, offset] : offsets) {
    if (topics.empty() || topics.back().name != partition.topic) topics.push_back({partition.topic});
    topics.back().partitions.push_back(partition.partition);
  }
  return topics;
}

/// With an `error`, each partition that was asked for has that.
FetchedOffsets fetch_offsets(Services& services, const Call& call, const AskedGroup& asked, bool require_stable,
                             ErrorCode error) {
  GroupCoordinator::Offsets offsets;
  std::set<TopicPartition> unstable;
  if (error == ErrorCode::kNone) offsets = services.groups.offsets_of(asked.id);
  if (error == ErrorCode::kNone && require_stable) unstable = services.groups.unstable_partitions_of(asked.id);
  const auto is_hidden = [&](const TopicPartition& partition) {
    return !call.check_topic(Operation::kDescribe, partition.topic);
  };
  std::erase_if(offsets, [&](const auto& entry) { return is_hidden(entry.first); });
  std::erase_if(unstable, is_hidden);
  for (const TopicPartition& partition : unstable) offsets[partition] = {kNoOffset};

  FetchedOffsets fetched;
  std::set<std::pair<std::string_view, int32_t>> answered;
  for (const auto& [topic, indexes] : asked.topics ? *asked.topics : partitions_of(offsets)) {
    fetched.push_back({topic});
    const ErrorCode own = error != ErrorCode::kNone ? error : code_of(call.check_topic(Operation::kDescribe, topic));
    for (const int32_t index : indexes) {
      if (!answered.emplace(topic, index).second) continue;
      const auto found = offsets.find({topic, index});
      const CommittedOffset& committed = found == offsets.end() ? CommittedOffset{kNoOffset} : found->second;
      fetched.back().partitions.push_back({index, committed.offset, committed.leader_epoch, committed.metadata,
                                           unstable.contains({topic, index}) ? ErrorCode::kUnstableOffsetCommit : own});
    }
  }
  return fetched;
}

/// Calls `done`, perhaps at once, with whether the caller can be given the group's offsets right then.
void admit_fetch(Services& services, const Call& call, const AskedGroup& asked,
                 const std::function<void(ErrorCode)>& done) {
  if (!call.check_group(Operation::kDescribe, asked.id)) return done(ErrorCode::kGroupAuthorizationFailed);
  const auto check = [&groups = services.groups, id = asked.id,
                      claim = MemberClaim{asked.member_epoch, asked.member_id.value_or("")}] {
    return groups.check_fetch(id, claim);
  };
  if (const ErrorCode error = check(); error != ErrorCode::kNone) return done(error);
  Partition& partition = *services.replicas.find(kOffsetsTopic, offsets_partition_of(asked.id));
  if (!partition.replicated()) return done(ErrorCode::kNone);
  // A coordinator that has been deposed without knowing it would give offsets that have since moved on.
  services.replicator.confirm(partition, base::Seconds(3), [check, done](bool confirmed) {
    done(confirmed ? check() : ErrorCode::kNotCoordinator);
  });
}

void handle_one(Services& services, const Call& call, OffsetFetchRequest& request) {
  const AskedGroup asked{.id = std::move(request.group_id), .topics = std::move(request.topics)};
  admit_fetch(services, call, asked, [&services, call, asked, stable = request.require_stable](ErrorCode error) {
    call.reply(OffsetFetchResponse{.topics = fetch_offsets(services, call, asked, stable, error), .error = error});
  });
}

void handle_batch(Services& services, const Call& call, BatchedOffsetFetchRequest& request) {
  const auto pending = std::make_shared<PendingResponse<BatchedOffsetFetchResponse>>(call);
  pending->response.groups.reserve(request.groups.size());
  std::set<std::string_view> answered;
  for (const AskedGroup& asked : request.groups) {
    if (!answered.insert(asked.id).second) continue;
    BatchedOffsetFetchResponse::Group& answer = pending->response.groups.emplace_back();
    answer.id = asked.id;
    pending->expect_part();
    admit_fetch(services, call, asked,
                [&services, call, asked, stable = request.require_stable, pending, &answer](ErrorCode error) {
                  answer.error = error;
                  if (error == ErrorCode::kNone) answer.topics = fetch_offsets(services, call, asked, stable, error);
                  pending->finish_part();
                });
  }
  pending->finish_part();
}

bool serve_either_shape(Services& services, const Call& call, Decoder& body) {
  return call.version <= OffsetFetchRequest::kApi.max_version
             ? decode_and_handle<OffsetFetchRequest, handle_one>(services, call, body)
             : decode_and_handle<BatchedOffsetFetchRequest, handle_batch>(services, call, body);
}

}  // namespace

const Api kOffsetFetchApi{
    {OffsetFetchRequest::kApi.key, OffsetFetchRequest::kApi.min_version, BatchedOffsetFetchRequest::kApi.max_version,
     OffsetFetchRequest::kApi.first_flexible_version},
    serve_either_shape};

}  // namespace broker
