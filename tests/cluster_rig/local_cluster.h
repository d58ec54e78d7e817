#pragma once

#include <deque>
#include <mutex>
#include <set>

#include "tests/cluster_rig/link_proxy.h"
#include "tests/support/clients.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

/// Real nodes on loopback, and real clients, for the cluster's tests and benchmarks.
namespace rig {

using support::eventually;
using support::must;
using Words = std::vector<std::string>;

/// One `waltide serve`, which keeps its folder, ports and flags across restarts.
struct Node : support::Waltide {
  void start();
  [[nodiscard]] bool is_ready() const { return get("/readyz").first == 200; }
  /// /v1/cluster, or null.
  [[nodiscard]] base::Json view() const;
  /// Runs `waltide cluster ...` against this node.
  [[nodiscard]] base::Finished command(Words arguments) const;

  int id = 0;
  base::Address cluster_listen = must(base::reserve_loopback_address());
  base::Address cluster_address = cluster_listen;  ///< Where the others reach it.
  Words flags;
};

class LocalCluster {
 public:
  /// Nodes 1 to `founders` are each other's --voters. None is started. With `cuttable`, links can be cut.
  explicit LocalCluster(int founders, bool cuttable = false);

  /// The next node, not yet started. It has no flags but its name and addresses.
  Node& add(Words flags);
  Node& operator[](int id) { return nodes.at(id - 1); }
  [[nodiscard]] std::string voters() const { return voters_; }
  [[nodiscard]] support::BrokerList brokers() const;

  /// Starts the nodes that are down, and waits until all are ready.
  void start();
  /// The view of the first running node that hears a leader, once `condition` holds of it. Throws if it never does.
  base::Json await(const std::string& what, const std::function<bool(const base::Json&)>& condition);
  /// Until every running broker is live, and every partition is in sync under its preferred leader.
  base::Json await_rest();
  int leader();

  void create_topic(const stream::NewTopic& topic) const;
  /// Drops the messages from one node to another, until heal().
  void cut(int from, int to);
  void heal();

  std::deque<Node> nodes;

 private:
  bool cuttable_;
  std::string voters_;
  std::mutex mutex_;
  std::set<std::pair<int, int>> cut_;
  std::deque<LinkProxy> proxies_;
};

/// A node's entry in a view.
base::Json entry_of(const base::Json& view, int id);

}  // namespace rig
