#pragma once

#include <thread>

#include "tests/cluster/shop_cluster.h"
#include "tests/interop/jobs/job.h"

namespace interop {

/// The example shop on three nodes, with orders that are placed, changed, paid and deleted all the time. The table
/// ever_paid has the id of each order that the source has seen as paid, which happens to an order at most once.
class TradingShop : public rig::ShopCluster {
 protected:
  /// Applies a pipeline file of examples/ to a shop that has some orders, and starts trading.
  void open(const std::string& example);
  void stop_trading() { trading_ = {}; }
  void kill_each_node(const std::function<void()>& await_progress);
  /// Each row of a query's result, with spaces between its values.
  Words rows_of(const std::string& query);

  rig::LocalCluster cluster{3};
  const std::string brokers = cluster.brokers().brokers;
  base::TempDir folder = support::must(base::TempDir::create("waltide-jobs"));

 private:
  std::jthread trading_;
};

}  // namespace interop
