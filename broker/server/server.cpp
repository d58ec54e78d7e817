#include "broker/server/server.h"

#include <ranges>

#include "base/logging/log.h"
#include "broker/server/disconnect_log.h"

namespace broker {

Server::Server(base::Scheduler& scheduler, base::Listener listener, Security security, ClientLimits limits,
               std::function<Services*()> services)
    : scheduler_(scheduler),
      security_(std::move(security)),
      limits_(limits),
      services_(std::move(services)),
      acceptor_(scheduler, std::move(listener), [this](base::Socket socket) { add_connection(std::move(socket)); }) {
  sweep();
}

void Server::add_connection(base::Socket socket) {
  Services* services = services_();
  if (services == nullptr) return;
  if (connections_.size() >= limits_.connections) {
    return log_disconnect(
        "from", socket.peer_host(),
        fmt::format("{} clients are connected. Fix: raise --max-connections, and the limit on open files",
                    limits_.connections));
  }
  if (const base::Result<> begun = security_.tls ? socket.begin_tls(*security_.tls) : base::Result<>(); !begun) {
    return base::log_warn("{}", begun.error().text());
  }
  const auto connection =
      std::make_shared<Connection>(*services, std::move(socket), security_.credential_provider.get(), spares_, memory_,
                                   accounts_, [this](Connection* closed) { connections_.erase(closed); });
  connections_[connection.get()] = connection;
  connection->pump();
}

void Server::sweep() {
  const auto open = std::views::values(connections_);
  for (const auto& connection : std::vector(open.begin(), open.end())) connection->close_if_overdue(limits_);
  accounts_.forget_settled(scheduler_.now());
  sweeper_ = scheduler_.at(
      scheduler_.now() + std::min({limits_.login, limits_.half_sent, limits_.idle, 2 * limits_.stalled}) / 4,
      [this] { sweep(); });
}

}  // namespace broker
