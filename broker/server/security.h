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

/// What Kafka clients may take up.
struct ClientLimits {
  size_t connections = 10'000;
  size_t request_bytes = 256 << 20;  ///< Of all the requests that are arriving.
  /// While others wait for its memory, a request must gain `least_bytes` in each such time.
  base::Millis stalled = base::Seconds(2);
  size_t least_bytes = 256 << 10;
  base::Millis login = base::Seconds(10);        ///< From connecting, with TLS or authentication.
  base::Millis half_sent = base::Seconds(30);    ///< Without a further byte of a request.
  base::Millis idle = std::chrono::minutes(10);  ///< Without a whole request, or a byte of a response.
};

}  // namespace broker
