#pragma once

#include "sinks/kind.h"

namespace sinks::email {

/// The kind of a sink that has the key `email`.
const Kind& kind();

}  // namespace sinks::email
