#pragma once

#include <memory>

#include "schemas/registry/schema_registry.h"
#include "stream/client/client.h"

namespace stream {

class BuiltinRegistry : public schemas::registry::SchemaRegistry {
 public:
  /// Whether the subject has versions, or had some that were deleted.
  virtual base::Result<bool> has_had_subject(const std::string& subject) = 0;
};

/// The built-in registry of the client's cluster, without HTTP. It does no I/O until it is used, and creates its topic
/// only to register a schema. Each one that is used holds the whole registry in memory.
std::shared_ptr<BuiltinRegistry> open_builtin_registry(const Client& client);

}  // namespace stream
