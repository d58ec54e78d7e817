#pragma once

#include "sinks/kind.h"

namespace sinks::clickhouse {

const Kind& kind();

}  // namespace sinks::clickhouse
