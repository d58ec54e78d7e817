#pragma once

#include <future>

#include "base/files/disk_calls.h"
#include "broker/node.h"
#include "stream/client/broker_trouble.h"

namespace app {

/// What can be seen of a node from within its process.
struct NodeFacts {
  std::string data_dir;
  base::DiskCondition disk;
  bool has_disk_failed = false;
  bool is_ready = true;
  base::Json cluster;  ///< As in /v1/cluster. Null for a node that is alone, or too busy to tell.
};

/// Why the log takes no reads or writes there. Nothing if the facts show no cause. No I/O.
std::optional<base::Error> find_fault(const NodeFacts& facts);

/// While it lives, the log client's errors name what is wrong with this node or its cluster.
class NodeDiagnosis {
 public:
  /// `node` must outlive it.
  NodeDiagnosis(const broker::Node& node, std::string data_dir, bool is_alone)
      : node_(node), data_dir_(std::move(data_dir)), is_alone_(is_alone) {}

 private:
  std::optional<base::Error> diagnose();
  /// The node's thread may itself be stuck, so this waits for it only briefly.
  void refresh_cluster();

  const broker::Node& node_;
  const std::string data_dir_;
  const bool is_alone_;
  base::Json cluster_;
  base::Instant cluster_due_;
  std::future<base::Json> description_;
  stream::OwnNode registration_{[this] { return diagnose(); }};
};

}  // namespace app
