#include "app/cli/cluster/cluster.h"

#include "app/cli/parser/families.h"

namespace app {

void add_cluster_commands(Command& root) {
  auto& arguments = root.keep<ClusterArguments>();
  Command& cluster = root.command("cluster", "Show and reshape a cluster", "cluster status");
  const auto add = [&](const char* name, const char* summary, const char* example, auto act) {
    Command& added = cluster.command(name, summary, example, [&arguments, act] { return act(arguments); });
    added.server_option(arguments.server);
    added.option("--json", &arguments.json, "Print /v1/cluster");
    return &added;
  };
  add("status", "Show the nodes, and the partitions that need attention", "cluster status", cluster_status_command);
  Command* rebalance = add("rebalance", "Spread replicas and leaders evenly", "cluster rebalance --replicas 3",
                           cluster_rebalance_command);
  Command* decommission = add("decommission", "Move everything off a node, which then exits",
                              "cluster decommission 4 --throttle 20MB", cluster_decommission_command);
  Command* add_voter = add("add-voter", "Give a controller a vote", "cluster add-voter 4", cluster_add_voter_command);
  Command* remove_voter =
      add("remove-voter", "Take a controller's vote away", "cluster remove-voter 2", cluster_remove_voter_command);
  Command* accept_loss = add("accept-loss", "Let a broker lead the partitions that have no safe leader left",
                             "cluster accept-loss 2 --topic carts --yes", cluster_accept_loss_command);
  rebalance->option("--replicas", &arguments.replicas, "Give every topic this many").range(1);
  accept_loss->option("--topic", &arguments.topic, "Only this topic's partitions");
  accept_loss->option("-y,--yes", &arguments.yes, "Give up the records that the broker lacks");
  for (Command* each : {decommission, add_voter, remove_voter, accept_loss}) {
    each->option("NODE", &arguments.node, "Its id").required();
  }
  for (Command* each : {rebalance, decommission}) {
    each->option("--throttle", &arguments.throttle, "How much each broker may copy a second; by default 50MB");
  }
  for (Command* each : {rebalance, decommission, add_voter}) {
    each->option("--no-wait", &arguments.no_wait, "Return once it has begun");
  }
}

}  // namespace app
