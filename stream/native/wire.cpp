#include "stream/native/wire.h"

#include <map>

#include "broker/protocol/admin_messages.h"
#include "broker/protocol/cluster_messages.h"
#include "broker/protocol/group_messages.h"
#include "broker/protocol/record_messages.h"
#include "broker/protocol/security_messages.h"
#include "broker/protocol/transaction_messages.h"
#include "stream/client/broker_trouble.h"
#include "stream/client/errors.h"

namespace stream::native {
namespace {

/// For a broker that sends no message of its own.
std::string code_text(ErrorCode code) {
  using enum ErrorCode;
  switch (code) {
    case kUnknownTopicOrPartition:
      return "there is no such topic or partition";
    case kLeaderNotAvailable:
    case kNotLeaderOrFollower:
      return "a partition has no leader";
    case kCoordinatorLoadInProgress:
    case kCoordinatorNotAvailable:
    case kNotCoordinator:
      return "the group has no coordinator";
    case kRequestTimedOut:
      return "the request timed out";
    case kNotEnoughReplicas:
    case kNotEnoughReplicasAfterAppend:
      return "a partition has too few replicas in sync";
    case kStorageError:
      return "a broker's disk has failed, or is full";
    case kIllegalGeneration:
    case kUnknownMemberId:
    case kRebalanceInProgress:
      return "the group is rebalancing, or has gone on without this member";
    case kFencedInstanceId:
      return "another process has joined under the same instance name";
    case kInconsistentGroupProtocol:
      return "its members use another assignor";
    default:
      return fmt::format("Kafka error {}", std::to_underlying(code));
  }
}

}  // namespace

int16_t version_of(const broker::ApiSpec& api) {
  using namespace broker;  // NOLINT(google-build-using-namespace): for the list below.
  static const std::map<int16_t, int16_t> kVersions = {
      {AlterConfigsRequest::kApi.key, 2},      {ApiVersionsRequest::kApi.key, 0},
      {CreatePartitionsRequest::kApi.key, 3},  {CreateTopicsRequest::kApi.key, 7},
      {DeleteGroupsRequest::kApi.key, 2},      {DeleteRecordsRequest::kApi.key, 2},
      {DeleteTopicsRequest::kApi.key, 5},      {DescribeConfigsRequest::kApi.key, 4},
      {DescribeGroupsRequest::kApi.key, 5},    {FetchRequest::kApi.key, 12},
      {FindCoordinatorRequest::kApi.key, 3},   {HeartbeatRequest::kApi.key, 4},
      {InitProducerIdRequest::kApi.key, 4},    {JoinGroupRequest::kApi.key, 7},
      {LeaveGroupRequest::kApi.key, 4},        {ListGroupsRequest::kApi.key, 4},
      {ListOffsetsRequest::kApi.key, 7},       {MetadataRequest::kApi.key, 11},
      {OffsetCommitRequest::kApi.key, 8},      {OffsetFetchRequest::kApi.key, 7},
      {ProduceRequest::kApi.key, 9},           {SaslAuthenticateRequest::kApi.key, 2},
      {SaslHandshakeRequest::kApi.key, 1},     {SyncGroupRequest::kApi.key, 5},
      {DescribeProducersRequest::kApi.key, 0}, {DescribeTransactionsRequest::kApi.key, 0},
      {ListTransactionsRequest::kApi.key, 0},  {WriteTxnMarkersRequest::kApi.key, 1},
  };
  return kVersions.at(api.key);
}

Answer<> answer_of(ErrorCode code, const std::optional<std::string>& message) {
  if (code == ErrorCode::kNone) return {};
  return std::unexpected(ApiError{code, message.value_or("")});
}

bool is_coordinator_error(ErrorCode code) {
  using enum ErrorCode;
  return code == kNetworkError || code == kCoordinatorLoadInProgress || code == kCoordinatorNotAvailable ||
         code == kNotCoordinator || code == kRequestTimedOut;
}

bool is_retriable(ErrorCode code) {
  using enum ErrorCode;
  return is_coordinator_error(code) || code == kUnknownTopicOrPartition || code == kLeaderNotAvailable ||
         code == kNotLeaderOrFollower || code == kNotEnoughReplicas || code == kNotEnoughReplicasAfterAppend ||
         code == kNotController || code == kStorageError || code == kFencedLeaderEpoch || code == kUnknownLeaderEpoch;
}

base::Failure failure(const ApiError& error, std::string_view action) {
  if (error.code == kNetworkError && error.message.empty()) return no_answer(action);
  const bool is_symptom = is_retriable(error.code) && error.code != ErrorCode::kUnknownTopicOrPartition;
  if (auto fault = is_symptom && error.message.empty() ? find_own_node_fault() : std::nullopt)
    return base::within(*std::move(fault), "cannot {}: {}", action, code_text(error.code));
  return base::Failure(
      {is_permanent(error.code) ? base::ErrorKind::kPermanent : base::ErrorKind::kTransient,
       fmt::format("cannot {}: {}", action, error.message.empty() ? code_text(error.code) : error.message)});
}

}  // namespace stream::native
