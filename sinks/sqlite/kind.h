#pragma once

#include "sinks/kind.h"

namespace sinks::sqlite {

/// The kind of a sink that has the key `sqlite`.
const Kind& kind();

}  // namespace sinks::sqlite
