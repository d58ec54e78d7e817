#pragma once

#include "sinks/opensearch/client.h"

namespace sinks::opensearch {

using DocumentVisitor = std::function<base::Result<>(const std::string& id, std::string_view source)>;

/// Visits each document that the index had when it was called. Fails if any shard's are missing.
base::Result<> scan_documents(Client& client, const std::string& index, const DocumentVisitor& visit);

/// Visits those of the documents that the index has, whether or not they are searchable yet.
base::Result<> get_documents(Client& client, const std::string& index, std::span<const std::string> ids,
                             const DocumentVisitor& visit);

}  // namespace sinks::opensearch
