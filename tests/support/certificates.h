#pragma once

#include "base/files/temp_dir.h"

namespace support {

/// A private certificate authority, and one certificate from it that serves a client or a server at 127.0.0.1.
class Certificates {
 public:
  explicit Certificates(const std::string& usage = "serverAuth,clientAuth");

  /// Paths of PEM files.
  [[nodiscard]] std::string ca() const { return folder_.path() / "ca.pem"; }
  [[nodiscard]] std::string cert() const { return folder_.path() / "cert.pem"; }
  [[nodiscard]] std::string key() const { return folder_.path() / "key.pem"; }

 private:
  base::TempDir folder_;
};

}  // namespace support
