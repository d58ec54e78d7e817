#include "broker/node.h"

#include <sys/resource.h>
#include <unistd.h>

#include <climits>
#include <future>

#include "base/tasks/event_loop.h"
#include "broker/cluster/member.h"
#include "broker/cluster/report.h"
#include "broker/data_folder.h"
#include "broker/handlers/forwarding.h"
#include "broker/protocol/quota_messages.h"
#include "broker/server/peer_network.h"
#include "broker/server/server.h"

namespace broker {
namespace {

base::Address reachable(base::Address address) {
  char name[HOST_NAME_MAX + 1] = "";
  if ((address.host == "0.0.0.0" || address.host == "::") && ::gethostname(name, HOST_NAME_MAX) == 0)
    address.host = name;
  return address;
}

std::mt19937_64 seeded_randomly() {
  std::random_device device;
  std::seed_seq seed{device(), device(), device(), device()};
  return std::mt19937_64(seed);
}

/// Each partition that is in use holds a file open. Gives the new limit.
size_t raise_limit_on_open_files() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return SIZE_MAX;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_max;
}

void place_in_cluster(const ClusterOptions& cluster, MemberOptions& member) {
  const auto listed = cluster.voters.find(member.self.id.value);
  const bool is_listed = listed != cluster.voters.end();
  member.self.address = cluster.advertise.value_or(is_listed ? listed->second : reachable(cluster.listen)).text();
  member.is_broker = cluster.is_broker;
  if (cluster.join) member.seeds.push_back(cluster.join->text());
  for (const auto& [id, address] : cluster.voters) {
    if (NodeId(id) != member.self.id) member.seeds.push_back(address.text());
    if (is_listed && !cluster.join) member.founders.push_back({NodeId(id), address.text()});
  }
  if (cluster.voters.empty() && !cluster.join) member.founders = {member.self};
}

/// Runs `work` on a loop's thread, and blocks until it passes a result to its callback.
template <typename T>
T await(base::Scheduler& loop, const std::function<void(std::function<void(T)>)>& work) {
  const auto promise = std::make_shared<std::promise<T>>();
  auto outcome = promise->get_future();
  loop.post([work, promise] { work([promise](T result) { promise->set_value(std::move(result)); }); });
  return outcome.get();
}

}  // namespace

base::Address NodeOptions::advertised() const { return reachable(advertise.value_or(listen)); }

/// Gives a Member its threads, sockets and files. While the event loops run, each part is used only on its own loop.
class Node::Parts {
 public:
  explicit Parts(NodeOptions options) : options_(std::move(options)) {}

  ~Parts() {
    if (!running_) return;
    await<bool>(*broker_loop_, [this](const auto& finish) {
      member_->leave([this, finish] {
        server_.reset();
        member_->broker().close([finish] { finish(true); });
      });
    });
    control_loop_->stop();
    broker_loop_->stop();
  }

  base::Result<> start() {
    const std::optional<ClusterOptions>& cluster = options_.cluster;
    // Clients must not take the descriptors that the logs need.
    options_.limits.connections = std::min(options_.limits.connections, raise_limit_on_open_files() / 2);
    WT_ASSIGN(auto folder, DataFolder::open(options_.data_dir, NodeId(options_.node_id), Uuid::random(random_)));
    folder_.emplace(std::move(folder));
    WT_ASSIGN(control_loop_, base::EventLoop::create());
    WT_ASSIGN(broker_loop_, base::EventLoop::create());
    std::optional<base::Listener> clients;
    std::optional<base::Listener> peers;
    if (!cluster || cluster->is_broker) {
      WT_ASSIGN(clients, base::Listener::open(*broker_loop_, options_.listen, "--listen"));
    }
    if (cluster) {
      WT_ASSIGN(peers, base::Listener::open(*control_loop_, cluster->listen, "--cluster-listen"));
    }
    WT_TRY(open_member());
    if (peers) {
      peer_server_.emplace(
          *control_loop_, *std::move(peers), options_.security,
          [this](std::string_view bytes) { return member_->receive(bytes); },
          [this](NodeId node) { member_->suspect(node); });
    }
    control_loop_->start();
    broker_loop_->start();
    running_ = true;
    if (!cluster) WT_TRY(started_.get_future().get());
    if (!clients) return {};
    await<bool>(*broker_loop_, [&](const auto& finish) {
      server_.emplace(*broker_loop_, *std::move(clients), options_.security, options_.limits,
                      [this] { return member_->services(); });
      finish(true);
    });
    return {};
  }

  [[nodiscard]] const Member& member() const { return *member_; }

  base::Json describe() {
    return await<base::Json>(*broker_loop_, [this](const auto& finish) {
      finish(broker::describe_cluster(NodeId(options_.node_id), member_->broker().link()));
    });
  }

  void inspect_access(const std::function<void(const controller::Access&)>& look) {
    await<bool>(*broker_loop_, [&](const auto& finish) {
      look(member_->broker().link().metadata().access());
      finish(true);
    });
  }

  base::Result<> ask(const controller::Request::Body& body) {
    return await<base::Result<>>(*broker_loop_, [&](const auto& finish) {
      member_->broker().link().ask(body, [finish](const controller::Decided<std::string>& outcome) {
        finish(outcome ? base::Result<>() : base::fail("{}", outcome.error().message));
      });
    });
  }

  std::optional<TransactionFigures> transaction_figures() {
    return await<std::optional<TransactionFigures>>(*broker_loop_, [this](const auto& finish) {
      Services* services = member_->services();
      finish(services == nullptr ? std::nullopt : std::optional(TransactionFigures::of(*services)));
    });
  }

  controller::Quotas quotas() {
    return await<controller::Quotas>(
        *broker_loop_, [this](const auto& finish) { finish(member_->broker().link().metadata().quotas()); });
  }

  template <typename Request>
  base::Result<typename Request::Response> forward(const Request& request) {
    using Outcome = base::Result<typename Request::Response>;
    return await<Outcome>(*broker_loop_, [&](const auto& finish) {
      ask_controller(member_->broker().link(), request, [finish](const auto& response) {
        finish(response ? Outcome(*response) : base::fail("{}", response.error().message));
      });
    });
  }

 private:
  base::Result<> open_member() {
    const std::optional<ClusterOptions>& cluster = options_.cluster;
    MemberOptions member{.self = {NodeId(options_.node_id)},
                         .data_folder = options_.data_dir,
                         .folder_id = folder_->id(),
                         .seed = random_(),
                         .advertised = options_.advertised(),
                         .rack = options_.rack,
                         .auto_create_topics = options_.auto_create_topics,
                         .default_partitions = options_.default_partitions,
                         .maintenance_interval = options_.maintenance_interval,
                         .restored_member_grace = options_.restored_member_grace,
                         .offsets_retention = options_.offsets_retention,
                         .consumer_timing = options_.consumer_timing,
                         .transactions = options_.transactions};
    if (cluster) {
      place_in_cluster(*cluster, member);
      control_network_ = std::make_unique<TcpNetwork>(*control_loop_, options_.security);
      broker_network_ = std::make_unique<TcpNetwork>(*broker_loop_, options_.security);
    }
    if (!cluster || cluster->is_controller) {
      WT_ASSIGN(store_, base::open_rocksdb(folder_->metadata()));
    }
    const auto conclude = [this](base::Result<> outcome) {
      std::call_once(concluded_, [&] { started_.set_value(std::move(outcome)); });
    };
    const auto on_end = [this, conclude](const base::Result<>& outcome) {
      conclude(outcome);
      if (options_.cluster && options_.cluster->on_end) options_.cluster->on_end(outcome);
    };
    WT_ASSIGN(member_, Member::open(std::move(member), {{*control_loop_, control_network_.get()},
                                                        {*broker_loop_, broker_network_.get()},
                                                        options_.disk != nullptr ? *options_.disk : base::local_disk(),
                                                        store_.get(),
                                                        [conclude] { conclude({}); },
                                                        on_end}));
    return {};
  }

  NodeOptions options_;
  std::mt19937_64 random_ = seeded_randomly();
  std::promise<base::Result<>> started_;
  std::once_flag concluded_;
  bool running_ = false;

  std::optional<DataFolder> folder_;
  std::unique_ptr<base::EventLoop> control_loop_;
  std::unique_ptr<base::EventLoop> broker_loop_;
  std::unique_ptr<base::KeyValueStore> store_;
  std::unique_ptr<TcpNetwork> control_network_;
  std::unique_ptr<TcpNetwork> broker_network_;
  std::unique_ptr<Member> member_;
  std::optional<PeerServer> peer_server_;
  std::optional<Server> server_;
};

base::Result<std::unique_ptr<Node>> Node::start(NodeOptions options) {
  if (options.node_id < 0) return base::bad_usage("{} is no node id", options.node_id).fix("give a number from 0 up");
  auto parts = std::make_unique<Parts>(std::move(options));
  WT_TRY(parts->start());
  return std::make_unique<Node>(std::move(parts));
}

Node::Node(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Node::~Node() = default;

std::optional<std::string_view> Node::why_not_ready() const { return parts_->member().why_not_ready(); }

base::Json Node::describe_cluster() const { return parts_->describe(); }

base::Result<> Node::rebalance(std::optional<int32_t> replicas, std::optional<int64_t> throttle) {
  return parts_->ask(controller::Rebalance{replicas, throttle.value_or(controller::Metadata::kDefaultCopyRate)});
}

base::Result<> Node::decommission(int32_t node, std::optional<int64_t> throttle) {
  return parts_->ask(controller::Decommission{NodeId(node), throttle.value_or(controller::Metadata::kDefaultCopyRate)});
}

base::Result<> Node::set_voter(int32_t node, bool votes) {
  return parts_->ask(controller::SetVoter{NodeId(node), votes});
}

base::Result<> Node::accept_loss(int32_t node, std::optional<std::string> topic) {
  return parts_->ask(controller::AcceptLoss{NodeId(node), std::move(topic)});
}

base::Result<> Node::edit(const controller::EditUser& change) { return parts_->ask(change); }

base::Result<> Node::edit(const controller::EditAcls& change) { return parts_->ask(change); }

void Node::inspect_access(const std::function<void(const controller::Access&)>& look) const {
  parts_->inspect_access(look);
}

std::optional<TransactionFigures> Node::transaction_figures() const { return parts_->transaction_figures(); }

controller::Quotas Node::quotas() const { return parts_->quotas(); }

base::Result<> Node::edit_quota(const std::string& user, const controller::QuotaEdit& edit) {
  AlterClientQuotasRequest::Entry entry{{QuotaEntity::of_user(user)}};
  for (const auto& [direction, rate] : edit)
    entry.changes.push_back({std::string(quota_key(direction)), static_cast<double>(rate.value_or(0)), !rate});
  WT_ASSIGN(const AlterClientQuotasResponse response, parts_->forward(AlterClientQuotasRequest{{entry}}));
  for (const AlterClientQuotasResponse::Entry& answer : response.entries) {
    if (answer.error != ErrorCode::kNone) return base::fail("{}", answer.message.value_or(""));
  }
  return {};
}

}  // namespace broker
