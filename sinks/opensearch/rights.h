#pragma once

#include "sinks/opensearch/client.h"

namespace sinks::opensearch {

/// As keyed::Target::check_rights(). The servers have no common way to ask for a login's rights. So it makes each kind
/// of request that the sink needs, in a form that cannot take effect. They test rights before all else.
base::Result<std::vector<base::Error>> probe_rights(Client& client, const std::string& owner,
                                                    std::span<const keyed::Copy> copies);

}  // namespace sinks::opensearch
