#include "broker/handlers/api.h"

#include <algorithm>

#include "broker/handlers/forwarding.h"
#include "broker/protocol/cluster_messages.h"
#include "broker/security/login.h"

namespace broker {

std::span<const Api* const> served_apis() {
  static constexpr const Api* kApis[] = {&kProduceApi,
                                         &kFetchApi,
                                         &kListOffsetsApi,
                                         &kMetadataApi,
                                         &kOffsetCommitApi,
                                         &kOffsetFetchApi,
                                         &kFindCoordinatorApi,
                                         &kJoinGroupApi,
                                         &kHeartbeatApi,
                                         &kLeaveGroupApi,
                                         &kSyncGroupApi,
                                         &kDescribeGroupsApi,
                                         &kListGroupsApi,
                                         &kSaslHandshakeApi,
                                         &kApiVersionsApi,
                                         &kCreateTopicsApi,
                                         &kDeleteTopicsApi,
                                         &kDeleteRecordsApi,
                                         &kInitProducerIdApi,
                                         &kOffsetForLeaderEpochApi,
                                         &kAddPartitionsToTxnApi,
                                         &kAddOffsetsToTxnApi,
                                         &kEndTxnApi,
                                         &kWriteTxnMarkersApi,
                                         &kTxnOffsetCommitApi,
                                         &kDescribeAclsApi,
                                         &kCreateAclsApi,
                                         &kDeleteAclsApi,
                                         &kDescribeConfigsApi,
                                         &kAlterConfigsApi,
                                         &kDescribeLogDirsApi,
                                         &kSaslAuthenticateApi,
                                         &kCreatePartitionsApi,
                                         &kDeleteGroupsApi,
                                         &kElectLeadersApi,
                                         &kIncrementalAlterConfigsApi,
                                         &kAlterPartitionReassignmentsApi,
                                         &kListPartitionReassignmentsApi,
                                         &kOffsetDeleteApi,
                                         &kDescribeClientQuotasApi,
                                         &kAlterClientQuotasApi,
                                         &kDescribeUserScramCredentialsApi,
                                         &kAlterUserScramCredentialsApi,
                                         &kDescribeQuorumApi,
                                         &kDescribeClusterApi,
                                         &kDescribeProducersApi,
                                         &kDescribeTransactionsApi,
                                         &kListTransactionsApi,
                                         &kConsumerGroupHeartbeatApi,
                                         &kConsumerGroupDescribeApi};
  return kApis;
}

namespace {

/// Reads the header, and has `serve` deal with the body.
template <typename Serve>
void open_request(std::string_view request, Call call, const Serve& serve) {
  const std::shared_ptr<ReplySlot>& slot = call.slot;
  int16_t key = -1;
  Decoder header(request, 0, false);
  header(key, call.version, call.correlation_id, call.client_id);
  if (!header.ok()) return slot->disconnect("a request's header is malformed");

  const auto found = std::ranges::find(served_apis(), key, [](const Api* api) { return api->spec.key; });
  if (found == served_apis().end()) return slot->disconnect(fmt::format("API {} is not served", key));
  const ApiSpec& spec = (*found)->spec;
  const bool negotiates = key == ApiVersionsRequest::kApi.key;
  if (call.version < spec.min_version || call.version > spec.max_version) {
    if (!negotiates) {
      return slot->disconnect(fmt::format("API {} is served in versions {} to {}, not {}", key, spec.min_version,
                                          spec.max_version, call.version));
    }
    call.version = 0;
    return call.reply(ApiVersionsResponse{ErrorCode::kUnsupportedVersion, {{key, spec.min_version, spec.max_version}}});
  }

  call.flexible = call.version >= spec.first_flexible_version;
  call.flexible_header = call.flexible && !negotiates;
  // Bytes after the last field are ignored, since librdkafka 2.0 sends some with ListGroups.
  Decoder body(header.rest(), call.version, call.flexible);
  body.skip_tagged_fields();
  if (!serve(**found, call, body)) {
    slot->disconnect(fmt::format("a request for API {} in version {} is malformed or past a limit", key, call.version));
  }
}

void take_bare_token(Login& login, std::string_view token, const controller::Access& access, ReplySlot& slot) {
  const Answer<std::string> answer = login.take(token, access);
  if (!answer) return slot.send({});
  std::string frame;
  base::append_be(frame, static_cast<int32_t>(answer->size()));
  slot.send({{frame + *answer}});
}

}  // namespace

void dispatch(Services& services, std::string_view request, const std::shared_ptr<Login>& login,
              const std::shared_ptr<ReplySlot>& slot) {
  const controller::Access& access = services.metadata.access();
  if (login->expects_bare_token()) return take_bare_token(*login, request, access, *slot);
  login->check_certificate(access);
  if (login->is_revoked(access)) return slot->disconnect("its user has been deleted, or has a new password");
  open_request(
      request,
      {.caller = login->caller(), .access = login->is_required() ? &access : nullptr, .slot = slot, .login = login},
      [&](const Api& api, const Call& call, Decoder& body) {
        if (!login->is_admitted() && &api != &kApiVersionsApi && &api != &kSaslHandshakeApi &&
            &api != &kSaslAuthenticateApi) {
          slot->disconnect(
              "it has not logged in. Fix: give the client SASL settings, or create the user that its certificate "
              "names");
        } else if (api.serve != nullptr) {
          return api.serve(services, call, body);
        } else {
          forward(services, std::string(request), call);
        }
        return true;
      });
}

void dispatch_to_controller(const ControllerServices& controller, std::string_view request,
                            const std::optional<controller::Caller>& caller, const std::shared_ptr<ReplySlot>& slot) {
  open_request(request,
               {.caller = caller.value_or(controller::Caller()),
                .access = caller ? &controller.metadata.access() : nullptr,
                .slot = slot},
               [&](const Api& api, const Call& call, Decoder& body) {
                 return api.decide != nullptr && api.decide(controller, call, body);
               });
}

}  // namespace broker
