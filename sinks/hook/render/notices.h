#pragma once

#include "sinks/hook/options.h"
#include "sinks/hook/state/catalog.h"

namespace sinks::hook {

/// A sentence for each table, column and label that the hook's settings name as it was called before a rename.
std::vector<std::string> rename_notices(const HookOptions& options, const Catalog& catalog);

}  // namespace sinks::hook
