#include "broker/server/peer_socket.h"

#include "broker/security/credential_provider.h"

namespace broker {

base::Result<PeerSocket> PeerSocket::open(base::Socket socket, const Security& security,
                                          const std::optional<std::string>& host) {
  if (security.tls) WT_TRY(socket.begin_tls(*security.tls, host));
  PeerSocket peer(std::move(socket));
  if (security.credential_provider) peer.handshake_.emplace(security.credential_provider->secret(), host.has_value());
  return peer;
}

base::Result<bool> PeerSocket::establish(base::Scheduler::Task retry) {
  WT_ASSIGN(bool can_go_on, socket_.complete_handshake());
  while (can_go_on && handshake_) {
    std::string& outgoing = handshake_->outgoing;
    if (outgoing.empty() && handshake_->is_proven()) return true;
    char block[PeerHandshake::kMessageBytes];
    const bool writes = !outgoing.empty();
    const std::optional<size_t> count =
        writes ? socket_.write(outgoing, false) : socket_.read({block, sizeof block - incoming_.size()});
    if (!count)
      return socket_.failure().empty() ? base::transient("the connection has closed")
                                       : base::fail("{}", socket_.failure());
    if (*count == 0 && writes) {
      socket_.when_writable(std::move(retry));
      return false;
    }
    can_go_on = *count > 0;
    writes ? outgoing.erase(0, *count) : incoming_.append(block, *count);
    if (incoming_.size() < sizeof block) continue;
    WT_TRY(handshake_->take(std::exchange(incoming_, {}),
                            socket_.tls() == nullptr ? "" : base::channel_binding(*socket_.tls())));
  }
  if (!can_go_on) socket_.when_readable(std::move(retry));
  return can_go_on;
}

}  // namespace broker
