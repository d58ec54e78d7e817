#pragma once

#include "app/checks/checks.h"
#include "connectors/postgres/catalog/catalog.h"

namespace app {

/// What there is to say about a hook on one table. The findings have no subject or source yet.
std::vector<Finding> check_hook_table(const sinks::HookOptions& hook, const connectors::postgres::TableFacts& table);

}  // namespace app
