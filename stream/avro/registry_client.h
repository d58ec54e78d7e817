#pragma once

#include <memory>

#include "schemas/registry/schema_registry.h"
#include "stream/avro/registry_address.h"
#include "stream/client/client.h"

namespace stream {

/// Each of these does no I/O until it is used.
std::shared_ptr<schemas::registry::SchemaRegistry> open_registry(const Client& client, const RegistryAddress& address);

/// One that speaks Confluent's REST protocol. An error about one schema, which is not Avro, is kUsage.
std::shared_ptr<schemas::registry::SchemaRegistry> open_outside_registry(RegistryAddress address);

}  // namespace stream
