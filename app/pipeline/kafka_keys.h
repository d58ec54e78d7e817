#pragma once

#include "base/config/setting.h"
#include "stream/client/client.h"

namespace app {

/// Reads the pipeline file's `kafka:` block, which may be absent.
base::Result<stream::Settings> read_kafka(const base::Setting& block);

}  // namespace app
