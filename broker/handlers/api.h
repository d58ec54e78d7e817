#pragma once

#include <span>
#include <string_view>

#include "broker/handlers/call.h"
#include "broker/ids.h"

namespace base {
class Scheduler;
}
namespace controller {
class Controller;
}

namespace broker {

class GroupCoordinator;
class ProducerIds;
class Replicas;

/// What handlers work with. It outlives every call.
struct Services {
  NodeId self;
  bool auto_create_topics = false;
  base::Scheduler& scheduler;
  controller::Controller& controller;
  Replicas& replicas;
  GroupCoordinator& groups;
  ProducerIds& producer_ids;
};

struct Api {
  ApiSpec spec;
  /// False if the body is malformed.
  bool (*serve)(Services& services, const Call& call, Decoder& body);
};

/// Makes an Api of a handler. Records in the request view the connection's buffer, and last only until it returns.
template <typename Request, void (*handle)(Services&, const Call&, Request&)>
constexpr Api api_of() {
  return {Request::kApi, [](Services& services, const Call& call, Decoder& body) {
            Request request;
            body(request);
            if (body.ok()) handle(services, call, request);
            return body.ok();
          }};
}

/// Each is defined in the file of its name.
extern const Api kProduceApi, kFetchApi, kListOffsetsApi, kMetadataApi, kOffsetCommitApi, kOffsetFetchApi,
    kFindCoordinatorApi, kJoinGroupApi, kHeartbeatApi, kLeaveGroupApi, kSyncGroupApi, kDescribeGroupsApi,
    kListGroupsApi, kApiVersionsApi, kCreateTopicsApi, kDeleteTopicsApi, kDeleteRecordsApi, kInitProducerIdApi,
    kOffsetForLeaderEpochApi, kDescribeConfigsApi, kAlterConfigsApi, kCreatePartitionsApi, kDeleteGroupsApi,
    kIncrementalAlterConfigsApi;

std::span<const Api* const> served_apis();

/// Serves one request, given without its size. The outcome goes to `slot`, at once or later.
void dispatch(Services& services, std::string_view request, const std::string& client_host,
              const std::shared_ptr<ReplySlot>& slot);

}  // namespace broker
