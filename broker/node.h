#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "base/clock.h"
#include "base/net/address.h"
#include "base/result.h"
#include "base/text/json.h"
#include "broker/groups/consumer/timing.h"
#include "broker/server/security.h"
#include "broker/transactions/figures.h"
#include "broker/transactions/options.h"
#include "controller/metadata/quotas.h"

namespace base {
class Disk;
}

namespace controller {
struct Access;
struct EditAcls;
struct EditUser;
}  // namespace controller

namespace broker {

/// How a node takes part in a cluster of several.
struct ClusterOptions {
  base::Address listen;
  /// Where other nodes are told to connect. By default its entry in `voters`, or else as for clients.
  std::optional<base::Address> advertise;
  /// The controllers' addresses by node id. Listed nodes with empty data folders found a cluster together.
  std::map<int32_t, base::Address> voters;
  /// A node of the cluster to join. With neither this nor `voters`, a new node founds a cluster by itself.
  std::optional<base::Address> join;
  bool is_broker = true;
  bool is_controller = true;
  /// Called on any thread if the node has to stop: for an error, or because it has been decommissioned.
  std::function<void(base::Result<>)> on_end;
};

struct NodeOptions {
  /// The node uses only `identity`, `lock`, `cluster`, `held`, `logs/` and `metadata/` in here.
  std::filesystem::path data_dir;
  base::Address listen;
  /// Where clients are told to connect. By default `listen`, with this machine's name in place of a wildcard.
  std::optional<base::Address> advertise;
  int32_t node_id = 1;
  std::optional<std::string> rack;
  /// Nothing for a standalone node.
  std::optional<ClusterOptions> cluster;

  Security security;
  ClientLimits limits;

  /// Whether asking for an unknown topic's metadata creates it.
  bool auto_create_topics = false;
  /// For those topics, and for any other whose creator gives no number.
  int32_t default_partitions = 1;
  /// How often retention, compaction and expiry are looked at.
  base::Millis maintenance_interval{5000};
  /// How long after a start a group waits for members that were restored from the log and have not been heard from.
  base::Millis restored_member_grace{500};
  /// How long the offsets of an empty group outlast its last activity.
  base::Millis offsets_retention = std::chrono::days(7);
  ConsumerGroupTiming consumer_timing;
  TransactionOptions transactions;
  /// The logs reach the file system through this. It must outlive the node. Null for direct access.
  base::Disk* disk = nullptr;

  /// The address that clients are given.
  [[nodiscard]] base::Address advertised() const;
};

/// A broker, a controller, or both. It runs on its own threads, which take no signals. Any thread may call it.
class Node {
 public:
  /// Locks the data folder, recovers it and listens. For a standalone node it returns once clients can be served. A
  /// node of a cluster goes on to look for the others in the background.
  static base::Result<std::unique_ptr<Node>> start(NodeOptions options);

  /// Hands its leaderships over, closes every connection, and makes all that was appended durable.
  ~Node();

  [[nodiscard]] bool ready() const { return !why_not_ready(); }
  /// A disk that may have dropped a write leaves the node unready for good.
  [[nodiscard]] std::optional<std::string_view> why_not_ready() const;

  [[nodiscard]] base::Json describe_cluster() const;
  /// Nothing unless it serves as a broker.
  [[nodiscard]] std::optional<TransactionFigures> transaction_figures() const;
  /// These block until the controller has decided. The reassignments that they start continue in the background, at
  /// `throttle` bytes a second from each broker, or at the default rate.
  base::Result<> rebalance(std::optional<int32_t> replicas, std::optional<int64_t> throttle);
  base::Result<> decommission(int32_t node, std::optional<int64_t> throttle);
  base::Result<> set_voter(int32_t node, bool votes);
  base::Result<> accept_loss(int32_t node, std::optional<std::string> topic);

  /// Blocks until the controller has decided.
  base::Result<> edit(const controller::EditUser& change);
  base::Result<> edit(const controller::EditAcls& change);
  /// Calls `look` on another thread, and waits for it.
  void inspect_access(const std::function<void(const controller::Access&)>& look) const;

  [[nodiscard]] controller::Quotas quotas() const;
  /// Blocks until the controller has decided. `user` may be kEveryUser.
  base::Result<> edit_quota(const std::string& user, const controller::QuotaEdit& edit);

  class Parts;
  explicit Node(std::unique_ptr<Parts> parts);

 private:
  std::unique_ptr<Parts> parts_;
};

}  // namespace broker
