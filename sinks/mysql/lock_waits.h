#pragma once

#include "sinks/database/session_wait.h"
#include "sinks/mysql/url.h"

namespace sinks::mysql {

/// For the session with that connection id.
database::InspectSession session_inspector(Url url, uint64_t session);

}  // namespace sinks::mysql
