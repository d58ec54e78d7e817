#include "stream/native/connection_pool.h"

#include <algorithm>

namespace stream::native {
namespace {

constexpr base::Seconds kKeepIdleConnection{5};
constexpr base::Millis kStalledAfter{1000};

}  // namespace

std::weak_ptr<Connection> ConnectionPool::send_frame(const base::Address& address, std::string frame, base::Millis wait,
                                                     Connection::OnFrame done) {
  Broker& broker = brokers_[{address.host, address.port}];
  // Taking the first lets the last ones stay idle, and go.
  auto idle = std::ranges::find_if(broker.connections, &Connection::is_idle);
  if (idle == broker.connections.end()) {
    const bool is_own = own_broker_ && own_broker_->advertised == address;
    idle = broker.connections.insert(
        idle, Connection::open(loop_, address, is_own ? own_broker_->listener : address, credentials_));
  }
  (*idle)->send(std::move(frame), wait, [this, &broker, done = std::move(done)](const auto& reply) {
    broker.failed_at = reply ? std::nullopt : std::optional(loop_.now());
    done(reply);
  });
  return *idle;
}

std::vector<std::shared_ptr<Connection>> ConnectionPool::sweep() {
  const base::Instant now = loop_.now();
  std::vector<std::shared_ptr<Connection>> stalled;
  for (auto& [address, broker] : brokers_) {
    std::erase_if(broker.connections, [](const auto& connection) { return connection->is_closed(); });
    for (const std::shared_ptr<Connection>& connection : broker.connections) {
      const auto silence = now - connection->active_at();
      if (silence > (connection->is_idle() ? kKeepIdleConnection : connection->allowed_wait() + timeout_)) {
        connection->close();
      } else if (!connection->is_idle() && silence > kStalledAfter) {
        broker.failed_at = now;
        stalled.push_back(connection);
      }
    }
  }
  return stalled;
}

std::optional<base::Instant> ConnectionPool::failed_at(const base::Address& broker) const {
  const auto found = brokers_.find({broker.host, broker.port});
  return found == brokers_.end() ? std::nullopt : found->second.failed_at;
}

}  // namespace stream::native
