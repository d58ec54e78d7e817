#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/crypto/scram.h"

namespace stream::native {

/// The client's side of one SCRAM-SHA-256 exchange (RFC 5802). No I/O.
class ScramLogin {
 public:
  static constexpr base::ScramHash kHash = base::ScramHash::kSha256;

  /// `user` has neither a comma nor an equals sign.
  ScramLogin(std::string_view user, std::string password);

  [[nodiscard]] std::string first_message() const;
  /// Nothing if the server's challenge is malformed.
  std::optional<std::string> final_message(std::string_view challenge);
  /// Whether the server's last message proves that it knows the password too.
  [[nodiscard]] bool accepts(std::string_view verifier) const;

 private:
  std::string password_;
  std::string nonce_;
  std::string introduction_;  ///< The first message without its header.
  std::string expected_verifier_;
};

}  // namespace stream::native
