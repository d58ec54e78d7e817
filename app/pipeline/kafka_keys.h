#pragma once

#include "app/pipeline/document.h"
#include "stream/rdkafka/types.h"

namespace app {

/// Reads the pipeline file's `kafka:` block, which may be absent.
base::Result<stream::Settings> read_kafka(const Setting& block);

}  // namespace app
