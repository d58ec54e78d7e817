#pragma once

#include "app/checks/checks.h"
#include "stream/cluster_facts.h"

namespace app {

/// Reports the limit on an event's size, and warns of each setting under which acknowledged events could be lost.
/// `topics` has the config overrides of the pipeline's existing topics, with the replication factor under "replicas".
std::vector<Finding> check_cluster_settings(const stream::ClusterFacts& facts,
                                            const std::map<std::string, stream::Settings>& topics);

/// A client of the cluster that --brokers names. It has the pipeline's client settings, and the cluster's limit on
/// record size.
base::Result<stream::Client> outside_cluster(const std::string& brokers, const Pipeline& pipeline);

/// Checks the cluster that --brokers names. It changes nothing.
std::vector<Finding> check_cluster(const Pipeline& pipeline, const std::string& brokers);

}  // namespace app
