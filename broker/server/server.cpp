#include "broker/server/server.h"

#include "base/log.h"

namespace broker {

Server::Server(Services& services, base::Listener listener) : services_(services), listener_(std::move(listener)) {
  listener_.when_readable([this] { accept(); });
}

void Server::accept() {
  base::Result<std::optional<base::Socket>> socket = listener_.accept();
  if (!socket) {
    // The client stays queued, so trying again at once would spin until a descriptor is free.
    base::log_warn("{}", socket.error().text());
    retry_ = services_.scheduler.at(services_.scheduler.now() + base::Millis(500), [this] { accept(); });
    return;
  }
  listener_.when_readable([this] { accept(); });
  if (!*socket) return;
  const auto connection = std::make_shared<Connection>(services_, **std::move(socket), spares_,
                                                       [this](Connection* closed) { connections_.erase(closed); });
  connections_[connection.get()] = connection;
  connection->pump();
}

}  // namespace broker
