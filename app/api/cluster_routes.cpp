#include "app/api/cluster_routes.h"

#include "app/http/request_keys.h"
#include "base/net/http_status.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::Json;
using base::Result;

template <typename Number>
Result<std::optional<Number>> optional_number(const Json& request, const char* key, Number least) {
  if (request[key].is_null()) return std::nullopt;
  const std::optional<Number> number = base::parse_number<Number>(request[key].text());
  if (!number || *number < least) return base::bad_usage("'{}' must be a whole number from {} up", key, least);
  return number;
}

Result<int32_t> node_of(const Json& request) {
  WT_ASSIGN(const std::optional<int32_t> id, optional_number<int32_t>(request, "node", 0));
  if (!id) return base::bad_usage("the request names no 'node'");
  return *id;
}

Result<> rebalance(broker::Node& node, const Json& request) {
  WT_TRY(expect_keys(request, {"replicas", "throttle"}));
  WT_ASSIGN(const auto replicas, optional_number<int32_t>(request, "replicas", 1));
  WT_ASSIGN(const auto throttle, optional_number<int64_t>(request, "throttle", 1));
  return node.rebalance(replicas, throttle);
}

Result<> decommission(broker::Node& node, const Json& request) {
  WT_TRY(expect_keys(request, {"node", "throttle"}));
  WT_ASSIGN(const int32_t id, node_of(request));
  WT_ASSIGN(const auto throttle, optional_number<int64_t>(request, "throttle", 1));
  return node.decommission(id, throttle);
}

template <bool votes>
Result<> set_voter(broker::Node& node, const Json& request) {
  WT_TRY(expect_keys(request, {"node"}));
  WT_ASSIGN(const int32_t id, node_of(request));
  return node.set_voter(id, votes);
}

Result<> accept_loss(broker::Node& node, const Json& request) {
  WT_TRY(expect_keys(request, {"node", "topic"}));
  WT_ASSIGN(const int32_t id, node_of(request));
  return node.accept_loss(id, request["topic"].is_null() ? std::nullopt : std::optional(request["topic"].text()));
}

}  // namespace

void add_cluster_routes(HttpServer::Routes& routes, broker::Node* node) {
  routes.get["/v1/cluster"] = [node](const std::string&) {
    if (node == nullptr) return HttpServer::Reply{base::http::kNotFound, "this process is no node of a cluster\n"};
    return HttpServer::Reply{.body = node->describe_cluster().dump() + "\n", .type = "application/json"};
  };
  const auto add = [&](const std::string& name, Result<> (*act)(broker::Node&, const Json&)) {
    routes.post["/v1/cluster/" + name] = action([node, act](const Json& request) -> Result<Json> {
      if (node == nullptr) {
        return base::fail("this process only runs a pipeline")
            .fix("give --server the HTTP address of a `waltide serve`");
      }
      WT_TRY(act(*node, request));
      return node->describe_cluster();
    });
  };
  add("rebalance", rebalance);
  add("decommission", decommission);
  add("add-voter", set_voter<true>);
  add("remove-voter", set_voter<false>);
  add("accept-loss", accept_loss);
}

}  // namespace app
