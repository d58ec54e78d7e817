#pragma once

#include "app/pipeline/pipeline.h"
#include "base/config/setting.h"

namespace app {

/// Reads one entry of `sources`.
base::Result<Source> read_source(const base::Setting& setting, const std::string& pipeline);

}  // namespace app
