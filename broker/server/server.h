#pragma once

#include <memory>
#include <unordered_map>

#include "base/socket.h"
#include "broker/server/connection.h"

namespace broker {

/// Accepts clients from its creation on. Destroying it closes the port and every connection.
class Server {
 public:
  Server(Services& services, base::Listener listener);

 private:
  void accept();

  Services& services_;
  base::Listener listener_;
  SpareBlocks spares_;
  std::unordered_map<Connection*, std::shared_ptr<Connection>> connections_;
  std::unique_ptr<base::Scheduler::Timer> retry_;
};

}  // namespace broker
