#pragma once

#include "base/config/setting.h"
#include "connectors/source.h"

namespace app {

/// Reads a source's `tables`, with the `key` that each can have.
base::Result<> read_tables(const base::Setting& tables, connectors::SourceSpec& spec);

/// Reads a source's `outbox`, `messages` and `transactions`. Its tables and exclusions must have been read.
base::Result<> read_routing(const base::Setting& source, connectors::SourceSpec& spec);

}  // namespace app
