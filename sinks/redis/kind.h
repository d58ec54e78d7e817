#pragma once

#include "sinks/kind.h"

namespace sinks::redis {

const Kind& kind();
/// The same under the key `valkey`.
const Kind& valkey_kind();

}  // namespace sinks::redis
