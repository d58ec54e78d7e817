#pragma once

#include "sinks/kind.h"

namespace sinks::slack {

/// The kind of a sink that has the key `slack`.
const Kind& kind();

}  // namespace sinks::slack
