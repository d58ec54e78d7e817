#include "broker/cluster/member.h"

#include <fmt/format.h>

#include "base/logging/log.h"
#include "controller/raft_store.h"

namespace broker {
namespace {

constexpr base::Millis kProbeInterval{200};
/// How long a starting node waits for a Rejection before it serves, and after a Rejection, for another node to accept
/// it.
constexpr base::Seconds kTimeToObject{1};
constexpr base::Seconds kRejectionLogInterval{10};

template <typename... Kinds>
bool is_any(const Message& message) {
  return (std::holds_alternative<Kinds>(message) || ...);
}

}  // namespace

Member::Member(MemberOptions options, Environment environment)
    : options_(std::move(options)),
      environment_(std::move(environment)),
      cluster_(environment_.disk, options_.data_folder),
      control_messenger_(options_.self, cluster_, environment_.control.network,
                         [this](Envelope sent) { route(std::move(sent)); }),
      broker_messenger_(options_.self, cluster_, environment_.broker.network,
                        [this](Envelope sent) { route(std::move(sent)); }),
      admitted_(options_.seeds.empty()) {}

base::Result<std::unique_ptr<Member>> Member::open(MemberOptions options, Environment environment) {
  auto member = std::make_unique<Member>(std::move(options), std::move(environment));
  WT_TRY(member->recover());
  return member;
}

base::Result<> Member::recover() {
  const bool clustered = control_messenger_.clustered();
  WT_TRY(cluster_.load());
  if (!clustered && cluster_.get() != Uuid()) {
    // Check first, because opening an empty store as a standalone node would found a cluster in it.
    WT_ASSIGN(const auto state, controller::load_raft_state(*environment_.store));
    if (!state) return controller::not_alone();
  }
  std::unique_ptr<controller::Controller> controller;
  if (environment_.store != nullptr) {
    const controller::ControllerOptions options{options_.self.id, options_.self.address, options_.seed,
                                                options_.entries_per_snapshot, options_.max_append_bytes};
    WT_ASSIGN(controller, controller::Controller::open(options, environment_.control.scheduler, *environment_.store));
    const std::optional<Uuid>& known = controller->metadata().cluster_id();
    if (clustered && known) WT_TRY(cluster_.adopt(*known));
    for (const auto& [id, broker] : controller->metadata().brokers()) {
      if (!clustered && id != options_.self.id && !broker.retired()) return controller::not_alone();
    }
  }
  FoundLogs found;
  if (options_.is_broker) {
    WT_ASSIGN(found,
              find_logs(environment_.disk, options_.data_folder, clustered, environment_.broker.scheduler.unix_ms()));
  }
  WT_TRY(check_logs(found, controller.get()));

  if (controller) {
    controller->on_failure([this] { disk_failed_ = true; });
    // A data folder that has belonged to a cluster may only rejoin that cluster.
    const bool may_found = cluster_.get() == Uuid();
    controller_.emplace(
        environment_.control.scheduler, control_messenger_, std::move(controller),
        controller::QuorumOptions{options_.self.address,
                                  may_found ? options_.founders : std::vector<controller::Peer>(), options_.seeds});
    controller_->on_applied = [this] { learn_cluster_id(); };
  }
  const auto ready = [this](bool serving) {
    if (!serving_.exchange(serving) && serving) environment_.on_ready();
  };
  broker_.emplace(options_, environment_.broker.scheduler, environment_.disk, broker_messenger_, cluster_,
                  std::move(found), BrokerHost::Listener{ready, [this] { disk_failed_ = true; }, environment_.on_end});
  environment_.broker.scheduler.post([this] { broker_->start(); });
  environment_.control.scheduler.post([this] {
    started_at_ = environment_.control.scheduler.now();
    if (controller_) controller_->start();
    if (!options_.seeds.empty()) send_probes();
  });
  return {};
}

base::Result<> Member::check_logs(const FoundLogs& found, const controller::Controller* controller) {
  const bool has_metadata = controller != nullptr && controller->raft().log().last().index > controller::raft::Index(0);
  if (control_messenger_.clustered()) {
    if (found.empty() || cluster_.get() != Uuid() || has_metadata) return {};
  } else if (found.empty() || controller->metadata().cluster_id()) {
    for (const auto& [key, log] : found) {
      if (!log.log && controller->metadata().find_partition(key) != nullptr) return base::Failure(log.log.error());
    }
    return {};
  }
  return base::fail("{}/logs holds records, but the metadata that describes them is missing", options_.data_folder)
      .fix("restore the whole data folder from a backup, or remove it to start afresh");
}

void Member::learn_cluster_id() {
  const std::optional<Uuid>& id = controller_->controller().metadata().cluster_id();
  if (!id || !control_messenger_.clustered()) return;
  if (auto adopted = cluster_.adopt(*id); !adopted) environment_.on_end(adopted);
}

base::Result<std::optional<NodeId>> Member::receive(std::string_view bytes) {
  WT_ASSIGN(Envelope envelope, Envelope::decode(bytes));
  const controller::Peer sender = envelope.sender;
  const base::Instant now = environment_.control.scheduler.now();
  const auto complain = [&](std::string_view what) {
    if (now < next_warning_) return;
    next_warning_ = now + kRejectionLogInterval;
    base::log_error("{}", what);
  };
  if (const auto* rejection = std::get_if<Rejection>(&envelope.message)) {
    if (!rejection_) rejected_at_ = now;
    rejection_ = fmt::format("node {} at {} refuses this node: {}", sender.id, sender.address, rejection->reason);
    if (!probe_timer_) complain(*rejection_);
    return std::nullopt;
  }
  if (const std::optional<std::string> objection = objection_to(envelope)) {
    complain(fmt::format("Refusing node {} at {}: {}", sender.id, sender.address, *objection));
    if (sender.address != options_.self.address) control_messenger_.send(sender.address, Rejection{*objection});
    return std::nullopt;
  }
  if (envelope.cluster != Uuid()) confirmed_ = admitted_ = true;
  const auto* probe = std::get_if<StartupProbe>(&envelope.message);
  if (probe != nullptr && !probe->is_answer) control_messenger_.send(sender.address, StartupProbe{true});
  dispatch(envelope);
  // If another node uses our id, the closing of its connections must not make us suspect ourselves.
  return sender.id == options_.self.id ? std::nullopt : std::optional(sender.id);
}

std::optional<std::string> Member::objection_to(const Envelope& envelope) {
  if (!envelope.is_understood()) {
    return fmt::format("node {} speaks version {} of the cluster protocol, and node {} version {}", envelope.sender.id,
                       envelope.protocol, options_.self.id, kNewestProtocol);
  }
  if (controller_ && envelope.newest < controller_->controller().metadata().protocol()) {
    return fmt::format("the cluster has been upgraded, and node {} runs an older release", envelope.sender.id);
  }
  const Uuid own = cluster_.get();
  if (own == Uuid() || envelope.cluster == Uuid() || envelope.cluster == own) return std::nullopt;
  return fmt::format("the data folder of node {} belongs to cluster {}, and that of node {} to another cluster, {}",
                     envelope.sender.id, envelope.cluster.text(), options_.self.id, own.text());
}

void Member::send_probes() {
  base::Scheduler& scheduler = environment_.control.scheduler;
  if (confirmed_) return probe_timer_.reset();
  if (rejection_ && scheduler.now() - rejected_at_ >= kTimeToObject) {
    return environment_.on_end(base::fail("{}", *rejection_)
                                   .fix("check --data-dir, --join and --voters, and run adjacent releases at most; a "
                                        "node joins a cluster with an empty data folder"));
  }
  if (!rejection_ && scheduler.now() - started_at_ >= kTimeToObject) admitted_ = true;
  for (const std::string& seed : options_.seeds) control_messenger_.send(seed, StartupProbe{});
  probe_timer_ = scheduler.at(scheduler.now() + kProbeInterval, [this] { send_probes(); });
}

void Member::route(Envelope envelope) {
  environment_.control.scheduler.post(
      [this, sent = std::make_shared<Envelope>(std::move(envelope))] { dispatch(*sent); });
}

void Member::dispatch(Envelope& envelope) {
  using namespace controller;
  const bool seeks_controller = is_any<Hello, Heartbeat>(envelope.message);
  const bool for_broker =
      is_any<ControllerRedirect, Update, Reply, ReplicaFetchRequest, ReplicaFetchResponse, TransactionMessage>(
          envelope.message) ||
      (seeks_controller && !controller_);
  if (controller_) controller_->receive(envelope);
  if (!for_broker) return;
  environment_.broker.scheduler.post(
      [this, sent = std::make_shared<Envelope>(std::move(envelope))] { broker_->receive(*sent); });
}

void Member::suspect(NodeId node) {
  if (controller_) controller_->suspect(node);
  environment_.broker.scheduler.post([this, node] { broker_->link().suspect(node); });
}

void Member::leave(const base::Scheduler::Task& done) {
  broker_->leave([this, done] {
    if (!controller_ || !control_messenger_.clustered()) return done();
    environment_.control.scheduler.post(
        [this, done] { controller_->retire([this, done] { environment_.broker.scheduler.post(done); }); });
  });
}

std::optional<std::string_view> Member::why_not_ready() const {
  if (disk_failed_) return "the broker's disk has failed";
  if (!serving_ || !admitted_) return "the node is not, or not yet, a live member of its cluster";
  return std::nullopt;
}

}  // namespace broker
