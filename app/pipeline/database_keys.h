#pragma once

#include "app/pipeline/pipeline.h"
#include "base/config/setting.h"

namespace app {

/// Reads the keys of a sink that has `postgres`, `mysql` or `sqlite`.
base::Result<DatabaseOptions> read_database(const base::Setting& sink, std::span<const Source> sources);

/// The keys that such a sink can have.
base::Setting::Keys database_keys();

}  // namespace app
