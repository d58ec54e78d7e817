#include "broker/node.h"

#include <unistd.h>

#include <atomic>
#include <climits>
#include <future>

#include "base/event_loop.h"
#include "broker/data_folder.h"
#include "broker/groups/coordinator.h"
#include "broker/producer_ids.h"
#include "broker/server/server.h"
#include "controller/controller.h"

namespace broker {
namespace {

base::Address advertised_address(const NodeOptions& options) {
  base::Address address = options.advertise.value_or(options.listen);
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

}  // namespace

/// Wires the parts together. Between the loop's start and its stop, only the loop's thread touches them.
class Node::Parts {
 public:
  explicit Parts(NodeOptions options) : options_(std::move(options)), self_(options_.node_id) {}

  ~Parts() {
    if (!running_) return;
    std::ignore = on_loop([this](const Finish& finish) {
      server_.reset();
      maintenance_.reset();
      replicas_->close([finish] { finish({}); });
    });
    loop_->stop();
  }

  base::Result<> start() {
    WT_ASSIGN(auto folder, DataFolder::open(options_.data_dir, self_, Uuid::random(random_)));
    folder_.emplace(std::move(folder));
    WT_ASSIGN(loop_, base::EventLoop::create());
    WT_ASSIGN(base::Listener listener, base::Listener::open(*loop_, options_.listen));
    WT_TRY(recover());
    loop_->start();
    running_ = true;
    WT_TRY(change_metadata([this](controller::Proposal& proposal) {
      const base::Address address = advertised_address(options_);
      proposal.register_broker({.id = self_, .folder_id = folder_->id(), .host = address.host, .port = address.port});
    }));
    // It is refused only if it exists.
    WT_TRY(change_metadata([](auto& proposal) { std::ignore = proposal.create_topic(offsets_topic_definition()); }));
    return on_loop([&](const Finish& finish) { finish(serve(std::move(listener))); });
  }

  [[nodiscard]] bool healthy() const { return healthy_; }

 private:
  using Finish = std::function<void(base::Result<>)>;

  base::Result<> recover() {
    const auto on_failure = [this] { healthy_ = false; };
    WT_ASSIGN(store_, base::open_rocksdb(folder_->metadata()));
    WT_ASSIGN(controller_, controller::Controller::open({.self = self_, .seed = random_()}, *loop_, *store_));
    base::Disk& disk = options_.disk != nullptr ? *options_.disk : base::local_disk();
    replicas_.emplace(ReplicaHost{self_, *loop_, disk, on_failure}, folder_->logs(), controller_->metadata());
    controller_->observe([this](std::span<const controller::Record> records) { replicas_->follow(records); });
    controller_->on_failure(on_failure);
    return replicas_->recover();
  }

  base::Result<> serve(base::Listener listener) {
    groups_.emplace(GroupOptions{options_.restored_member_grace, options_.offsets_retention, random_()}, *loop_,
                    *replicas_, controller_->metadata());
    WT_TRY(groups_->load());
    producer_ids_.emplace(*controller_);
    services_.emplace(
        Services{self_, options_.auto_create_topics, *loop_, *controller_, *replicas_, *groups_, *producer_ids_});
    server_.emplace(*services_, std::move(listener));
    maintain();
    return {};
  }

  void maintain() {
    replicas_->maintain();
    groups_->maintain();
    maintenance_ = loop_->at(loop_->now() + options_.maintenance_interval, [this] { maintain(); });
  }

  base::Result<> change_metadata(const controller::Controller::Decide& decide) {
    return on_loop([&](const Finish& finish) {
      controller_->change(decide, [finish](const controller::Decided<>& outcome) {
        finish(outcome ? base::Result<>() : base::fail("{}", outcome.error().message));
      });
    });
  }

  /// Begins `work` on the loop's thread, and waits until it has finished.
  base::Result<> on_loop(const std::function<void(const Finish&)>& work) {
    const auto promise = std::make_shared<std::promise<base::Result<>>>();
    auto outcome = promise->get_future();
    loop_->post([work, promise] { work([promise](base::Result<> result) { promise->set_value(std::move(result)); }); });
    return outcome.get();
  }

  NodeOptions options_;
  NodeId self_;
  std::mt19937_64 random_ = seeded_randomly();
  std::atomic<bool> healthy_ = true;
  bool running_ = false;

  std::optional<DataFolder> folder_;
  std::unique_ptr<base::EventLoop> loop_;
  std::unique_ptr<base::KeyValueStore> store_;
  std::unique_ptr<controller::Controller> controller_;
  std::optional<Replicas> replicas_;
  std::optional<GroupCoordinator> groups_;
  std::optional<ProducerIds> producer_ids_;
  std::optional<Services> services_;
  std::optional<Server> server_;
  std::unique_ptr<base::Scheduler::Timer> maintenance_;
};

base::Result<std::unique_ptr<Node>> Node::start(NodeOptions options) {
  if (options.node_id < 0) return base::bad_usage("{} is no node id", options.node_id).fix("give a number from 0 up");
  auto parts = std::make_unique<Parts>(std::move(options));
  WT_TRY(parts->start());
  return std::make_unique<Node>(std::move(parts));
}

Node::Node(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Node::~Node() = default;

bool Node::ready() const { return parts_->healthy(); }

}  // namespace broker
