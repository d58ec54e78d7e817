#pragma once

#include <string_view>

namespace broker {

/// Logs why a connection is closed. It is rate-limited, since rejected clients reconnect at once. Thread-safe.
void log_disconnect(std::string_view direction, std::string_view peer, std::string_view reason);

}  // namespace broker
