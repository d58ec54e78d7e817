#pragma once

#include "base/result.h"
#include "stream/client/client.h"

namespace app {

/// The credentials and trusted authorities of a client of a secured node. Each part may be empty.
struct Login {
  std::string user = "waltide";
  std::string password;
  /// Paths of PEM files.
  std::string ca;
  std::string cert;
  std::string key;

  [[nodiscard]] stream::Settings kafka_settings() const;
};

/// A file's text, without the line break at its end. `flag` is named in errors.
base::Result<std::string> read_secret(std::string_view flag, const std::string& file);

/// The login that this process's command uses. It is set before any thread starts.
const Login& command_login();
void set_command_login(Login login);

}  // namespace app
