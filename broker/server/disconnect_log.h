#pragma once

#include <string_view>

namespace broker {

/// Logs why a connection is closed, within a ration, since those that are turned away come back at once. Thread-safe.
void log_disconnect(std::string_view direction, std::string_view peer, std::string_view reason);

}  // namespace broker
