#pragma once

#include <span>
#include <string_view>

#include "broker/handlers/call.h"
#include "broker/ids.h"
#include "controller/metadata/refusal.h"

namespace base {
class Scheduler;
}
namespace controller {
class Metadata;
class Proposal;
namespace raft {
class Raft;
}
}  // namespace controller

namespace broker {

class ControllerLink;
class FetchSessionCache;
class GroupCoordinator;
class ProducerIds;
class Replicas;
class Replicator;
class TransactionCoordinator;
class TransactionParticipant;

/// What handlers work with. It outlives every call.
struct Services {
  NodeId self;
  bool auto_create_topics = false;
  base::Scheduler& scheduler;
  const controller::Metadata& metadata;
  ControllerLink& link;
  Replicas& replicas;
  Replicator& replicator;
  GroupCoordinator& groups;
  ProducerIds& producer_ids;
  TransactionCoordinator& transactions;
  TransactionParticipant& participant;
  FetchSessionCache& fetch_sessions;
  int32_t default_partitions = 1;
};

/// Controller::change(), or a stand-in that refuses.
using ChangeMetadata = std::function<void(std::function<void(controller::Proposal&)> decide,
                                          std::function<void(const controller::Decided<>&)> done)>;

/// What the handlers on the active controller work with.
struct ControllerServices {
  ChangeMetadata change;
  const controller::Metadata& metadata;
  const controller::raft::Raft* raft = nullptr;  ///< Null if no controller could be reached.
};

/// An API is served by the broker that gets the request, or else by the active controller. If it has both, the
/// broker forwards it.
struct Api {
  ApiSpec spec;
  /// False if the body is malformed.
  bool (*serve)(Services& services, const Call& call, Decoder& body) = nullptr;
  bool (*decide)(const ControllerServices& controller, const Call& call, Decoder& body) = nullptr;
};

template <typename Request, auto handle, typename Context>
bool decode_and_handle(Context& context, const Call& call, Decoder& body) {
  Request request;
  body(request);
  if (body.ok()) handle(context, call, request);
  return body.ok();
}

/// Makes an Api of a handler. Records in the request view the connection's buffer, and last only until it returns.
template <typename Request, void (*handle)(Services&, const Call&, Request&)>
constexpr Api api_of() {
  return {.spec = Request::kApi, .serve = decode_and_handle<Request, handle, Services>};
}

template <typename Request, void (*handle)(const ControllerServices&, const Call&, Request&)>
constexpr Api controller_api_of() {
  return {.spec = Request::kApi, .decide = decode_and_handle<Request, handle, const ControllerServices>};
}

/// Each is defined in the file that is named after its API.
extern const Api kProduceApi, kFetchApi, kListOffsetsApi, kMetadataApi, kOffsetCommitApi, kOffsetFetchApi,
    kFindCoordinatorApi, kJoinGroupApi, kHeartbeatApi, kLeaveGroupApi, kSyncGroupApi, kDescribeGroupsApi,
    kListGroupsApi, kApiVersionsApi, kCreateTopicsApi, kDeleteTopicsApi, kDeleteRecordsApi, kInitProducerIdApi,
    kOffsetForLeaderEpochApi, kDescribeConfigsApi, kAlterConfigsApi, kCreatePartitionsApi, kDeleteGroupsApi,
    kIncrementalAlterConfigsApi, kDescribeAclsApi, kDescribeLogDirsApi, kElectLeadersApi,
    kAlterPartitionReassignmentsApi, kListPartitionReassignmentsApi, kOffsetDeleteApi, kDescribeQuorumApi,
    kDescribeClusterApi, kAddPartitionsToTxnApi, kAddOffsetsToTxnApi, kEndTxnApi, kWriteTxnMarkersApi,
    kTxnOffsetCommitApi, kDescribeProducersApi, kDescribeTransactionsApi, kListTransactionsApi, kSaslHandshakeApi,
    kSaslAuthenticateApi, kCreateAclsApi, kDeleteAclsApi, kDescribeUserScramCredentialsApi,
    kAlterUserScramCredentialsApi;
extern const Api kDescribeClientQuotasApi, kAlterClientQuotasApi, kConsumerGroupHeartbeatApi, kConsumerGroupDescribeApi;

std::span<const Api* const> served_apis();

/// Serves one request, given without its size. The outcome goes to `slot`, at once or later.
void dispatch(Services& services, std::string_view request, const std::shared_ptr<Login>& login,
              const std::shared_ptr<ReplySlot>& slot);

/// Serves a request that a broker has forwarded.
void dispatch_to_controller(const ControllerServices& controller, std::string_view request,
                            const std::optional<controller::Caller>& caller, const std::shared_ptr<ReplySlot>& slot);

}  // namespace broker
