#include "tests/cluster_rig/local_cluster.h"

#include <algorithm>

#include "base/text/text.h"
#include "tests/support/clients.h"

namespace rig {
namespace {

constexpr base::Seconds kWaitTimeout{90};

}  // namespace

void Node::start() {
  Words arguments = {"serve", "--node-id", std::to_string(id), "--cluster-listen", cluster_listen.text()};
  if (cluster_address != cluster_listen)
    arguments.insert(arguments.end(), {"--cluster-advertise", cluster_address.text()});
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  launch(arguments);
}

base::Json Node::view() const { return base::Json::parse(get("/v1/cluster").second).value_or(base::Json()); }

base::Finished Node::command(Words arguments) const {
  arguments.insert(arguments.begin(), "cluster");
  arguments.insert(arguments.end(), {"--server", server()});
  return support::run_waltide(arguments);
}

LocalCluster::LocalCluster(int founders, bool cuttable) : cuttable_(cuttable) {
  Words voters;
  for (int id = 1; id <= founders; ++id) voters.push_back(fmt::format("{}@{}", id, add({}).cluster_address.text()));
  voters_ = base::join(voters, ",");
  for (Node& node : nodes) node.flags = {"--voters", voters_};
}

Node& LocalCluster::add(Words flags) {
  Node& node = nodes.emplace_back();
  node.id = static_cast<int>(nodes.size());
  node.flags = std::move(flags);
  if (!cuttable_) return node;
  node.cluster_address = must(base::reserve_loopback_address());
  proxies_.emplace_back(node.cluster_address, node.cluster_listen, [this, to = node.id](int from) {
    const std::lock_guard lock(mutex_);
    return !cut_.contains({from, to});
  });
  return node;
}

support::BrokerList LocalCluster::brokers() const {
  Words addresses;
  for (const Node& node : nodes) addresses.push_back(node.brokers());
  return {base::join(addresses, ",")};
}

void LocalCluster::start() {
  for (Node& node : nodes) {
    if (!node.launched()) node.start();
  }
  for (const Node& node : nodes) {
    if (!eventually([&] { return node.is_ready(); }, kWaitTimeout))
      throw std::runtime_error(fmt::format("node {} is not ready", node.id));
  }
}

base::Json LocalCluster::await(const std::string& what, const std::function<bool(const base::Json&)>& condition) {
  base::Json view;
  const auto holds = [&] {
    for (const Node& node : nodes) {
      if (!node.launched()) continue;
      view = node.view();
      if (!view["leader"].is_null()) return condition(view);
    }
    return false;
  };
  if (!eventually(holds, kWaitTimeout))
    throw std::runtime_error(fmt::format("waited in vain for {}: {}", what, view.dump()));
  return view;
}

base::Json LocalCluster::await_rest() {
  return await("the cluster to come to rest", [this](const base::Json& view) {
    const auto is_zero = [&](const char* count) { return view["partitions"][count].integer() == 0; };
    const auto is_live = [&](const Node& node) {
      return !node.launched() || entry_of(view, node.id)["state"].text() == "live";
    };
    return is_zero("under_replicated") && is_zero("moving") && is_zero("displaced") &&
           std::ranges::all_of(nodes, is_live);
  });
}

int LocalCluster::leader() {
  const auto runs = [this](const base::Json& view) { return nodes.at(view["leader"].integer() - 1).launched(); };
  return static_cast<int>(await("a leader", runs)["leader"].integer());
}

void LocalCluster::create_topic(const stream::NewTopic& topic) const {
  must(support::rdkafka_client(brokers()).with_timeout(base::Seconds(30)).create_topics({&topic, 1}));
}

void LocalCluster::cut(int from, int to) {
  const std::lock_guard lock(mutex_);
  cut_.emplace(from, to);
}

void LocalCluster::heal() {
  const std::lock_guard lock(mutex_);
  cut_.clear();
}

base::Json entry_of(const base::Json& view, int id) {
  for (const base::Json& node : view["nodes"].items()) {
    if (node["id"].integer() == id) return node;
  }
  return {};
}

}  // namespace rig
