#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/result.h"

namespace sinks::webhook {

/// Signs requests as Standard Webhooks specifies.
class Signer {
 public:
  static base::Result<Signer> make(std::span<const std::string> secrets);

  /// The value of the webhook-signature header, with one signature for each secret. Empty if there are none.
  [[nodiscard]] std::string sign(std::string_view id, int64_t unix_seconds, std::string_view body) const;

 private:
  std::vector<std::string> keys_;
};

}  // namespace sinks::webhook
