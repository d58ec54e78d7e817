#pragma once

#include "sinks/opensearch/client.h"

namespace sinks::opensearch {

/// Its write() and publish() need a claim.
std::unique_ptr<keyed::Target> make_target(Client client, const keyed::TargetConfig::Access& access);

}  // namespace sinks::opensearch
