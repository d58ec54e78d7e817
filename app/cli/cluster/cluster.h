#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.h"

/// `waltide cluster ...`, which any node of the cluster can be asked to carry out.
namespace app {

struct ClusterArguments {
  std::string server = "http://127.0.0.1:8470";
  std::string node;  ///< ID, or ID@HOST:PORT as in --voters.
  std::optional<int32_t> replicas;
  std::string throttle;
  std::string topic;
  bool no_wait = false;
  bool yes = false;
  bool json = false;
};

base::Result<> cluster_status_command(const ClusterArguments& arguments);
base::Result<> cluster_rebalance_command(const ClusterArguments& arguments);
base::Result<> cluster_decommission_command(const ClusterArguments& arguments);
base::Result<> cluster_add_voter_command(const ClusterArguments& arguments);
base::Result<> cluster_remove_voter_command(const ClusterArguments& arguments);
base::Result<> cluster_accept_loss_command(const ClusterArguments& arguments);

}  // namespace app
