#pragma once

#include <stop_token>

namespace app {

/// Turns SIGTERM, SIGINT and SIGHUP into a stop request. A second one ends the process at once, which loses nothing.
/// Call it once, before any other thread starts.
std::stop_token stop_on_signal();

}  // namespace app
