#pragma once

#include "broker/groups/group.h"
#include "broker/handlers/call.h"

namespace broker {

inline JoiningClient joining_client(const Call& call) {
  return {.client_id = call.client_id,
          .client_host = "/" + call.caller.host,
          .caller = call.access == nullptr ? std::nullopt : std::optional(call.caller)};
}

}  // namespace broker
