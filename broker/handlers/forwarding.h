#pragma once

#include "broker/cluster/controller_link.h"
#include "broker/handlers/api.h"

/// Kafka's requests on their way from a node to the active controller.
namespace broker {

/// Has the controller answer `call`, under its caller's rights. `request` is without its size.
void forward(Services& services, std::string request, const Call& call);

/// In the form that forward() takes.
template <typename Request>
std::string encode_request(const Request& request, int16_t version, int32_t correlation_id) {
  Encoder encoder(version, version >= Request::kApi.first_flexible_version);
  encoder(Request::kApi.key, version, correlation_id);
  encoder.classic_string("");
  encoder.end_tagged_fields();
  encoder(request);
  return std::move(encoder).finish().at(0).bytes.substr(sizeof(int32_t));
}

/// What it means when the controller makes nothing of a request that is well formed.
controller::Refusal controller_is_older();

/// Sends the controller a request of this node's own, which needs no rights.
template <typename Request>
void ask_controller(ControllerLink& link, const Request& request,
                    std::function<void(const controller::Decided<typename Request::Response>&)> done) {
  constexpr int16_t kVersion = Request::kApi.max_version;
  link.ask(controller::Forward{encode_request(request, kVersion, 0)},
           [done = std::move(done)](const controller::Decided<std::string>& frame) {
             if (!frame) return done(std::unexpected(frame.error()));
             Decoder decoder(*frame, kVersion, kVersion >= Request::kApi.first_flexible_version);
             decoder.lift_limits();
             int32_t size = 0;
             int32_t correlation_id = 0;
             decoder(size, correlation_id);
             decoder.skip_tagged_fields();
             typename Request::Response response;
             decoder(response);
             decoder.ok() ? done(response) : done(std::unexpected(controller_is_older()));
           });
}

/// Creates those of the topics that can be created, with this broker's default number of partitions.
void create_automatic_topics(Services& services, const std::vector<std::string>& names, std::function<void()> done);

}  // namespace broker
