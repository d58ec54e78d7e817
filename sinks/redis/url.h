#pragma once

#include "base/net/address.h"

/// The sink for Redis and Valkey.
namespace sinks::redis {

/// redis://USER:PASSWORD@HOST:PORT/DATABASE. The scheme can also be valkey, and for TLS rediss or valkeys.
struct Url {
  base::Address address;
  std::string user;  ///< Empty for the default user.
  std::string password;
  int32_t database = 0;
  bool has_tls = false;

  /// Its errors repeat no part of the text.
  static base::Result<Url> parse(std::string_view text);
};

}  // namespace sinks::redis
