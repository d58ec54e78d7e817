#pragma once

#include "sinks/hook/lookup/settings.h"

/// The key `lookups` of a hook.
namespace sinks::hook {

base::Json lookups_schema();

base::Result<std::vector<Lookup>> read_lookups(const base::Setting& lookups);

}  // namespace sinks::hook
