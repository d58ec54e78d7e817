#pragma once

#include "base/text/json.h"

namespace support {

/// Calls a node's schema registry with an HTTP client that shares no code with the product.
struct RegistryClient {
  struct Reply {
    int status = 0;  ///< Zero if there was no answer.
    base::Json json;
  };

  /// `path` follows /registry.
  Reply ask(const std::string& method, const std::string& path, const base::Json& body = {}) const;
  Reply add(const std::string& subject, const std::string& schema) const;

  std::string server;  ///< http://HOST:PORT
  std::string user;    ///< Empty for none.
  std::string password;
  std::string content_type = "application/vnd.schemaregistry.v1+json";
};

}  // namespace support
