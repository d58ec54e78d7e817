#include "tests/sim/client.h"

#include "broker/security/login.h"
#include "tests/sim/history.h"

namespace sim {

struct Client::Connection {
  struct Exchange {
    Done done;
    std::optional<std::string> response;
  };

  Machine& machine;
  uint64_t life = machine.life;
  std::deque<Exchange> open;
  uint64_t finished = 0;
  Micros last_arrival{};
  bool closed = false;

  void close() {
    closed = true;
    for (const Exchange& exchange : std::exchange(open, {})) exchange.done(nullptr);
  }

  void answer(uint64_t number, std::string response) {
    if (closed) return;
    open.at(number - finished).response = std::move(response);
    while (!open.empty() && open.front().response) {
      const Exchange first = std::move(open.front());
      open.pop_front();
      ++finished;
      first.done(&*first.response);
    }
  }
};

class Client::Slot final : public broker::ReplySlot {
 public:
  Slot(World& world, std::shared_ptr<Connection> connection, uint64_t number)
      : world_(world), connection_(std::move(connection)), number_(number) {}

  void send(broker::Frame frame) override {
    if (connection_->machine.is_dying()) return;
    std::string bytes;
    for (const auto& [head, range] : frame) bytes += head + range.read().value();
    world_.after(world_.between(Micros(100), Micros(900)),
                 [connection = connection_, number = number_, bytes = std::move(bytes)]() mutable {
                   connection->answer(number, std::move(bytes));
                 });
  }

  void disconnect(std::string_view reason) override {
    throw Violation(fmt::format("a client was cut off: {}", reason));
  }

 private:
  World& world_;
  std::shared_ptr<Connection> connection_;
  uint64_t number_;
};

void Client::exchange(broker::NodeId node, std::string request, Done done) {
  std::shared_ptr<Connection>& held = connections_[node];
  if (!held || held->closed) held = std::make_shared<Connection>(cluster_.at(node));
  const std::shared_ptr<Connection> connection = held;
  const uint64_t number = connection->finished + connection->open.size();
  connection->open.push_back({std::move(done)});
  if (world_.chance(cluster_.network_faults.delay))
    connection->last_arrival = std::max(connection->last_arrival, world_.now() + base::Seconds(2));

  connection->machine.broker.deliver(
      cluster_.transit(connection->last_arrival), [&world = world_, connection, number, request = std::move(request)] {
        broker::Services* services =
            connection->machine.life == connection->life ? connection->machine.services() : nullptr;
        if (services == nullptr) {
          connection->life = UINT64_MAX;
          return world.after(Micros(500), [connection] { connection->close(); });
        }
        broker::dispatch(*services, std::string_view(request).substr(sizeof(int32_t)),
                         std::make_shared<broker::Login>("client"), std::make_shared<Slot>(world, connection, number));
      });
  // Now and then a client gives up at once, so that its retry races the original.
  const Micros timeout =
      world_.chance(cluster_.network_faults.loss) ? Micros(900) : world_.between(base::Seconds(1), base::Seconds(4));
  world_.after(timeout, [connection, number] {
    if (connection->finished <= number) connection->close();
  });
}

broker::NodeId Client::any_broker() {
  while (true) {
    if (const Machine& machine = world_.pick(cluster_.machines); machine.options.is_broker) return machine.id();
  }
}

void Client::find_leader(const broker::TopicPartition& partition, const std::function<void(broker::NodeId)>& found) {
  broker::MetadataRequest request;
  request.topics.emplace().push_back({.name = partition.topic});
  call(any_broker(), request, [this, partition, found](const broker::MetadataResponse* response) {
    if (response != nullptr && partition.partition < std::ssize(response->topics.at(0).partitions)) {
      const broker::NodeId leader = response->topics[0].partitions[partition.partition].leader;
      if (leader != broker::kNoNode) return found(leader);
    }
    back_off([this, partition, found] { find_leader(partition, found); });
  });
}

}  // namespace sim
