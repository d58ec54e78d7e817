#include "broker/handlers/forwarding.h"

#include "broker/protocol/admin_messages.h"

namespace broker {

controller::Refusal controller_is_older() {
  return {controller::Refusal::Kind::kForbidden,
          "The active controller runs a release that is too old for this. Upgrade every node first."};
}

void forward(Services& services, std::string request, const Call& call) {
  const auto asked = std::make_shared<const controller::Forward>(
      std::move(request), call.access == nullptr ? std::nullopt : std::optional(call.caller));
  services.link.ask(*asked, [&services, asked, slot = call.slot](const controller::Decided<std::string>& response) {
    if (response && !response->empty()) return slot->send({{*response}});
    // The handler is run with a stand-in that refuses, since only it can put the error in its response, or detect a
    // malformed request.
    const controller::Refusal refusal = response ? controller_is_older() : response.error();
    dispatch_to_controller(
        {[&](const auto& /*decide*/, const auto& done) { done(std::unexpected(refusal)); }, services.metadata},
        asked->request, asked->caller, slot);
  });
}

void create_automatic_topics(Services& services, const std::vector<std::string>& names, std::function<void()> done) {
  CreateTopicsRequest request;
  for (const std::string& name : names) request.topics.push_back({name, services.default_partitions});
  ask_controller(services.link, request, [done = std::move(done)](const auto& /*outcome*/) { done(); });
}

}  // namespace broker
