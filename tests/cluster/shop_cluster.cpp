#include "tests/cluster/shop_cluster.h"

#include <algorithm>

#include "base/files/whole_file.h"
#include "tests/support/checkout.h"

namespace rig {

using base::Json;

const std::string ShopCluster::kPipeline = R"(
sources:
  shop:
    postgres: ${SHOP_URL}
sinks:
  replica:
    from: shop
    postgres: ${REPLICA_URL}
  shipping:
    from: shop.public.orders
    becomes: status = 'paid'
    webhook: ${SHIPPING_URL}
  payment:
    from: shop.public.orders
    ops: [insert]
    workers: 3
    webhook: ${PAYMENT_URL}
)";

ShopCluster::ShopCluster()
    : server(support::start_shop_server()), shop(server->url("shop")), replica(server->url("replica")) {
  shop("set search_path = public;" + must(base::read_file(support::source_path("examples/shop.sql"))));
  variables = {"SHOP_URL=" + shop.url(), "REPLICA_URL=" + replica.url(), "PAYMENT_URL=" + payment.url(),
               "SHIPPING_URL=" + shipping.url()};
}

void ShopCluster::start(Node& node) {
  Words arguments = {"serve", "--node-id", std::to_string(node.id), "--cluster-listen", node.cluster_listen.text()};
  arguments.insert(arguments.end(), node.flags.begin(), node.flags.end());
  node.launch(arguments, variables);
}

void ShopCluster::start_all(LocalCluster& cluster) {
  for (Node& node : cluster.nodes) {
    if (!node.launched()) start(node);
  }
  cluster.start();
}

base::Finished ShopCluster::command(const Node& node, Words arguments) {
  arguments.insert(arguments.end(), {"--server", node.server()});
  return support::run_waltide(arguments);
}

base::Finished ShopCluster::apply(Node& node, const std::string& text, Words flags, const std::string& file) {
  flags.insert(flags.begin(), {"apply", node.write_pipeline(text, file)});
  return command(node, flags);
}

Json ShopCluster::await_streaming(const Node& node, int without) {
  const auto streams = [&](const Json& entry) {
    const Words nodes = entry["nodes"].texts();
    return entry["state"].text() == "streaming" && !nodes.empty() &&
           std::ranges::count(nodes, std::to_string(without)) == 0;
  };
  Json status;
  const auto all_stream = [&] {
    status = Json::parse(node.get("/v1/status").second).value_or(Json());
    return !status["sources"].items().empty() && std::ranges::all_of(status["sources"].items(), streams) &&
           std::ranges::all_of(status["sinks"].items(), streams);
  };
  if (!eventually(all_stream, kWaitTimeout)) throw std::runtime_error("not everything streams: " + status.dump());
  return status;
}

void ShopCluster::order_and_await() {
  const std::string id = shop.value("insert into public.orders (customer_id, total) values (1, 4.5) returning id");
  const auto has_arrived = [&] {
    return replica.value_or_error("select count(*) from public.orders where id = " + id) == "1" &&
           orders_at(payment).contains(std::stoll(id));
  };
  if (!eventually(has_arrived, kWaitTimeout)) throw std::runtime_error("order " + id + " did not arrive");
}

std::set<int64_t> ShopCluster::orders_at(const support::Endpoint& service) {
  std::set<int64_t> ids;
  for (const std::string& body : service.accepted()) ids.insert(must(Json::parse(body))["after"]["id"].integer());
  return ids;
}

}  // namespace rig
