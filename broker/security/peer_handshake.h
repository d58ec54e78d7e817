#pragma once

#include <string>

#include "base/result.h"

namespace broker {

/// How two nodes prove to each other that they know the cluster's secret, without sending it. No I/O.
///
/// Each sends a nonce, the dialler first. Then each sends an HMAC of its role, both nonces and the TLS channel binding,
/// so a proof is of no use on another connection. The listener sends its proof only after it has verified the
/// dialler's.
class PeerHandshake {
 public:
  /// The size of each of the four messages.
  static constexpr size_t kMessageBytes = 37;

  /// `secret` must outlive it.
  PeerHandshake(const std::string& secret, bool is_dialler);

  /// Takes the other side's next message, once `outgoing` has been sent.
  base::Result<> take(std::string_view message, std::string_view binding);
  [[nodiscard]] bool is_proven() const { return is_proven_; }

  std::string outgoing;

 private:
  [[nodiscard]] std::string proof(bool of_dialler, std::string_view binding) const;

  const std::string* secret_;
  bool is_dialler_;
  std::string own_nonce_;
  std::string other_nonce_;
  bool is_proven_ = false;
};

}  // namespace broker
