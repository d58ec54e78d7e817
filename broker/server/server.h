#pragma once

#include <memory>
#include <unordered_map>

#include "base/net/socket.h"
#include "broker/server/connection.h"

namespace broker {

/// Accepts clients from its creation on. Destroying it closes the port and every connection.
class Server {
 public:
  /// While `services` gives null, clients are disconnected, so that they try another broker at once.
  Server(base::Scheduler& scheduler, base::Listener listener, Security security, ClientLimits limits,
         std::function<Services*()> services);

 private:
  void add_connection(base::Socket socket);
  void sweep();

  base::Scheduler& scheduler_;
  const Security security_;
  const ClientLimits limits_;
  std::function<Services*()> services_;
  std::unique_ptr<base::Scheduler::Timer> sweeper_;
  SpareBlocks spares_;
  RequestMemory memory_{limits_.request_bytes};
  QuotaAccounts accounts_;
  std::unordered_map<Connection*, std::shared_ptr<Connection>> connections_;
  base::Acceptor acceptor_;
};

}  // namespace broker
