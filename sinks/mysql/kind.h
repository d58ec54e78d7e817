#pragma once

#include "sinks/kind.h"

namespace sinks::mysql {

/// The kind of a sink that has the key `mysql`.
const Kind& kind();

}  // namespace sinks::mysql
