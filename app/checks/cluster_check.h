#pragma once

#include "app/checks/checks.h"
#include "stream/cluster_facts.h"

namespace app {

/// The limit on an event's size, and a warning for each setting under which acknowledged events could be lost.
/// `topics` has the own settings of the pipeline's topics that exist, with their number of replicas under "replicas".
std::vector<Finding> check_cluster_settings(const stream::ClusterFacts& facts,
                                            const std::map<std::string, stream::Settings>& topics);

/// The cluster that --brokers names, with the pipeline's client settings and no larger records than it takes.
base::Result<stream::Client> outside_cluster(const std::string& brokers, const Pipeline& pipeline);

/// Checks the cluster that --brokers names. It changes nothing.
std::vector<Finding> check_cluster(const Pipeline& pipeline, const std::string& brokers);

}  // namespace app
