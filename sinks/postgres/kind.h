#pragma once

#include "sinks/kind.h"

namespace sinks::postgres {

/// The kind of a sink that has the key `postgres`.
const sinks::Kind& kind();

}  // namespace sinks::postgres
