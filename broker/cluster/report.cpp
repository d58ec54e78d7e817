#include "broker/cluster/report.h"

#include <fmt/format.h>

#include <set>

#include "base/net/address.h"
#include "base/text/command_text.h"
#include "controller/quorum.h"

namespace broker {
namespace {

using base::Json;
using controller::PartitionInfo;
namespace raft = controller::raft;

/// The most partitions that are listed as needing attention, and the most topics that a warning names.
constexpr size_t kMaxListed = 100;
constexpr size_t kMaxNamed = 3;

Json ids_of(const std::vector<NodeId>& nodes) {
  Json ids = Json::array();
  for (const NodeId node : nodes) ids.push(node.value);
  return ids;
}

struct Load {
  int64_t leaders = 0;
  int64_t replicas = 0;
  int64_t in_sync = 0;
};

struct Tally {
  std::map<NodeId, Load> loads;
  int64_t offline = 0;
  int64_t below_minimum = 0;
  int64_t under_replicated = 0;
  int64_t moving = 0;
  int64_t displaced = 0;
  std::multimap<int, Json, std::greater<>> troubled;  ///< The worst first.
  std::vector<std::string> thin_topics;

  void add(const controller::TopicInfo& topic, int32_t index);
};

void Tally::add(const controller::TopicInfo& topic, int32_t index) {
  const PartitionInfo& partition = topic.partitions[index];
  for (const NodeId replica : partition.replicas) ++loads[replica].replicas;
  for (const NodeId replica : partition.in_sync) ++loads[replica].in_sync;
  ++loads[partition.leader].leaders;
  const bool is_offline = partition.leader == kNoNode;
  const bool is_below = std::ssize(partition.in_sync) < controller::min_in_sync(topic.config, partition.factor());
  const bool is_under = std::ssize(partition.in_sync) < partition.factor();
  offline += is_offline ? 1 : 0;
  below_minimum += is_below ? 1 : 0;
  under_replicated += is_under ? 1 : 0;
  moving += partition.moving() ? 1 : 0;
  displaced += partition.leader != partition.replicas.front() ? 1 : 0;

  const int gravity = is_offline ? 3 : is_below ? 2 : is_under ? 1 : 0;
  if (gravity == 0 && !partition.moving()) return;
  if (troubled.size() == kMaxListed && gravity <= troubled.rbegin()->first) return;
  std::vector<NodeId> eligible = partition.eligible;
  for (const controller::TruncatedReplica& candidate : partition.truncated) eligible.push_back(candidate.node);
  constexpr const char* kStates[] = {"moving", "under-replicated", "below minimum", "offline"};
  troubled.emplace(gravity, Json::object({{"topic", topic.name},
                                          {"partition", index},
                                          {"state", kStates[gravity]},
                                          {"leader", is_offline ? Json() : Json(partition.leader.value)},
                                          {"replicas", ids_of(partition.replicas)},
                                          {"in_sync", ids_of(partition.in_sync)},
                                          {"eligible", ids_of(eligible)},
                                          {"target", ids_of(partition.target)}}));
  if (troubled.size() > kMaxListed) troubled.erase(std::prev(troubled.end()));
}

Tally tally_of(const controller::Metadata& metadata) {
  Tally tally;
  const int64_t wanted = std::min<int64_t>(3, metadata.usable_brokers());
  for (const auto& [name, topic] : metadata.topics()) {
    for (int32_t index = 0; index < std::ssize(topic.partitions); ++index) tally.add(topic, index);
    if (std::ssize(controller::settled_replicas(topic.partitions.front())) < wanted) tally.thin_topics.push_back(name);
  }
  return tally;
}

const char* state_of(const controller::BrokerInfo& broker) {
  constexpr const char* kStates[] = {"live", "fenced", "stopped", "decommissioned"};
  return kStates[std::to_underlying(broker.status.state)];
}

Json describe_node(NodeId id, const ControllerLink& link, const Load& load) {
  const controller::BrokerInfo* broker = link.metadata().find_broker(id);
  const raft::Member* member = raft::find_member(link.quorum().members, id);
  constexpr const char* kMemberTypes[] = {"voter", "learner", "observer"};
  Json roles = Json::array();
  if (broker != nullptr) roles.push("broker");
  if (member != nullptr) roles.push("controller");
  const char* state = broker != nullptr ? state_of(*broker) : has(link.quorum().silent, id) ? "silent" : "live";
  // Without a leader nobody is fenced, so the metadata says nothing about who is up.
  if (!link.leader() && std::string_view(state) == "live") state = "unknown";
  return Json::object(
      {{"id", id.value},
       {"roles", roles},
       {"state", state},
       {"draining", broker != nullptr && broker->status.draining && !broker->retired()},
       {"quorum", member == nullptr
                      ? Json()
                      : Json(link.leader() == id ? "leader" : kMemberTypes[std::to_underlying(member->type)])},
       {"address", broker == nullptr ? Json() : Json(base::Address{broker->host, broker->port}.text())},
       {"cluster_address", member != nullptr ? member->address : broker->status.cluster_address},
       {"rack", broker != nullptr && broker->rack ? Json(*broker->rack) : Json()},
       {"leaders", load.leaders},
       {"replicas", load.replicas},
       {"in_sync", load.in_sync}});
}

/// If there are three racks or more: a rack whose loss would leave the voters without a majority.
std::optional<std::string> critical_rack(const ControllerLink& link) {
  std::map<std::string, size_t> voters_in;
  for (const auto& [id, broker] : link.metadata().brokers()) {
    const raft::Member* member = raft::find_member(link.quorum().members, id);
    if (broker.rack && !broker.retired()) voters_in[*broker.rack] += member != nullptr && member->votes() ? 1 : 0;
  }
  for (const auto& [rack, voters] : voters_in) {
    if (voters_in.size() >= 3 && 2 * voters >= raft::count_voters(link.quorum().members)) return rack;
  }
  return std::nullopt;
}

Json warnings_of(const ControllerLink& link, Tally& tally) {
  Json warnings = Json::array();
  if (!link.leader()) {
    warnings.push(
        "This node hears no controller leader, so it cannot tell which nodes are live, which lead, or what is in sync. "
        "Until a majority of the voters is up, metadata changes are refused and no partition fails over");
  }
  if (const auto even = controller::even_voters_warning(raft::count_voters(link.quorum().members)))
    warnings.push(*even);
  if (const auto rack = critical_rack(link)) {
    warnings.push(fmt::format(
        "Without rack {}, the voters would have no majority. Spread them with add-voter and remove-voter", *rack));
  }
  if (tally.offline > 0 && link.leader()) {
    warnings.push(fmt::format(
        "A partition without a leader waits for one of its eligible replicas. If none can come back, `{}` lets "
        "a live one lead with what it has",
        base::waltide_command("cluster accept-loss NODE")));
  }
  if (const size_t count = tally.thin_topics.size(); count > 0) {
    tally.thin_topics.resize(std::min(count, kMaxNamed));
    const int64_t wanted = std::min<int64_t>(3, link.metadata().usable_brokers());
    warnings.push(fmt::format("Fewer than {} replicas: {}{}. `{}` raises every topic", wanted,
                              fmt::join(tally.thin_topics, ", "),
                              count > kMaxNamed ? fmt::format(" and {} more", count - kMaxNamed) : "",
                              base::waltide_command("cluster rebalance --replicas {}", wanted)));
  }
  return warnings;
}

}  // namespace

Json describe_cluster(NodeId self, const ControllerLink& link) {
  const controller::Metadata& metadata = link.metadata();
  Tally tally = tally_of(metadata);
  std::set<NodeId> ids;
  std::vector<NodeId> voters;
  for (const auto& [id, broker] : metadata.brokers()) ids.insert(id);
  for (const raft::Member& member : link.quorum().members) {
    ids.insert(member.id);
    if (member.votes()) voters.push_back(member.id);
  }
  Json nodes = Json::array();
  for (const NodeId id : ids) nodes.push(describe_node(id, link, tally.loads[id]));
  Json troubled = Json::array();
  for (const auto& [gravity, partition] : tally.troubled) troubled.push(partition);
  return Json::object({{"cluster_id", metadata.cluster_id() ? Json(metadata.cluster_id()->text()) : Json()},
                       {"node_id", self.value},
                       {"leader", link.leader() ? Json(link.leader()->value) : Json()},
                       {"stale", !link.leader()},
                       {"term", link.quorum().term.value},
                       {"voters", ids_of(voters)},
                       {"nodes", nodes},
                       {"partitions", Json::object({{"total", metadata.partition_count()},
                                                    {"offline", tally.offline},
                                                    {"below_minimum", tally.below_minimum},
                                                    {"under_replicated", tally.under_replicated},
                                                    {"moving", tally.moving},
                                                    {"displaced", tally.displaced}})},
                       {"troubled", troubled},
                       {"bytes_to_copy", tally.moving > 0 ? link.quorum().bytes_to_copy : 0},
                       {"throttle", metadata.copy_rate()},
                       {"warnings", warnings_of(link, tally)}});
}

}  // namespace broker
