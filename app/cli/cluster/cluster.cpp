#include "app/cli/cluster/cluster.h"

#include <algorithm>
#include <functional>
#include <thread>

#include "app/cli/common/node_client.h"
#include "app/cli/common/output.h"
#include "base/config/units.h"
#include "base/text/command_text.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using Rows = std::vector<std::vector<std::string>>;

constexpr base::Millis kPollInterval{200};
constexpr base::Millis kProgressInterval{1000};
/// How long the node that is being polled may be unreachable, as during a restart.
constexpr base::Seconds kMaxUnreachableTime{30};
/// A preferred leader that is down never takes over.
constexpr base::Seconds kLongestWaitForLeaders{5};
constexpr size_t kMaxShownPartitions = 10;

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }
std::string listed(const Json& items) { return or_dash(base::join(items.texts(), ",")); }

std::string moves_text(const Json& status) {
  return fmt::format("{} partitions moving, {} to copy at up to {}/s from each broker",
                     status["partitions"]["moving"].text(), base::size_text(status["bytes_to_copy"].unsigned_integer()),
                     base::size_text(status["throttle"].unsigned_integer()));
}

std::string nodes_text(const Json& status) {
  const auto current = [&](const Json& value) { return status["stale"].boolean() ? "unknown" : value.text(); };
  Rows nodes = {{"NODE", "ROLES", "STATE", "QUORUM", "RACK", "CLIENTS", "LEADERS", "REPLICAS", "IN SYNC"}};
  for (const Json& node : status["nodes"].items()) {
    const std::string state = node["state"].text() == "decommissioned" ? "decommissioned" : current(node["state"]);
    nodes.push_back({node["id"].text(), listed(node["roles"]), state + (node["draining"].boolean() ? ",draining" : ""),
                     or_dash(node["quorum"].text()), or_dash(node["rack"].text()), or_dash(node["address"].text()),
                     current(node["leaders"]), node["replicas"].text(), current(node["in_sync"])});
  }
  return format_table(nodes);
}

std::string partitions_text(const Json& status) {
  const Json& counts = status["partitions"];
  if (status["stale"].boolean()) {
    return fmt::format("{} partitions: how many are offline or under-replicated is unknown", counts["total"].text());
  }
  std::string text =
      fmt::format("{} partitions: {} offline, {} below their minimum, {} under-replicated", counts["total"].text(),
                  counts["offline"].text(), counts["below_minimum"].text(), counts["under_replicated"].text());
  if (counts["moving"].integer() > 0) text += "\n" + moves_text(status);
  Rows troubled = {{"PARTITION", "STATE", "LEADER", "REPLICAS", "IN SYNC", "ELIGIBLE", "TARGET"}};
  for (const Json& partition : status["troubled"].items()) {
    if (troubled.size() > kMaxShownPartitions) break;
    troubled.push_back({partition["topic"].text() + "/" + partition["partition"].text(), partition["state"].text(),
                        or_dash(partition["leader"].text()), listed(partition["replicas"]),
                        listed(partition["in_sync"]), listed(partition["eligible"]), listed(partition["target"])});
  }
  if (troubled.size() > 1) text += "\n\n" + format_table(troubled);
  if (status["troubled"].items().size() > kMaxShownPartitions) text += "\n...";
  return text;
}

std::string render_cluster(const Json& status) {
  std::string text =
      fmt::format("Cluster {}: {}; voters {}\n\n{}\n\n{}", or_dash(status["cluster_id"].text()),
                  status["leader"].is_null()
                      ? "no controller leader"
                      : fmt::format("controller leader {} in term {}", status["leader"].text(), status["term"].text()),
                  listed(status["voters"]), nodes_text(status), partitions_text(status));
  for (const Json& warning : status["warnings"].items()) text += fmt::format("\n\nWarning: {}.", warning.text());
  return text;
}

Result<Json> fetch(const ClusterArguments& arguments) {
  WT_ASSIGN(const std::string body, http_get(arguments.server, "/v1/cluster"));
  Result<Json> status = Json::parse(body);
  if (!status || !status->has("voters"))
    return base::fail("{} is not a Waltide node", arguments.server).fix("check --server");
  return status;
}

Result<int32_t> node_of(const ClusterArguments& arguments) {
  const auto id = base::parse_number<int32_t>(std::string_view(arguments.node).substr(0, arguments.node.find('@')));
  if (!id || *id < 0)
    return base::bad_usage("'{}' is no node id", arguments.node)
        .fix("`{}` lists them", base::waltide_command("cluster status"));
  return *id;
}

Json entry_of(const Json& status, int32_t id) {
  for (const Json& node : status["nodes"].items()) {
    if (node["id"].integer() == id) return node;
  }
  return {};
}

bool votes(const Json& status, int32_t id) { return std::ranges::count(status["voters"].items(), Json(id)) > 0; }

Result<Json> act(const ClusterArguments& arguments, const std::string& action, Json request) {
  if (!arguments.throttle.empty()) {
    const Result<int64_t> rate =
        base::parse_size(std::string_view(arguments.throttle).substr(0, arguments.throttle.rfind("/s")));
    if (!rate) return base::within(rate.error(), "--throttle");
    request.set("throttle", *rate);
  }
  return http_act(arguments.server, "/v1/cluster/" + action, request);
}

/// Polls the status and shows the text that `pending` makes of it, until there is none. Then prints the outcome.
Result<> follow(const ClusterArguments& arguments, Json status, const std::function<std::string(const Json&)>& pending,
                const std::string& outcome) {
  // The brokers take a moment to say how much there is to copy.
  base::Instant shown_at = base::now() - kProgressInterval / 2;
  base::Instant answered_at = base::now();
  for (std::string progress = pending(status); !progress.empty(); progress = pending(status)) {
    if (arguments.no_wait) {
      print_line(arguments.json ? status.dump()
                                : fmt::format("Begun: {}. `{}` shows the progress.", progress,
                                              base::waltide_command("cluster status")));
      return {};
    }
    if (base::now() - shown_at >= kProgressInterval) {
      shown_at = base::now();
      fmt::print(stderr, "{}{}\n", progress, status["leader"].is_null() ? "; waiting for a controller leader" : "");
    }
    std::this_thread::sleep_for(kPollInterval);
    if (Result<Json> next = fetch(arguments)) {
      status = *std::move(next);
      answered_at = base::now();
    } else if (base::now() - answered_at > kMaxUnreachableTime) {
      return base::Failure(next.error())
          .fix("the cluster goes on by itself; to watch it, give `cluster status` another node's --server");
    }
  }
  print_line(arguments.json ? status.dump() : fmt::format("{}\n\n{}", outcome, render_cluster(status)));
  return {};
}

}  // namespace

Result<> cluster_status_command(const ClusterArguments& arguments) {
  WT_ASSIGN(const Json status, fetch(arguments));
  print_line(arguments.json ? status.dump() : render_cluster(status));
  return {};
}

Result<> cluster_rebalance_command(const ClusterArguments& arguments) {
  WT_ASSIGN(Json status, act(arguments, "rebalance",
                             Json::object({{"replicas", arguments.replicas ? Json(*arguments.replicas) : Json()}})));
  base::Instant moved_at = base::now();
  const auto pending = [&](const Json& now) -> std::string {
    const Json& counts = now["partitions"];
    if (counts["moving"].integer() > 0) {
      moved_at = base::now();
      return moves_text(now);
    }
    if (counts["displaced"].integer() == 0 || base::now() - moved_at > kLongestWaitForLeaders) return "";
    return fmt::format("{} partitions changing leader", counts["displaced"].text());
  };
  return follow(arguments, std::move(status), pending, "Rebalanced.");
}

Result<> cluster_decommission_command(const ClusterArguments& arguments) {
  WT_ASSIGN(const int32_t id, node_of(arguments));
  WT_ASSIGN(Json status, act(arguments, "decommission", Json::object({{"node", id}})));
  const auto pending = [id](const Json& now) -> std::string {
    const Json node = entry_of(now, id);
    if (node["replicas"].integer() > 0)
      return fmt::format("{} replicas left on node {}; {}", node["replicas"].text(), id, moves_text(now));
    return node["draining"].boolean() || votes(now, id) ? fmt::format("node {} is leaving the quorum", id) : "";
  };
  return follow(arguments, std::move(status), pending, fmt::format("Node {} is decommissioned.", id));
}

Result<> cluster_add_voter_command(const ClusterArguments& arguments) {
  WT_ASSIGN(const int32_t id, node_of(arguments));
  WT_ASSIGN(Json status, act(arguments, "add-voter", Json::object({{"node", id}})));
  const auto pending = [id](const Json& now) {
    return votes(now, id) ? "" : fmt::format("node {} is catching up with the metadata log", id);
  };
  return follow(arguments, std::move(status), pending, fmt::format("Node {} votes.", id));
}

Result<> cluster_remove_voter_command(const ClusterArguments& arguments) {
  WT_ASSIGN(const int32_t id, node_of(arguments));
  WT_ASSIGN(Json status, act(arguments, "remove-voter", Json::object({{"node", id}})));
  const auto pending = [id](const Json& now) {
    return votes(now, id) ? fmt::format("node {} is leaving the quorum", id) : "";
  };
  return follow(arguments, std::move(status), pending, fmt::format("Node {} does not vote.", id));
}

Result<> cluster_accept_loss_command(const ClusterArguments& arguments) {
  WT_ASSIGN(const int32_t id, node_of(arguments));
  if (!arguments.yes) {
    return base::bad_usage(
               "this gives up for good the acknowledged records that node {} lacks, in each of its partitions that has "
               "no leader",
               id)
        .fix("bring back a replica that `{}` lists as eligible; if none can come back, add --yes",
             base::waltide_command("cluster status"));
  }
  WT_ASSIGN(Json status,
            act(arguments, "accept-loss",
                Json::object({{"node", id}, {"topic", arguments.topic.empty() ? Json() : Json(arguments.topic)}})));
  return follow(
      arguments, std::move(status), [](const Json&) { return std::string(); },
      fmt::format("Node {} leads with what it has.", id));
}

}  // namespace app
