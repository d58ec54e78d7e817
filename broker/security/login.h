#pragma once

#include "broker/protocol/errors.h"
#include "broker/security/credential_provider.h"

namespace broker {

/// The authentication state of one client connection, and the SASL exchange that sets it. No I/O.
///
/// | Stage     | Becomes           | When                                                 |
/// |-----------|-------------------|------------------------------------------------------|
/// | Anonymous | Certified         | its TLS certificate names a user                     |
/// | Either    | Begun             | it asks for a mechanism that is offered              |
/// | Begun     | Challenged        | SCRAM's first message comes                          |
/// | Either    | Proven, or Failed | PLAIN's password comes, or SCRAM's proof             |
class Login {
 public:
  /// With a null `credential_provider`, authentication is off. The provider must outlive the login.
  explicit Login(std::string host, const CredentialProvider* credential_provider = nullptr, bool is_encrypted = false)
      : credential_provider_(credential_provider), is_encrypted_(is_encrypted), caller_{.host = std::move(host)} {}

  /// Authenticates as the name in a verified certificate, if that is a valid user name.
  void certify(const std::string& name);
  /// A certificate counts for nothing once there is no user of its name.
  void check_certificate(const controller::Access& access);
  [[nodiscard]] std::vector<std::string> mechanisms() const;
  /// With `bare_tokens`, the client's next messages come without a request around them.
  Answer<> begin(const std::string& mechanism, bool bare_tokens);
  /// Processes the client's next SASL token, and gives the token to answer with.
  Answer<std::string> take(std::string_view token, const controller::Access& access);

  [[nodiscard]] bool is_required() const { return credential_provider_ != nullptr; }
  [[nodiscard]] bool is_admitted() const {
    return !is_required() || stage_ == Stage::kCertified || stage_ == Stage::kProven;
  }
  [[nodiscard]] bool expects_bare_token() const {
    return bare_tokens_ && (stage_ == Stage::kBegun || stage_ == Stage::kChallenged);
  }
  /// Why the connection must be closed once it has had its answer. Empty if it need not.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  /// Whether this failure follows several others, so that the response must be delayed.
  [[nodiscard]] bool is_slowed() const { return is_slowed_; }
  /// Whether the password that it logged in with has since been changed or removed.
  [[nodiscard]] bool is_revoked(const controller::Access& access) const;
  /// Its user is empty until it is admitted, and while authentication is off.
  [[nodiscard]] const controller::Caller& caller() const { return caller_; }

 private:
  enum class Stage { kAnonymous, kCertified, kBegun, kChallenged, kProven, kFailed };

  std::optional<std::string> take_password(std::string_view token, const controller::Access& access);
  std::optional<std::string> take_client_first(std::string_view token, const controller::Access& access);
  std::optional<std::string> take_client_final(std::string_view token);
  /// Whether the claimed user has had too many wrong passwords from this address for another to be checked.
  bool is_throttled();
  void admit();
  std::unexpected<ApiError> fail(ErrorCode code, const std::string& why);

  const CredentialProvider* credential_provider_;
  bool is_encrypted_;
  controller::Caller caller_;
  Stage stage_ = Stage::kAnonymous;
  bool bare_tokens_ = false;
  bool is_slowed_ = false;
  bool was_throttled_ = false;
  std::string failure_;

  base::ScramHash hash_ = base::ScramHash::kUnknown;  ///< Unknown for PLAIN.
  std::string claimed_;
  base::ScramCredential credential_;
  std::string header_;
  std::string nonce_;
  std::string transcript_;
};

}  // namespace broker
