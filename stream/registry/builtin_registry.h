#pragma once

#include <memory>

#include "schemas/registry/schema_registry.h"
#include "stream/client/client.h"

namespace stream {

/// The built-in registry of the client's cluster, without HTTP. It does no I/O until it is used, and creates its topic
/// only to register a schema. Each one that is used holds the whole registry in memory.
std::shared_ptr<schemas::registry::SchemaRegistry> open_builtin_registry(const Client& client);

}  // namespace stream
