#pragma once

#include "base/text/json.h"
#include "broker/cluster/controller_link.h"

namespace broker {

/// Describes the cluster as this node knows it, so it works without a majority. docs/operate/cluster.md lists the
/// fields.
base::Json describe_cluster(NodeId self, const ControllerLink& link);

}  // namespace broker
