#include "broker/security/peer_handshake.h"

#include "base/crypto/scram.h"
#include "base/text/encoding.h"

namespace broker {
namespace {

/// A size as on any message between nodes, and a first byte that no envelope has.
constexpr std::string_view kStart{"\0\0\0\x21\x80", 5};
constexpr size_t kPeerNonceBytes = 16;

}  // namespace

PeerHandshake::PeerHandshake(const std::string& secret, bool is_dialler)
    : secret_(&secret), is_dialler_(is_dialler), own_nonce_(std::string(kStart) + base::random_hex(kPeerNonceBytes)) {
  if (is_dialler) outgoing = own_nonce_;
}

std::string PeerHandshake::proof(bool of_dialler, std::string_view binding) const {
  const std::string said =
      fmt::format("{} {}{}{}", of_dialler ? "dialler" : "listener", is_dialler_ ? own_nonce_ : other_nonce_,
                  is_dialler_ ? other_nonce_ : own_nonce_, binding);
  return std::string(kStart) + base::hmac_sha256(*secret_, said);
}

base::Result<> PeerHandshake::take(std::string_view message, std::string_view binding) {
  if (!message.starts_with(kStart)) {
    return base::fail("it offers no proof of the cluster's secret")
        .fix("give all nodes the same --secret-file, and TLS to all or none");
  }
  if (other_nonce_.empty()) {
    other_nonce_ = message;
    outgoing = is_dialler_ ? proof(true, binding) : own_nonce_;
    return {};
  }
  is_proven_ = base::secrets_match(message, proof(!is_dialler_, binding));
  if (!is_proven_) return base::fail("it has another secret").fix("give all nodes the same --secret-file");
  if (!is_dialler_) outgoing = proof(false, binding);
  return {};
}

}  // namespace broker
