#pragma once

#include "base/text/json.h"
#include "broker/cluster/controller_link.h"

namespace broker {

/// The cluster as one node knows it, which needs no majority. docs/operate/cluster.md lists the fields.
base::Json describe_cluster(NodeId self, const ControllerLink& link);

}  // namespace broker
