#pragma once

#include "app/pipeline/document.h"
#include "stream/client/client.h"

namespace app {

/// Reads the pipeline file's `kafka:` block, which may be absent.
base::Result<stream::Settings> read_kafka(const Setting& block);

}  // namespace app
