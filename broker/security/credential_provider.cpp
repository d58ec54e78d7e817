#include "broker/security/credential_provider.h"

#include "base/text/encoding.h"

namespace broker {

CredentialProvider::CredentialProvider(std::string secret)
    : secret_(std::move(secret)),
      decoy_key_(base::salt_password(base::ScramHash::kSha256, secret_, "strangers",
                                     base::ScramCredential::kLeastIterations)) {
  for (const base::ScramHash hash : base::kScramHashes) {
    built_in_.credentials.push_back(base::ScramCredential::of_password(hash, secret_));
  }
}

base::ScramCredential CredentialProvider::credential_of(std::string_view name, const controller::User* user,
                                                        base::ScramHash hash) const {
  if (name == controller::kBuiltInUser) user = &built_in_;
  if (const base::ScramCredential* real = user == nullptr ? nullptr : user->credential(hash)) return *real;
  base::ScramCredential decoy{.hash = hash};
  base::append_hex(decoy.salt, base::hmac_sha256(decoy_key_, fmt::format("{} {}", base::mechanism_name(hash), name))
                                   .substr(0, built_in_.credential(hash)->salt.size() / 2));
  return decoy;
}

base::ScramCredential CredentialProvider::any_credential_of(std::string_view name, const controller::User* user) const {
  const bool has_any = user != nullptr && !user->credentials.empty();
  return credential_of(name, user, has_any ? user->credentials.front().hash : base::ScramHash::kSha256);
}

}  // namespace broker
