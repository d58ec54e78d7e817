#pragma once

#include <optional>

#include "sinks/email/server.h"
#include "sinks/hook/failed_attempt.h"

namespace sinks::email {

/// Classifies the end of an SMTP exchange with `server`: nothing if every recipient was reached, or if a probe passed.
/// `reply` must have its `mail`. No I/O.
std::optional<hook::FailedAttempt> failure_of_exchange(base::HttpReply reply, const Server& server);

}  // namespace sinks::email
