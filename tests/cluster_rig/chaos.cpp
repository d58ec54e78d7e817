#include "tests/cluster_rig/chaos.h"

#include <random>

#include "base/tasks/worker.h"
#include "tests/cluster_rig/local_cluster.h"
#include "tests/cluster_rig/traffic.h"
#include "tests/support/clients.h"
#include "tests/support/database.h"

namespace rig {
namespace {

using support::Database;

/// A bank under pgbench, which a pipeline replicates through the cluster, and an auditor of the replica's books.
class Bank {
 public:
  explicit Bank(const support::BrokerList& cluster) {
    if (must(base::run_command(support::pgbench(source_.url(), {"--initialize", "--quiet"}))).status != 0) {
      throw std::runtime_error("pgbench cannot make its tables");
    }
    source_("alter table pgbench_history replica identity full; delete from pgbench_history");
    const std::string file = pipeline_.write_pipeline(
        fmt::format("sources:\n  shop: {{postgres: '{}'}}\nsinks:\n  replica: {{from: shop, postgres: '{}'}}\n",
                    source_.url(), target_.url()));
    pipeline_.launch({"run", file, "--brokers", cluster.brokers});
    pipeline_.await_state("shop", "streaming", base::Seconds(120));
    await_equal();
    pipeline_.await_state("replica", "streaming", base::Seconds(120));
    customers_.emplace(must(base::Process::start(
        support::pgbench(source_.url(), {"--no-vacuum", "--client=2", "--rate=150", "--time=86400"}))));
    auditor_ = std::jthread([this](const std::stop_token& stop) { audit(stop); });
  }

  /// Gives the number of transactions, once the replica has them all.
  int64_t close() {
    customers_->signal(SIGINT);
    const auto is_quiet = [&] {
      return source_("select from pg_stat_activity where application_name = 'pgbench'").empty();
    };
    if (!customers_->wait(base::Seconds(30)) || !eventually(is_quiet))
      throw std::runtime_error("pgbench does not stop");
    await_equal();
    auditor_ = {};
    if (!imbalance_.empty() || audits_ == 0)
      throw sim::Violation("the replica showed a state that the source never had: " + imbalance_);
    return source_("select count(*) from pgbench_history").number(0, 0);
  }

 private:
  void await_equal() {
    const std::string count = "select (select count(*) from pgbench_history), (select count(*) from pgbench_accounts)";
    std::string difference = "it lacks transactions";
    const auto is_equal = [&] {
      return target_.value_or_error(count) == source_.value(count) &&
             (difference = support::difference(source_, target_)).empty();
    };
    if (eventually(is_equal, base::Seconds(120))) return;
    throw sim::Violation(
        fmt::format("the replica is not equal: {}\n{}", difference, pipeline_.get("/v1/status").second));
  }

  void audit(const std::stop_token& stop) {
    for (Database books(target_.url()); imbalance_.empty() && base::sleep_for(stop, base::Millis(300)); ++audits_) {
      const std::string totals = books.value_or_error(R"(select string_agg(distinct total::text, ' and ') from (
        select sum(abalance) total from pgbench_accounts union all select sum(tbalance) from pgbench_tellers union all
        select sum(bbalance) from pgbench_branches union all select coalesce(sum(delta), 0) from pgbench_history) totals)");
      if (totals.contains(' ')) imbalance_ = totals;
    }
  }

  std::unique_ptr<base::ScratchPostgres> server_ = support::start_shop_server();
  Database source_{server_->url("shop")};
  Database target_{server_->url("replica")};
  support::Waltide pipeline_;
  std::optional<base::Process> customers_;
  std::string imbalance_;
  int64_t audits_ = 0;
  std::jthread auditor_;
};

/// Each fault lasts until the cluster has reacted to it.
class Faults {
 public:
  Faults(LocalCluster& cluster, Traffic& traffic, uint64_t seed)
      : cluster_(cluster), traffic_(traffic), random_(seed) {}

  void strike(int round) {
    constexpr std::pair<const char*, void (Faults::*)(Node&)> kKinds[] = {
        {"kill -9", &Faults::kill},       {"SIGSTOP", &Faults::freeze},
        {"isolation", &Faults::isolate},  {"kill -9 of all", &Faults::kill_all},
        {"one-way cut", &Faults::deafen}, {"kill -9 of two", &Faults::kill_two}};
    const auto& [name, strike] = kKinds[round % std::size(kKinds)];
    Node& node = cluster_[random_() % 2 == 0 ? cluster_.leader() : static_cast<int>(1 + random_() % 3)];
    fmt::print("fault {}: {}, node {}\n", round + 1, name, node.id);
    (this->*strike)(node);
    cluster_.heal();
    cluster_.start();
    // Otherwise the next fault meets replicas that are still catching up.
    if (random_() % 2 == 0) cluster_.await_rest();
    traffic_.await_progress();
  }

 private:
  Node& after(const Node& node) { return cluster_[node.id % 3 + 1]; }

  void await_fenced(const Node& node) {
    if (eventually([&] { return entry_of(after(node).view(), node.id)["state"].text() == "fenced"; },
                   base::Seconds(60)))
      return;
    throw sim::Violation(fmt::format("node {} is not fenced: {}", node.id, after(node).view().dump()));
  }

  void kill(Node& node) {
    node.end(SIGKILL);
    traffic_.await_progress();
  }

  void kill_two(Node& node) {
    node.end(SIGKILL);
    await_fenced(node);
    after(node).end(SIGKILL);
  }

  void kill_all(Node& /*node*/) {
    for (Node& each : cluster_.nodes) each.signal(SIGKILL);
    for (Node& each : cluster_.nodes) each.end(SIGKILL);
  }

  void freeze(Node& node) {
    node.signal(SIGSTOP);
    await_fenced(node);
    node.signal(SIGCONT);
  }

  /// Its clients still reach it.
  void isolate(Node& node) {
    for (const Node& other : cluster_.nodes) cluster_.cut(other.id, node.id);
    deafen(node);
  }

  /// The others do not hear it.
  void deafen(Node& node) {
    for (const Node& other : cluster_.nodes) cluster_.cut(node.id, other.id);
    await_fenced(node);
  }

  LocalCluster& cluster_;
  Traffic& traffic_;
  std::mt19937_64 random_;
};

}  // namespace

std::string run_chaos(uint64_t seed, int faults) {
  LocalCluster cluster(3, true);
  cluster.start();
  cluster.create_topic({"traffic", 6});
  cluster.create_topic({"native-traffic", 3});
  Bank bank(cluster.brokers());
  Traffic traffic(cluster.brokers(), {});
  Traffic native_traffic(cluster.brokers(), {.topic = "native-traffic", .partitions = 3, .is_native = true});
  traffic.await_progress();
  Faults nemesis(cluster, traffic, seed);
  for (int round = 0; round < faults; ++round) nemesis.strike(round);
  const base::Json view = cluster.await_rest();
  traffic.finish();
  native_traffic.finish();
  return fmt::format(
      "{} faults and {} terms: {} acknowledged records are in the log once and in order, and the replica has all {} "
      "transactions",
      faults, view["term"].text(), traffic.acknowledged(), bank.close());
}

}  // namespace rig
