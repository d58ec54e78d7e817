#pragma once

#include "sinks/kind.h"

namespace sinks::webhook {

/// The kind of a sink that has the key `webhook`.
const Kind& kind();

}  // namespace sinks::webhook
