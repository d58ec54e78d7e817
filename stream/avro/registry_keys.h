#pragma once

#include "base/config/setting.h"
#include "base/text/json.h"
#include "stream/avro/registry_address.h"

/// The `registry` of a source or a hook in a pipeline file: a URL, or a mapping with one.
namespace stream {

/// The built-in registry if the setting is absent.
base::Result<RegistryAddress> read_registry(const base::Setting& registry);

/// Its JSON Schema.
base::Json registry_schema();

}  // namespace stream
