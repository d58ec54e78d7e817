#pragma once

#include "app/pipeline/pipeline.h"
#include "base/config/setting.h"

namespace app {

/// Reads one entry of `sinks`: finds its kind, has that read its keys, and reads `from`. `pipeline` has its sources.
base::Result<Sink> read_sink(const base::Setting& setting, const Pipeline& pipeline);

/// The registry that a hook without one of its own has for plain topics: that of the file's sources that write Avro.
base::Result<stream::RegistryAddress> registry_of_sources(std::span<const Source> sources);

}  // namespace app
