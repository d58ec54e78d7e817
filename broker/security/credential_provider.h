#pragma once

#include "broker/security/login_throttle.h"
#include "controller/metadata/access.h"

namespace broker {

/// What follows from the cluster's secret. Thread-safe.
class CredentialProvider {
 public:
  explicit CredentialProvider(std::string secret);

  [[nodiscard]] const std::string& secret() const { return secret_; }

  /// The credential that a login under this name is checked against, where `user` is what the metadata has of it. For a
  /// stranger it is one that nothing matches, so that neither the salt nor the time taken tells who exists.
  [[nodiscard]] base::ScramCredential credential_of(std::string_view name, const controller::User* user,
                                                    base::ScramHash hash) const;
  /// The same for a password that is sent as it is.
  [[nodiscard]] base::ScramCredential any_credential_of(std::string_view name, const controller::User* user) const;

  /// Shared by all the ports that check passwords.
  [[nodiscard]] LoginThrottle& throttle() const { return throttle_; }

 private:
  std::string secret_;
  controller::User built_in_;
  std::string decoy_key_;  ///< The same on every node, and as slow to guess the secret by as a credential.
  mutable LoginThrottle throttle_;
};

}  // namespace broker
