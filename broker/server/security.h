#pragma once

#include <memory>

#include "base/clock.h"

namespace base {
class Tls;
}

namespace broker {

class CredentialProvider;

/// What guards a node's ports. Either can be null, for off.
struct Security {
  std::shared_ptr<base::Tls> tls;
  std::shared_ptr<const CredentialProvider> credential_provider;
};

/// Limits on the resources that Kafka clients may use.
struct ClientLimits {
  size_t connections = 10'000;
  size_t request_bytes = 256 << 20;  ///< The total size of the requests that are being received.
  /// While other requests wait for its memory, a request must receive `least_bytes` in each period of this length.
  base::Millis stalled = base::Seconds(2);
  size_t least_bytes = 256 << 10;
  base::Millis login = base::Seconds(10);  ///< Time allowed from connecting until TLS and authentication are complete.
  base::Millis half_sent = base::Seconds(30);  ///< Time allowed between two bytes of a request.
  /// Time allowed with no complete request received and no response byte sent.
  base::Millis idle = std::chrono::minutes(10);
};

}  // namespace broker
