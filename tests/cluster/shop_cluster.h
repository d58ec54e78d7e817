#pragma once

#include <gmock/gmock.h>

#include "tests/cluster_rig/local_cluster.h"
#include "tests/support/database.h"
#include "tests/support/endpoint.h"

namespace rig {

/// The example shop, its replica and its services, for a cluster whose nodes alone know their addresses.
class ShopCluster : public testing::Test {
 protected:
  static constexpr base::Seconds kWaitTimeout{90};
  /// Source `shop`, and sinks `replica`, `payment` with three workers, and `shipping`.
  static const std::string kPipeline;

  ShopCluster();

  /// Starts `waltide serve` with the shop's variables.
  void start(Node& node);
  void start_all(LocalCluster& cluster);
  static base::Finished command(const Node& node, Words arguments);
  static base::Finished apply(Node& node, const std::string& text, Words flags = {},
                              const std::string& file = "store.yaml");

  /// Waits until the node shows every source and sink streaming, on nodes other than `without`. Gives /v1/status.
  static base::Json await_streaming(const Node& node, int without = 0);
  /// Places an order, and waits until the payment service and the replica have it.
  void order_and_await();
  /// The ids of the orders that a service has been told of.
  static std::set<int64_t> orders_at(const support::Endpoint& service);

  std::unique_ptr<base::ScratchPostgres> server;
  support::Database shop;
  support::Database replica;
  support::Endpoint payment;
  support::Endpoint shipping;
  Words variables;
};

}  // namespace rig
