#pragma once

namespace app {

/// As in 0.1.0.
const char* version();

}  // namespace app
