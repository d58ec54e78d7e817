#pragma once

#include "broker/security/login_throttle.h"
#include "controller/metadata/access.h"

namespace broker {

/// Provides the credentials that logins are checked against, including those derived from the cluster's secret.
/// Thread-safe.
class CredentialProvider {
 public:
  explicit CredentialProvider(std::string secret);

  [[nodiscard]] const std::string& secret() const { return secret_; }

  /// The credential that a login under this name is checked against. `user` is its entry in the metadata, or null. An
  /// unknown user gets a decoy that nothing matches, so that neither the salt nor the timing reveals which users exist.
  [[nodiscard]] base::ScramCredential credential_of(std::string_view name, const controller::User* user,
                                                    base::ScramHash hash) const;
  /// Like credential_of(), for a password that is sent in plain text.
  [[nodiscard]] base::ScramCredential any_credential_of(std::string_view name, const controller::User* user) const;

  /// Shared by all the ports that check passwords.
  [[nodiscard]] LoginThrottle& throttle() const { return throttle_; }

 private:
  std::string secret_;
  controller::User built_in_;
  std::string decoy_key_;  ///< The same on every node. Guessing the secret from it is as slow as from a credential.
  mutable LoginThrottle throttle_;
};

}  // namespace broker
