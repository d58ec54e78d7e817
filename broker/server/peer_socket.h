#pragma once

#include "base/net/socket.h"
#include "broker/security/peer_handshake.h"
#include "broker/server/security.h"

namespace broker {

/// A connection between two nodes, with the TLS and authentication handshakes that precede their messages.
class PeerSocket {
 public:
  /// `host` is what was dialled. `security` must outlive it.
  static base::Result<PeerSocket> open(base::Socket socket, const Security& security,
                                       const std::optional<std::string>& host = std::nullopt);

  /// True once each side trusts the other. If it is false, `retry` is called when there is more to do.
  base::Result<bool> establish(base::Scheduler::Task retry);

  base::Socket* operator->() { return &socket_; }

 private:
  explicit PeerSocket(base::Socket socket) : socket_(std::move(socket)) {}

  base::Socket socket_;
  std::optional<PeerHandshake> handshake_;
  std::string incoming_;
};

}  // namespace broker
