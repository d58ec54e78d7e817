#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace base {

struct Address {
  std::string host;  ///< A name, or an IPv4 or IPv6 address without brackets.
  uint16_t port = 0;

  /// Reads HOST:PORT or [IPV6]:PORT.
  static Result<Address> parse(std::string_view text);

  [[nodiscard]] std::string text() const;
  bool operator==(const Address&) const = default;
};

/// The canonical form of an IP address. An IPv4-mapped IPv6 address becomes IPv4. Nothing if `text` is not an IP
/// address.
std::optional<std::string> canonical_ip(const std::string& text);

/// A loopback address that nothing listens on. The port lies below the range that the kernel hands to outgoing
/// connections, and no other process gets it from this function while this one lives, so a server can be killed and
/// started on it again.
Result<Address> reserve_loopback_address();

}  // namespace base
