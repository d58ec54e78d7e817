#pragma once

#include <optional>
#include <vector>

#include "app/pipeline/outline.h"
#include "app/runtime/report/cluster_status.h"
#include "broker/transactions/figures.h"

namespace app {

/// The inputs of /metrics.
struct MetricSources {
  ClusterStatus status;
  base::Json cluster;  ///< The body of /v1/cluster. Null in a process that is not a node.
  /// The events that each component has handled in this process.
  std::vector<std::pair<Component, uint64_t>> records;
  bool is_ready = true;

  struct Disk {
    uint64_t size_bytes = 0;
    uint64_t free_bytes = 0;
  };
  std::optional<Disk> disk;  ///< The one that holds the data folder.
  std::optional<broker::TransactionFigures> transactions;
};

/// In Prometheus's text format.
std::string metrics_text(const MetricSources& readings);

}  // namespace app
