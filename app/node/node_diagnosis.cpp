#include "app/node/node_diagnosis.h"

#include <cerrno>

#include "base/text/command_text.h"
#include "base/text/text.h"

namespace app {
namespace {

constexpr base::Seconds kDescriptionLifetime{1};
constexpr base::Millis kDescriptionWait{100};

std::optional<base::Error> find_disk_fault(const NodeFacts& facts) {
  const int code = facts.disk.refusal;
  if (facts.has_disk_failed) {
    return base::transient("the disk of {} has failed a sync, so this node takes no more writes", facts.data_dir)
        .fix("see the node's log for the error, repair the disk, and restart the node")
        .error();
  }
  if (code == ENOSPC || code == EDQUOT) {
    return base::transient("the disk of {} is full ({})", facts.data_dir, base::errno_text(code))
        .fix("free some space on it, or lower `retention`. Work then goes on by itself")
        .error();
  }
  if (code != 0) {
    return base::transient("the log's files in {} cannot be written ({})", facts.data_dir, base::errno_text(code))
        .fix("see the node's log, which names the file")
        .error();
  }
  if (!facts.disk.is_slow) return std::nullopt;
  return base::transient("the disk of {} is slow or stalled: a write or sync takes over a second", facts.data_dir)
      .fix("see what else loads that disk, and whether its volume has used up its allowance of operations")
      .error();
}

std::optional<base::Error> find_cluster_fault(const base::Json& cluster) {
  if (cluster.is_null()) return std::nullopt;
  const auto fault = [](std::string_view message) {
    return base::transient("{}", message)
        .fix("start the nodes that are down, or mend the network between them. See `{}`",
             base::waltide_command("cluster status"))
        .error();
  };
  if (cluster["leader"].is_null())
    return fault("the cluster has no quorum: this node does not reach a majority of its controllers");
  if (cluster["partitions"]["offline"].integer() > 0)
    return fault("some partitions have no leader, since all their in-sync replicas are down");
  if (cluster["partitions"]["below_minimum"].integer() > 0)
    return fault("some partitions have too few replicas in sync to take writes");
  return std::nullopt;
}

}  // namespace

std::optional<base::Error> find_fault(const NodeFacts& facts) {
  if (std::optional<base::Error> fault = find_disk_fault(facts)) return fault;
  if (std::optional<base::Error> fault = find_cluster_fault(facts.cluster)) return fault;
  if (facts.is_ready) return std::nullopt;
  return base::transient("this node is starting or stopping, or its cluster has not taken it back yet")
      .fix("wait a moment")
      .error();
}

void NodeDiagnosis::refresh_cluster() {
  if (is_alone_ || base::now() < cluster_due_) return;
  cluster_due_ = base::now() + kDescriptionLifetime;
  const auto has_come = [this](base::Millis wait) { return description_.wait_for(wait) == std::future_status::ready; };
  // An answer that came too late for the last look is out of date.
  if (!description_.valid() || has_come({}))
    description_ = std::async(std::launch::async, [this] { return node_.describe_cluster(); });
  cluster_ = has_come(kDescriptionWait) ? description_.get() : base::Json();
}

std::optional<base::Error> NodeDiagnosis::diagnose() {
  refresh_cluster();
  const std::optional<std::string_view> unready = node_.why_not_ready();
  return find_fault({.data_dir = data_dir_,
                     .disk = base::disk_condition(),
                     .has_disk_failed = unready && unready->contains("disk"),
                     .is_ready = !unready,
                     .cluster = cluster_});
}

}  // namespace app
