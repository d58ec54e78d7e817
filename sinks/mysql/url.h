#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"

namespace sinks::mysql {

/// mysql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE&..., or the same with mariadb://.
struct Url {
  std::string user;
  std::string password;
  std::string host;
  uint16_t port = 3306;
  std::string database;
  std::string socket;
  enum class Tls { kOff, kIfOffered, kVerified };
  Tls tls = Tls::kIfOffered;
  std::string tls_ca;
  std::string tls_certificate;
  std::string tls_key;

  /// Its errors never quote the text.
  static base::Result<Url> parse(std::string_view text);

  /// host:port/database.
  [[nodiscard]] std::string label() const;
};

bool is_url(std::string_view text);

}  // namespace sinks::mysql
