#pragma once

#include <string>

#include "base/net/http_client.h"

namespace stream {

/// How to reach a schema registry. It may hold secrets, so no message repeats any of it.
struct RegistryAddress {
  std::string url;  ///< Empty for the built-in registry.
  std::string user;
  std::string password;
  std::string token;
  base::TlsFiles tls;

  [[nodiscard]] bool is_built_in() const { return url.empty(); }
  /// Changes with any of its settings, and gives none away.
  [[nodiscard]] std::string digest() const;
};

}  // namespace stream
