#pragma once

#include "sinks/database/session_wait.h"

namespace sinks::postgres {

/// For the session with that process id, on the one server that `url` names.
database::InspectSession session_inspector(std::string url, int pid);

}  // namespace sinks::postgres
